"""Makes arguments from types, since the compiler works from values."""

import enum
from collections.abc import Callable
from typing import Any, TypeVar, get_origin

import numpy as np

from lanewise.capture.requests import Request
from lanewise.declaration.options import Options
from lanewise.declaration.parameters import Parameters
from lanewise.language import structs
from lanewise.language.annotations import ArrayHint, read_annotation
from lanewise.language.scalars import scalar_name

T = TypeVar("T")

# Above `MAX_CHANNELS`, so that the code does not depend on it.
_EXTENT = 8


def specimens(
    parameters: Parameters, given: tuple[Any, ...], *, bound: bool = False, weak: bool = False
) -> tuple[Any, ...]:
    """One argument for each parameter. `given` has types or values; if empty, annotations serve.

    If it is `bound`, it has an item for each parameter already, keyword-only ones too. If `weak`, a
    bare `lw.vec3` holds Python floats rather than the `f32`s that it has in memory.
    """
    arguments = given if bound else parameters.bind(given, {}) if given else _annotated(parameters)
    made = []
    for (name, hints), item in zip(parameters.hints.items(), arguments, strict=True):
        is_type = isinstance(item, type | ArrayHint) or get_origin(item) is not None
        try:
            wanted = is_type and not hints.constant
            made.append(_specimen(read_annotation(item, {}, {}), item, weak) if wanted else item)
        except TypeError as error:
            raise TypeError(f"{parameters.name}.compile: for {name!r}, {error}") from None
    return tuple(made)


def request_for(
    parameters: Parameters,
    options: Options,
    given: tuple[Any, ...],
    *,
    bound: bool = False,
    weak: bool = False,
) -> Request:
    """Its rank is a first guess, which `at_its_rank` corrects."""
    passing, roots = parameters.check(specimens(parameters, given, bound=bound, weak=weak))
    rank = len(options.group or (1,))
    return Request(
        parameters.function,
        passing,
        roots,
        rank,
        options.group,
        options.math,
        options.checks,
        options.independent,
    )


def at_its_rank(request: Request, work: Callable[[Request], T]) -> tuple[Request, T]:
    """Compile for the rank of launch that the kernel's group or its index call has."""
    try:
        return request, work(request)
    except TypeError as error:
        if request.group or not hasattr(error, "wanted_rank"):
            raise
        request = request._replace(rank=error.wanted_rank)
    return request, work(request)


def _annotated(parameters: Parameters) -> tuple[Any, ...]:
    found = []
    for name, parameter in parameters.signature.parameters.items():
        constant, allowed = parameters.hints[name]
        if parameter.default is not parameter.empty:
            found.append(parameter.default)
        elif constant or not allowed:
            raise TypeError(f"{parameters.name}.compile needs a type or a value for {name!r}")
        else:
            found.append(allowed[0])
    return tuple(found)


def _specimen(hint: Any, otherwise: Any, weak: bool) -> Any:
    if scalar_name(hint):
        return hint(0)
    if isinstance(hint, ArrayHint):
        if hint.rank is None or hint.element is None:
            raise TypeError("an array's type needs a rank and an element, as in lw.Array2[lw.f32]")
        return np.zeros((_EXTENT,) * hint.rank, structs.dtype(hint.element))
    if (items := structs.item_hints(hint, 1)) is not None:
        return tuple(_specimen(item, None, weak) for item in items)
    cls = get_origin(hint) or hint
    if structs.field_names(cls) is None:
        return next(iter(cls)) if isinstance(cls, enum.EnumType) else otherwise
    default = getattr(cls, "__lw_default_element__", None)
    if default and cls is hint:
        hint = cls[float if weak else default]
    fields = structs.field_hints(hint)
    return structs.assemble(cls, {name: _specimen(h, 0.0, weak) for name, h in fields.items()})
