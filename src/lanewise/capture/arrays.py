"""Which objects count as arrays, and what the launcher knows about their layout."""

import ctypes
import enum
import functools
import inspect
from typing import Any

import numpy as np

from lanewise.abi.buffers import DeviceArray
from lanewise.capture import classes, gpu_arrays, tensors
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import element_class

# DLPack's numbers for ordinary, pinned (CUDA's and ROCm's) and managed memory.
_HOST_MEMORY = (1, 3, 11, 13)

RAGGED = "pass its rows joined in one array, and another of the offsets at which they start"


class Indexing(enum.Enum):
    """What an array's own class gives for an index."""

    NUMPY = "numpy"
    PYTHON = "python"  # Python's numbers
    MATRIX = "matrix"  # two axes, unless it is one element


# A dtype's metadata holds, under this key, any `Indexing` but NumPy's.
_INDEXING_KEY = "lanewise indexing"
_PYTHON_BUFFERS = ("array.array", "mmap.mmap")  # by name, which spares their import
# What a kernel does to an array itself, without asking its class.
_ASSUMED = frozenset(
    {"__getitem__", "__setitem__", "__len__", "__iter__", "__reversed__", "__contains__"}
    | {"__getattribute__", "shape", "strides", "size", "ndim", "itemsize", "dtype", "T"}
    | {"transpose", "reshape", "ravel", "view"}
)


def remedy(value: object) -> str:
    """Advice on how to get at the array that a value holds. Empty if it holds none."""
    cls = type(value)
    if isinstance(value, list):
        lengths = {len(row) for row in value if isinstance(row, list | tuple | np.ndarray)}
        return (
            f"; it is ragged, so {RAGGED}" if len(lengths) > 1 else "; convert it with np.asarray"
        )
    if cls.__module__.startswith("dask.array"):
        return "; use lanewise.interop.dask, or pass its .compute()"
    if hasattr(cls, "to_numpy"):  # its own indexing may go by labels, and a kernel's does not
        return "; pass its .to_numpy()"
    if cls.__module__ == "datetime":
        return "; convert it with np.datetime64 or np.timedelta64"
    if hasattr(cls, "toarray"):
        return "; it is sparse, so pass its .toarray(), or its indices and its values"
    return "; convert it with np.asarray" if hasattr(cls, "__array__") else ""


def is_array(value: object) -> bool:
    if isinstance(value, np.ndarray | DeviceArray):
        return True
    if isinstance(value, np.generic | type | str):
        return isinstance(value, np.bytes_)
    if _has_method(value, "__dlpack__") or _has_interface(value, "array"):
        return True
    try:
        memoryview(value).release()  # type: ignore[arg-type]
    except (TypeError, ValueError, BufferError):
        return _has_interface(value, "cuda_array")
    return True


def _has_method(value: object, name: str) -> bool:
    """Whether an object or its class declares a method. `__getattr__` may answer to any name."""
    is_declared = inspect.getattr_static(value, name, value) is not value
    return is_declared or inspect.isroutine(classes.peek(value, name))


def _has_interface(value: object, kind: str) -> bool:
    """Whether an object has an array interface, despite what `__getattr__` or a property does."""
    name = f"__{kind}_interface__"
    if classes.owner(type(value), name):
        return hasattr(value, name)
    return isinstance(found := classes.peek(value, name), dict) and "shape" in found


def on_device(value: Any) -> bool:
    """Whether this is an array that is not in host memory."""
    if isinstance(value, np.ndarray | np.generic | type):
        return False
    if isinstance(value, DeviceArray):
        return True
    if _has_method(value, "__dlpack_device__"):
        try:
            return value.__dlpack_device__()[0] not in _HOST_MEMORY
        except (BufferError, RuntimeError, ValueError, TypeError):  # `as_ndarray` will say why
            return False
    return not _has_interface(value, "array") and _has_interface(value, "cuda_array")


def layout_of(value: Any) -> np.ndarray[Any, Any]:
    """The shape, strides and dtype of any array. Its elements must not be read."""
    if isinstance(value, DeviceArray):
        return value._view
    return gpu_arrays.view_of(value) if on_device(value) else as_ndarray(value)


def as_ndarray(value: Any) -> np.ndarray[Any, Any]:
    """A NumPy view of an array's own memory. Raises TypeError where there can be none."""
    if isinstance(value, np.ndarray):
        if hasattr(value, "mask") and hasattr(value, "filled"):
            raise TypeError("is a masked array; pass its .data and its .mask as two arrays")
        return value.view(np.ndarray) if type(value) is not np.ndarray else value
    if isinstance(value, DeviceArray):
        raise TypeError(f"is in the memory of {value.device.name}; .numpy() copies it to the host")
    try:
        if tensors.is_tensor(value):
            return tensors.view_of_tensor(value)
        if tensors.is_jax_array(value):
            return tensors.view_of_jax_array(value)
        try:
            return np.asarray(memoryview(value))
        except TypeError:
            if hasattr(value, "__dlpack__"):
                return np.from_dlpack(value)
            if hasattr(value, "__array_interface__"):
                return np.asarray(value)
            raise BufferError("it is not in host memory") from None
    except (BufferError, RuntimeError, ValueError) as error:
        raise TypeError(f"cannot be shared without a copy: {error}") from None


@functools.lru_cache(maxsize=64)
def _indexing_of_class(cls: type) -> tuple[Indexing, tuple[type, ...]]:
    """How a class indexes, and its bases that come before the one that defines that."""
    for position, base in enumerate(cls.__mro__):
        name, before = f"{base.__module__}.{base.__name__}", cls.__mro__[:position]
        if base in (bytes, bytearray, memoryview, ctypes.Array) or name in _PYTHON_BUFFERS:
            return Indexing.PYTHON, before
        # The items of a `chararray` lose their trailing spaces.
        if issubclass(base, np.ndarray) and name.startswith("numpy.") and "chararray" not in name:
            return Indexing.MATRIX if base is np.matrix else Indexing.NUMPY, before
    return Indexing.NUMPY, ()


@functools.lru_cache(maxsize=64)  # the launcher recognises such a dtype by its identity
def marked(dtype: np.dtype[Any], indexing: Indexing) -> np.dtype[Any]:
    """The same layout, with the indexing noted on each number in it."""
    if dtype.subdtype is not None:
        return np.dtype((marked(dtype.base, indexing), dtype.shape))
    if dtype.fields is None:
        return np.dtype(dtype.str, metadata={_INDEXING_KEY: indexing})
    layout: Any = {
        "names": dtype.names,
        "formats": [marked(field[0], indexing) for field in dtype.fields.values()],
        "offsets": [field[1] for field in dtype.fields.values()],
        "itemsize": dtype.itemsize,
    }
    result: np.dtype[Any] = np.dtype(layout)
    return result


def indexing_of(dtype: np.dtype[Any]) -> Indexing:
    """How an array from `as_indexed` is indexed, by its dtype or that of a field in it."""
    return Indexing(dict(dtype.base.metadata or {}).get(_INDEXING_KEY, Indexing.NUMPY))


def is_marked(dtype: np.dtype[Any]) -> bool:
    """Whether any number in a dtype is not indexed as NumPy's are."""
    fields = (dtype.base[name] for name in dtype.base.names or ())
    return indexing_of(dtype) is not Indexing.NUMPY or any(map(is_marked, fields))


def as_indexed(value: Any) -> np.ndarray[Any, Any]:
    """`as_ndarray` for a kernel to index, with a dtype that says how the array's class does so."""
    value = bytes(value) if isinstance(value, np.bytes_) else value
    cls: type = type(value)
    array, (indexing, subclasses) = as_ndarray(value), _indexing_of_class(cls)
    for base in subclasses:
        if not _ASSUMED.isdisjoint(vars(base)):
            raise TypeError(
                f"is a {cls.__name__}, whose own {min(_ASSUMED.intersection(vars(base)))} "
                "a kernel cannot run; pass np.asarray of it"
            )
    if indexing is Indexing.NUMPY or (array.dtype.names and not isinstance(value, ctypes.Array)):
        return array
    return array.view(marked(array.dtype, indexing))


def is_opaque(dtype: np.dtype[Any]) -> bool:
    """Whether kernels lack a type, so that they can at most copy a field of it."""
    base = dtype.base
    if base.names is not None:
        return bool(dtype.shape) and base.hasobject
    return not base.isnative or not (base.kind in "mMS" or scalar_name(base.type))


def _describe_field(dtype: np.dtype[Any]) -> Any:
    return ("opaque", dtype.base.str, dtype.shape) if is_opaque(dtype) else describe_dtype(dtype)


def describe_dtype(dtype: np.dtype[Any]) -> Any:
    """Plain data that fixes the layout. Raises TypeError for elements that kernels lack."""
    if dtype.subdtype is not None:
        return (describe_dtype(dtype.base), dtype.shape)
    cls = element_class(dtype)
    if dtype.fields is not None:
        fields = [(name, *dtype.fields[name][:2]) for name in dtype.names or ()]
        layout = tuple((name, _describe_field(inner), offset) for name, inner, offset in fields)
        return (layout, dtype.itemsize, cls is not None)
    if not dtype.isnative:
        order = "big" if dtype.byteorder == ">" else "little"
        raise TypeError(
            f"has {order}-endian byte order ({dtype.str}), which is not this machine's; "
            "convert it with a.astype(a.dtype.newbyteorder('='))"
        )
    if dtype.kind in "mMS":
        return dtype.str
    name = scalar_name(dtype.type)
    if name is None:
        advice = f". If it is ragged, {RAGGED}" if dtype.kind == "O" else ""
        advice = ". Encode it with np.strings.encode" if dtype.kind in "UT" else advice
        raise TypeError(
            f"has elements of type {dtype}, but kernels work on numbers, times, byte strings and "
            f"structs{advice}"
        )
    if (indexing := indexing_of(dtype)) is not Indexing.NUMPY:
        return (name, indexing.value)
    return name if cls is None else (name, "enum")
