"""The views that a kernel holds in place of NumPy arrays, so that each access is checked."""

import enum
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType, MethodType
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing, indexing_of
from lanewise.interpreter import elements, indexing, numpy_calls, source, usage
from lanewise.interpreter.allocations import Allocation, Array
from lanewise.interpreter.elements import Slot
from lanewise.interpreter.flat import Flat
from lanewise.interpreter.parts import ArrayPart
from lanewise.interpreter.references import Part
from lanewise.language import structs
from lanewise.language.storage import offsetof

_BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
]
_OTHERS = ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert")


class View(ArrayPart):
    """A checked array, or a part of one. It passes for an `np.ndarray`."""

    __slots__ = ("_numeric", "_shape", "dtype", "strides")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, allocation: Allocation, array: Array, address: int) -> None:
        super().__init__(allocation, array, address)
        self.dtype: np.dtype[Any] = array.dtype
        self._shape: tuple[int, ...] = array.shape
        self.strides: tuple[int, ...] = array.strides
        self._numeric = self.dtype.kind in "biufc" and self.dtype.metadata is None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        array = self._array.view()
        array.shape = shape
        self._array, self._shape, self.strides = array, array.shape, array.strides

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, key: Any) -> Any:
        frame = sys._getframe(1)
        address = self._locate(key)
        if address is None or not self._numeric:
            return self._get(key, frame)
        self._allocation.read(address, self.dtype.itemsize, frame)
        return self._array[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        frame = sys._getframe(1)
        address = self._locate(key)
        if address is None or not self._numeric:
            self._set(key, value, frame)
        else:
            elements.store_number(self._allocation, self._array, key, address, value, frame)

    def __iter__(self) -> Iterator[Any]:
        return self._items(range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return self._items(reversed(range(len(self))))

    @property
    def T(self) -> "View":
        return View(self._allocation, self._array.T, self._address)

    def view(self, dtype: Any = None) -> "View":
        if dtype is None:
            return self._viewed_as(self._array.view())
        dtype = dtype if isinstance(dtype, str) else structs.dtype(dtype)
        return self._viewed_as(self._array.view(dtype))

    flat = property(Flat, lambda a, x: a.flat.__setitem__(..., x))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Read every element. The result is read-only if a store to it would go unseen."""
        self._read(..., numpy_calls.caller(), None)
        array = self._contents().view()
        array.flags.writeable &= self._allocation.shadow is None
        return np.array(array, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "at":
            return numpy_calls.ufunc_at(ufunc, *args)
        if method == "__call__":
            return numpy_calls.call(ufunc, args, kwargs, elementwise=ufunc.signature is None)
        return numpy_calls.call(getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        # Its dispatcher would come back here for a view in a container that `call` does not open.
        return numpy_calls.call(getattr(function, "_implementation", function), args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if callable(method := getattr(np.ndarray, name)):
            return lambda *args, **kwargs: numpy_calls.call(method, (self, *args), kwargs)
        value = getattr(self._array, name)
        if not isinstance(value, np.ndarray):
            return value
        return self._viewed_as(value) if self._holds(value) else self._private(value)

    real = property(lambda a: a.__getattr__("real"), lambda a, x: a.real.__setitem__(..., x))
    imag = property(lambda a: a.__getattr__("imag"), lambda a, x: a.imag.__setitem__(..., x))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Be copied and pickled as NumPy's own array."""
        return np.array(self).__reduce_ex__(protocol)

    def __format__(self, specification: str) -> str:
        return format(self._array, specification)

    def __repr__(self) -> str:
        return repr(self._array)

    def __str__(self) -> str:
        return str(self._array)

    def _locate(self, key: Any) -> int | None:
        """Return the element's address if `key` is integers within bounds, as most are."""
        shape = self._shape
        if type(key) is not int and isinstance(key, np.integer):
            key = int(key)
        if type(key) is int:
            if len(shape) == 1 and 0 <= key < shape[0]:
                return self._address + key * self.strides[0]
        elif type(key) is tuple and len(key) == len(shape):
            address = self._address
            for axis, index in enumerate(key):
                if type(index) is not int or not 0 <= index < shape[axis]:
                    return None
                address += index * self.strides[axis]
            return address
        return None

    def _private(self, array: Array) -> "View":
        return View.of(Allocation(self._allocation.memory, "local", array))

    def _select(self, key: Any, frame: FrameType) -> "View | Slot | indexing.Advanced":
        allocation, array = self._allocation, self._array
        if isinstance(key, str):
            return View(allocation, array[key], self._address + offsetof(self.dtype, key))
        key, offset = indexing.resolve(allocation.memory, array, key, frame)
        if isinstance(key, indexing.Advanced):
            return key
        if len(key) == array.ndim and all(type(item) is int for item in key):
            return Slot(allocation, array, key, self.dtype, self._address + offset)
        return View(allocation, array[key], self._address + offset)

    def _get(self, key: Any, frame: FrameType) -> Any:
        part = self._select(key, frame)
        if isinstance(part, View):
            return part
        if isinstance(part, indexing.Advanced):
            chosen = self._private(self._array[part])
            self._read(part, frame)
            return chosen
        memory = self._allocation.memory
        use = memory.use_of_element(frame, Part(self.dtype)) if self.dtype.names else usage.WHOLE
        value = _load_or_refer(part, use, frame)
        is_plain = indexing_of(self.dtype) is Indexing.PYTHON and not memory.atomic
        return value.item() if is_plain else value

    def _set(self, key: Any, value: Any, frame: FrameType) -> None:
        part = self._select(key, frame)
        if isinstance(part, indexing.Advanced):
            new = self._private(self._array[part])
            new._set(..., value, frame)
            self._write(part, new._array, frame)
        elif not isinstance(part, View):
            if self.dtype.kind in "iu" and indexing_of(self.dtype) is Indexing.PYTHON:
                value = operator.index(bool(value) if isinstance(value, np.bool_) else value)
            elements.store(part, value, frame)
        elif isinstance(value, View) and _same_elements(part, value):
            pass  # as at the end of `a[k] += row`, which has stored them already
        elif part.dtype.names is None and indexing_of(part.dtype) is not Indexing.PYTHON:
            part._assign(value, frame)
        elif not part.shape:
            part._set((), value, frame)
        else:
            # One struct fills a row of structs, even if it has a length of its own.
            names = part.dtype.names
            whole = names is not None and structs.field_names(type(value)) == names
            items = [value] * len(part) if whole else _copied(value)
            for k, item in enumerate(elements.broadcast(items, len(part), self._allocation, frame)):
                part._set(k, item, frame)

    def _assign(self, value: Any, frame: FrameType) -> None:
        """Broadcast a value to every element. An array is cast, while a number must fit."""
        allocation, new = self._allocation, np.empty_like(self._array)

        def converted(item: Any) -> Any:
            if isinstance(item, View):
                item._read(..., frame)
                return item._array.astype(new.dtype)
            if isinstance(item, np.ndarray):
                return item.astype(new.dtype)
            if hasattr(item, "__len__") and not isinstance(item, str | bytes | enum.Enum):
                return [converted(part) for part in item]
            cell = self._private(np.zeros((), new.dtype))
            cell._set((), item, frame)
            return cell._array

        items = converted(value)
        try:
            new[...] = np.asarray(items, new.dtype)
        except ValueError as error:
            raise allocation.memory.failure(ValueError, str(error), frame) from None
        self._write(..., new, frame)

    def _items(self, indices: Iterable[int]) -> Iterator[Any]:
        for index in indices:
            yield self._get(index, sys._getframe(1))


def _operator(function: Any, *, reflected: bool = False, **options: bool) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return numpy_calls.call(function, operands[::-1] if reflected else operands, {}, **options)

    return apply


def _define_operators() -> None:
    """Give views the special methods of arrays, which Python looks for only on the class."""
    methods = {"contains": _operator(operator.contains)}
    for name in _BINARY:
        make = functools.partial(_operator, elementwise=name != "matmul")
        methods[name] = make(function := getattr(operator, f"__{name}__"))
        methods[f"r{name}"] = make(function, reflected=True)
        methods[f"i{name}"] = make(getattr(operator, f"__i{name}__"), in_place=True)
    for name in (*_OTHERS, "index"):
        methods[name] = _operator(getattr(operator, name), elementwise=True)
    for function in (divmod, bool, int, float, complex):
        methods[function.__name__] = _operator(function, elementwise=True)
    methods["rdivmod"] = _operator(divmod, reflected=True, elementwise=True)
    for name, method in methods.items():
        setattr(View, f"__{name}__", method)


_define_operators()


def _same_elements(a: View, b: View) -> bool:
    return (a._address, a.shape, a.strides, a.dtype) == (b._address, b.shape, b.strides, b.dtype)


def _copied(value: Any) -> Any:
    """Read all of an array before any of it is stored, since the two may overlap."""
    return [_copied(item) for item in value] if isinstance(value, View) else value


class FieldView(View):
    """The `r[i]["m"]` of `r[i]["m"][k]`. A row of it that is kept is a copy, as the field is."""

    __slots__ = ()

    def _get(self, key: Any, frame: FrameType) -> Any:
        found = super()._get(key, frame)
        if not isinstance(found, View) or found._allocation is not self._allocation:
            return found
        part = Part(np.dtype((found.dtype, found.shape)), is_array=True)
        use = self._allocation.memory.use_of_element(frame, part)
        if use.stores or use.refers:
            return found
        if use.steps:
            return FieldView(found._allocation, found._array, found._address)
        found._read(..., frame)
        return elements.frozen_copy(found._array)


def _load_or_refer(slot: Slot, use: usage.Use, frame: FrameType) -> Any:
    """Load the element, or refer to it if the source names a part of it or stores through it."""
    names, step = slot.dtype.names, use.steps[0] if use.steps else ""
    if slot.dtype.subdtype is not None:
        is_view = use.refers or (use.stores and slot.is_array)
        if is_view or step is None:
            cls = FieldView if slot.is_array and not is_view else View
            return cls(slot.allocation, slot.holder[slot.key], slot.address)
    elif names is not None:
        if step in names or (use.stores and step is None):
            return ElementReference(slot, use._replace(steps=use.steps[1:]))
        if use.refers:
            return NamedReference(slot, use)
    return elements.load(slot, frame, use.live)


class ElementReference:
    """The `a[i]` of `a[i].x`. It lives only until the next step, which touches one field."""

    __slots__ = ("_lw_slot", "_lw_use")  # names that no field has
    _lw_slot: Slot
    _lw_use: usage.Use

    def __init__(self, slot: Slot, use: usage.Use) -> None:
        object.__setattr__(self, "_lw_slot", slot)
        object.__setattr__(self, "_lw_use", use)

    def _lw_get(self, field: Slot, frame: FrameType) -> Any:
        return _load_or_refer(field, self._lw_use, frame)

    def __getitem__(self, key: Any) -> Any:
        frame = sys._getframe(1)
        return self._lw_get(_field(self._lw_slot, key, frame), frame)

    def __setitem__(self, key: Any, value: Any) -> None:
        frame = sys._getframe(1)
        field = _field(self._lw_slot, key, frame)
        if field.is_array:
            View(field.allocation, field.holder[field.key], field.address)._set(..., value, frame)
        else:
            elements.store(field, value, frame)

    def __getattr__(self, name: str) -> Any:
        if name not in (self._lw_slot.dtype.names or ()):
            raise AttributeError(name)
        return self._lw_get(self._lw_slot.field(name), sys._getframe(1))

    __setattr__ = __setitem__


class NamedReference(ElementReference):
    """The `p` of `p = a[i]; p.x = 1`. It passes for the record, which it loads at each use."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        dtype = self._lw_slot.dtype
        return structs.element_class(dtype) or elements.record_class(dtype.names or ())

    def _lw_get(self, field: Slot, frame: FrameType) -> Any:
        use = field.allocation.memory.use_of_element(frame, Part(field.dtype, field.is_array))
        return _load_or_refer(field, use, frame)

    def __getattr__(self, name: str) -> Any:
        slot, frame = self._lw_slot, sys._getframe(1)
        if name in (slot.dtype.names or ()):
            return self._lw_get(slot.field(name), frame)
        method = inspect.getattr_static(self.__class__, name, None)
        if inspect.isfunction(method) and not source.is_support_module(method.__globals__):
            return MethodType(method, self)
        return getattr(elements.load(slot, frame), name)

    def __iter__(self) -> Iterator[Any]:
        slot, frame = self._lw_slot, sys._getframe(1)
        if not issubclass(self.__class__, tuple):
            return iter(list(elements.load(slot, frame)))
        fields = map(slot.field, slot.dtype.names or ())
        return iter([_load_or_refer(field, usage.Use(refers=True), frame) for field in fields])


def _on_copy(name: str) -> Callable[..., Any]:
    def apply(reference: NamedReference, *operands: Any) -> Any:
        method = getattr(elements.load(reference._lw_slot, sys._getframe(1)), name, None)
        return method(*operands) if method else NotImplemented

    return apply


for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS, "len", "repr", "str"):
    setattr(NamedReference, f"__{_name}__", _on_copy(f"__{_name}__"))


def _field(slot: Slot, key: Any, frame: FrameType) -> Slot:
    names = slot.dtype.names or ()
    if not isinstance(key, str):
        (place,), _ = indexing.resolve(slot.allocation.memory, np.empty(len(names)), key, frame)
        key = names[place]
    if key not in names:
        problem = f"no field {key!r}; the element has {', '.join(names)}"
        raise slot.allocation.memory.failure(ValueError, problem, frame)
    return slot.field(key)
