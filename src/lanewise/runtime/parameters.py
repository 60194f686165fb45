"""A kernel's parameters, and checking arguments against their annotations."""

import inspect
from collections.abc import Mapping
from types import FunctionType, UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np

from lanewise.binding.arrays import EXTENT_LIMIT, as_ndarray, describe_dtype, is_array
from lanewise.binding.paths import KERNEL, Path
from lanewise.binding.requests import Parameter
from lanewise.errors import CompileError
from lanewise.language import structs
from lanewise.language.annotations import ArrayHint, ConstHint, read_annotation
from lanewise.language.scalars import convert_argument, scalar_class, scalar_name

# Stands in a union's place for the part of it that is None.
_NONE = type(None)


class Parameters:
    def __init__(self, function: FunctionType, scope: Mapping[str, Any]) -> None:
        self.function, self.name = function, function.__name__
        self.signature = inspect.signature(function, follow_wrapped=False)
        for parameter in self.signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                raise TypeError(
                    f"{self.name}: a kernel cannot take **{parameter.name}; name each one"
                )
        self.hints = {name: self._hint(name, scope) for name in self.signature.parameters}
        self.all_positional = function.__code__.co_argcount == len(self.hints)

    def _hint(self, name: str, scope: Mapping[str, Any]) -> tuple[bool, list[Any]]:
        """Whether the parameter is a `Const`, and what it may be: nothing listed allows anything."""
        annotation = self.function.__annotations__.get(name, Any)
        namespace = getattr(inspect.unwrap(self.function), "__globals__", {})
        try:
            hint = read_annotation(annotation, namespace, scope)
            constant = isinstance(hint, ConstHint)
            hint = hint.inner if constant else hint
            options = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
            hints = [read_annotation(option, namespace, scope) for option in options]
        except (NameError, AttributeError) as error:
            if not any(
                word in str(annotation) for word in ("lw.", "lanewise", "Const[", "Array1[")
            ):
                return False, []  # imported for type checkers only
            code = self.function.__code__
            raise CompileError(
                f"the annotation of {name!r} cannot be read: {error}\n"
                f'  File "{code.co_filename}", line {code.co_firstlineno}, in {self.name}'
            ) from None
        if (
            self.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
            or None in hints
        ):
            hints = []
        if hints and self.signature.parameters[name].default is None:
            hints.append(_NONE)
        return constant or any(isinstance(h, ConstHint) for h in hints), [
            h.inner if isinstance(h, ConstHint) else h for h in hints
        ]

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """One argument for each parameter, in order."""
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def check(self, arguments: tuple[Any, ...]) -> tuple[tuple[Parameter, ...], dict[Path, Any]]:
        """How each argument is passed, and the roots of the paths. Raises if one is unfit."""
        roots: dict[Path, Any] = {KERNEL: self.function}
        parameters = []
        for position, (name, value) in enumerate(zip(self.hints, arguments, strict=True)):
            constant, hints = self.hints[name]
            try:
                hint = _accepted(value, hints)
            except (TypeError, OverflowError) as error:
                raise type(error)(f"{self.name}: argument {name!r} {error}") from None
            roots[(("argument", position),)] = value
            if isinstance(hint, ArrayHint) and hint.element and scalar_name(hint.element) is None:
                if structs.field_names(get_origin(hint.element) or hint.element) is not None:
                    roots[(("annotation", position),)] = structs.dtype(hint.element)
            parameters.append(Parameter(name, constant, scalar_name(hint) or ""))
        return tuple(parameters), roots

    def annotated_types(self) -> tuple[Any, ...]:
        """A type for each parameter that has no default."""
        found = []
        for name, parameter in self.signature.parameters.items():
            constant, hints = self.hints[name]
            if parameter.default is parameter.empty:
                if constant or not hints:
                    raise TypeError(f"{self.name}.compile needs a type or a value for {name!r}")
                found.append(hints[0])
        return tuple(found)

    def example(self, name: str, given: Any) -> Any:
        """A value of a type that was given in an argument's place; anything else as it is."""
        if self.hints[name][0]:
            return given
        if isinstance(given, type | ArrayHint) or get_origin(given) is not None:
            return _example(read_annotation(given, {}, {}), given)
        return given


def _example(hint: Any, otherwise: Any) -> Any:
    if scalar_name(hint):
        return hint(0)
    if isinstance(hint, ArrayHint):
        if hint.rank is None or hint.element is None:
            raise TypeError("an array's type needs a rank and an element, as in lw.Array2[lw.f32]")
        return np.zeros((8,) * hint.rank, structs.dtype(hint.element))
    if (items := structs.item_hints(hint, 1)) is not None:
        return tuple(_example(item, None) for item in items)
    cls = get_origin(hint) or hint
    if structs.field_names(cls) is None:
        return next(iter(cls)) if hasattr(cls, "__members__") else otherwise
    default = getattr(cls, "__lw_default_element__", None)
    fields = structs.field_hints(cls[default] if default and cls is hint else hint)
    return structs.assemble(cls, {name: _example(h, 0.0) for name, h in fields.items()})


def _accepted(value: Any, hints: list[Any]) -> Any:
    """The first hint that allows the value."""
    exact = [hint for hint in hints if hint is type(value)]
    complaint = None
    for hint in exact or hints or [None]:
        try:
            _check(value, hint)
            return hint
        except TypeError as error:
            complaint = complaint or error
    assert complaint is not None
    raise complaint


def _spell_array(element: str, rank: int | None) -> str:
    return f"{'an' if rank is None else f'a {rank}-D'} array" + (
        f" of {element}" if element else ""
    )


def _spell_element(element: Any) -> str:
    if isinstance(element, np.dtype) and (name := scalar_name(element.type)):
        return f"{name} ({element})"
    if isinstance(element, type) and scalar_name(element):
        return _spell_element(np.dtype(element))
    return "" if element is None else getattr(element, "__name__", str(element))


def _check(value: Any, hint: Any) -> None:
    cls = get_origin(hint) or hint
    if scalar_name(hint):
        convert_argument(value, hint)
    elif is_array(value):
        _check_array(as_ndarray(value), hint)
    elif isinstance(hint, ArrayHint):
        wanted = _spell_array(_spell_element(hint.element), hint.rank)
        advice = "; convert it with np.asarray" if isinstance(value, list) else ""
        raise TypeError(f"must be {wanted}, not {type(value).__name__}{advice}")
    elif (
        structs.field_names(cls) is not None or hasattr(cls, "__members__") or cls in (tuple, _NONE)
    ):
        if not isinstance(value, cls) and not isinstance(value, np.void):
            raise TypeError(f"must be a {cls.__name__}, not {type(value).__name__}")
    elif not (callable(value) or _is_value(value)):
        raise TypeError(
            f"is a {type(value).__name__}, but a kernel takes numbers, arrays, tuples, structs "
            "(or frozen dataclasses), enums, functions and None"
        )


def _is_value(value: Any) -> bool:
    plain = (
        int,
        float,
        complex,
        tuple,
        range,
        slice,
        str,
        np.dtype,
        np.number,
        np.bool_,
        np.void,
        _NONE,
    )
    cls = type(value)
    return (
        isinstance(value, plain)
        or bool(scalar_name(cls))
        or structs.field_names(cls) is not None
        or hasattr(cls, "__members__")
    )


def _layout(dtype: np.dtype[Any]) -> Any:
    """A dtype's fields without their offsets: an annotation allows a packed array too."""
    if dtype.base.names is None:
        return dtype
    return dtype.shape, [(name, _layout(dtype.base[name])) for name in dtype.base.names]


def _check_array(array: np.ndarray[Any, Any], hint: Any) -> None:
    describe_dtype(array.dtype)
    if max(array.shape, default=0) >= EXTENT_LIMIT:
        raise TypeError("has an extent of 2**48 or more")
    given = _spell_array(_spell_element(array.dtype), array.ndim)
    if not isinstance(hint, ArrayHint):
        cls = get_origin(hint) or hint
        if structs.field_names(cls) is not None or cls in (tuple, _NONE):
            raise TypeError(f"must be a {cls.__name__}, not {given}")
        return
    element, fits = hint.element, True
    if name := scalar_name(element):
        fits = array.dtype == np.dtype(scalar_class(name))
    elif structs.field_names(get_origin(element) or element) is not None:
        fits = _layout(array.dtype) == _layout(structs.dtype(element))
    elif isinstance(abstract := get_origin(element) or element, type) and issubclass(
        abstract, np.generic
    ):
        fits = issubclass(array.dtype.type, abstract)
    if not fits or hint.rank not in (None, array.ndim):
        raise TypeError(f"must be {_spell_array(_spell_element(element), hint.rank)}, not {given}")
