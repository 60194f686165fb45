"""The types of a signature and of `locals=`, as `capture/numba_queries.py` spells them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.frontend import captured, optionals, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances
from lanewise.frontend.numba_callees import overloads, scalars
from lanewise.frontend.numba_callees.overloads import EXACT, SAFE, Cost
from lanewise.frontend.values import ABSENT, MaybeNone, Shaped, Tuple, Val, is_static


def spell(declared: Any) -> str:
    match declared:
        case [element, rank]:
            return f"{spell(element)}[{', '.join(':' * rank)}]"
        case {"items": items}:
            return f"({', '.join(map(spell, items))})"
        case {"optional": inner}:
            return f"optional({spell(inner)})"
    return str(declared or "...")


def type_of(value: Val) -> Any:
    """Spell the type of a scalar, an array of them, a tuple or None. None for any other value."""
    if isinstance(value, Shaped):
        dtype = value.element.dtype
        return [dtype.name, value.rank] if dtype.kind in "biufc" else None
    if isinstance(value, Tuple):
        return {"items": [*map(type_of, value.parts)]}
    if (scalar := scalars.dtype_of(value)) is not None:
        return scalar.name
    return "none" if is_static(value, None) else None


def _cost(value: Val, declared: Any) -> Cost | None:
    """Rate the conversion of a value to a type. None if Numba has none."""
    if isinstance(value, MaybeNone):
        return SAFE if value.payload is ABSENT else _cost(value.payload, declared)
    match declared:
        case "none":
            return EXACT if is_static(value, None) else None
        case str():
            given = scalars.dtype_of(value)
            return None if given is None else overloads.conversion(given, np.dtype(declared))
        case [element, rank]:
            if not isinstance(value, Shaped) or value.rank != rank:
                return None
            return EXACT if element is None or value.element.dtype == element else None
        case {"items": items}:
            fits = protocols.is_tuple(value) and len(value.parts) == len(items)
            return overloads.total(map(_cost, value.parts, items)) if fits else None  # type: ignore[attr-defined]
        case {"optional": inner}:
            return SAFE if is_static(value, None) else _cost(value, inner)
    return SAFE


def converted(frame: Frame, value: Val, declared: Any, subject: str) -> Val:
    if _cost(value, declared) is None:
        raise frame.error(
            f"Numba cannot convert {value.describe()} to {spell(declared)}, the type of {subject}"
        )
    if isinstance(value, MaybeNone) and declared:
        if not (isinstance(declared, dict) and "optional" in declared):
            value = optionals.required(frame, value, text=f"{subject} cannot be None")
        elif value.payload is ABSENT:
            return value
        else:
            payload = converted(frame, value.payload, declared, subject)
            return value.with_parts([value.parts[0], payload])
    match declared:
        case str() if declared != "none":
            return scalars.cast(frame, value, np.dtype(declared))
        case {"items": items} if protocols.is_tuple(value):
            pairs = zip(value.parts, items, strict=True)
            return value.with_parts([converted(frame, *pair, subject) for pair in pairs])
        case {"optional": inner} if not is_static(value, None):
            return converted(frame, value, inner, subject)
    return value


def choose(frame: Frame, name: str, signatures: list[list[Any]], args: Sequence[Val]) -> list[Any]:
    """Find the signature that needs the mildest conversions."""
    rated = [(overloads.total(map(_cost, args, one[:-1])), one) for one in signatures]
    if possible := [(cost, one) for cost, one in rated if cost is not None]:
        if len(possible) > 1 and any(map(captured.is_typed, args)):
            raise frame.error(
                f"a kernel cannot choose among {name}'s signatures by a numba.typed.List or Dict",
                "Give it one signature, or none.",
            )
        if len(possible) > 1 and any(map(instances.is_jitted, args)):
            raise frame.error(
                f"a kernel cannot choose among {name}'s signatures by an instance of a jitclass",
                "Give it one signature, or none.",
            )
        return min(possible, key=lambda pair: pair[0])[1]
    raise mismatch(frame, name, signatures, args)


def mismatch(
    frame: Frame, name: str, signatures: list[list[Any]], args: Sequence[Val]
) -> Exception:
    known = "; ".join(f"({', '.join(map(spell, one[:-1]))})" for one in signatures)
    given = ", ".join(value.describe() for value in args)
    return frame.error(f"no signature of {name} takes {given}", f"It takes {known}.")
