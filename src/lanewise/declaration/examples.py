"""Makes example arguments from types, since the compiler works from values."""

import enum
import sys
from typing import Any, ClassVar, get_args, get_origin

import numpy as np

from lanewise.capture import classes, numba_containers
from lanewise.capture.requests import Request
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.parameters import Parameters
from lanewise.language import structs
from lanewise.language.annotations import ArrayHint, annotations_of, read_annotation
from lanewise.language.scalars import scalar_name

# Above `extents.MAX_EXTENT`, so that the code does not depend on it.
_EXTENT = 40


def example_arguments(
    parameters: Parameters, given: tuple[Any, ...], *, bound: bool = False, weak: bool = False
) -> tuple[Any, ...]:
    """Make one argument for each parameter, from the types or values given, or else annotations.

    If `bound`, there is an item for each parameter already, keyword-only ones too. If `weak`, a
    bare `lw.vec3` holds Python floats rather than the `f32`s that it has in memory.
    """
    arguments = given if bound else parameters.bind(given, {}) if given else annotated(parameters)
    made = []
    for (name, hints), item in zip(parameters.hints.items(), arguments, strict=True):
        is_type = isinstance(item, type | ArrayHint) or get_origin(item) is not None
        try:
            wanted = is_type and not hints.constant
            if wanted and name == "self" and structs.field_names(item) is None:
                item, wanted = _instance(item, weak), False
            made.append(_example(read_annotation(item, {}, {}), item, weak) if wanted else item)
        except TypeError as error:
            raise TypeError(f"{parameters.name}.compile: for {name!r}, {error}") from None
    return tuple(made)


def example_request(kernel: Declaration, given: tuple[Any, ...]) -> Request:
    """What to compile for these types or values, when there is no launch to go by."""
    return kernel.request(example_arguments(kernel.parameters, given))


def annotated(parameters: Parameters, skip: int = 0) -> tuple[Any, ...]:
    """Give the default or the annotated type of each parameter, after the first `skip`."""
    found = []
    for name, parameter in [*parameters.signature.parameters.items()][skip:]:
        constant, allowed = parameters.hints[name].constant, parameters.types(name)
        if parameter.default is not parameter.empty:
            found.append(parameter.default)
        elif constant or not allowed:
            raise TypeError(f"{parameters.name}.compile needs a type or a value for {name!r}")
        else:
            found.append(allowed[0])
    return tuple(found)


def _instance(cls: Any, weak: bool) -> Any:
    """Make the `self` of a method, with the attributes that its class annotates."""
    made, is_dataclass = object.__new__(cls), hasattr(cls, "__dataclass_fields__")
    hints = {
        name: read_annotation(hint, vars(sys.modules[base.__module__]), {})
        for base in reversed(cls.__mro__)
        for name, hint in annotations_of(base).items()
        if is_dataclass or classes.role(cls, name) in (classes.ABSENT, classes.FIELD)
    }
    if not hints:
        raise TypeError(f"{cls.__name__} annotates no attributes")
    for name, hint in hints.items():
        if get_origin(hint) is not ClassVar:
            object.__setattr__(made, name, _example(hint, None, weak))
    return made


def _example(hint: Any, otherwise: Any, weak: bool) -> Any:
    if scalar_name(hint):
        return hint(0)
    if isinstance(hint, ArrayHint):
        if hint.rank is None or hint.element is None:
            raise TypeError("an array's type needs a rank and an element, as in lw.Array2[lw.f32]")
        plane = np.zeros((_EXTENT,) * min(hint.rank, 2), structs.dtype(hint.element))
        return np.broadcast_to(plane, (_EXTENT,) * (hint.rank - 2) + plane.shape)
    if (items := structs.item_hints(hint, 1)) is not None:
        return tuple(_example(item, None, weak) for item in items)
    cls = get_origin(hint) or hint
    if cls is list and get_args(hint):  # so long that its code serves any length but zero
        return [_example(read_annotation(get_args(hint)[0], {}, {}), None, weak)] * _EXTENT
    if isinstance(cls, type) and numba_containers.is_class(cls):
        raise TypeError(f"a numba.typed.{cls.__name__} needs an example in place of its class")
    if structs.field_names(cls) is None:
        return next(iter(cls)) if isinstance(cls, enum.EnumType) else otherwise
    fields = structs.typed_field_hints(hint, float if weak else None)
    return structs.assemble(cls, {name: _example(h, 0.0, weak) for name, h in fields.items()})
