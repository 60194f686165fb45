"""How Numba chooses among the versions of an operator, a function or a ufunc, for given types."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

Dtype: TypeAlias = np.dtype[Any]
# The types of a version's operands, and then that of its result.
Case: TypeAlias = tuple[Dtype, ...]
# How many conversions are unsafe, how many are safe, and how many only widen. The least is best.
Cost: TypeAlias = tuple[int, int, int]

BOOL, I32, I64, U64 = map(np.dtype, ("?", "i4", "i8", "u8"))
F32, F64, C64, C128 = map(np.dtype, ("f4", "f8", "c8", "c16"))
EXACT, WIDENING, SAFE, UNSAFE = (0, 0, 0), (0, 0, 1), (0, 1, 0), (1, 0, 0)


def _each(arity: int, *types: Dtype) -> list[Case]:
    return [(type_,) * (arity + 1) for type_ in types]


def _all(names: str, cases: list[Case]) -> dict[str, list[Case]]:
    return dict.fromkeys(names.split(), cases)


_SIZED = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
_WORDS = [(a, b, a if a == b else I64) for a, b in itertools.product((I64, U64), repeat=2)]
_WORDS_TO_FLOAT = [(word, word, F64) for word in (I64, U64)]
_REALS, _COMPLEXES = _each(2, F32, F64), _each(2, C64, C128)
_SHIFTS: list[Case] = [(a, by, np.dtype(f"{a.kind}8")) for a in _SIZED for by in (U64, I64)]
_WIDENED = [(a, np.dtype(f"{a.kind}8")) for a in _SIZED]
_ORDERED: list[Case] = [(a, a, BOOL) for a in (BOOL, *_SIZED, F32, F64)]
_WHOLE_POWERS = [(a, b, a) for a in (F32, F64) for b in (I32, I64, U64)]

OPERATORS: dict[str, list[Case]] = {
    **_all("add sub mul", [*_WORDS, *_REALS, *_COMPLEXES]),
    **_all("floordiv mod", [*_WORDS, *_REALS]),
    "truediv": [*((a, b, F64) for a, b, _ in _WORDS), *_REALS, *_COMPLEXES],
    "pow": [*_WORDS, *_WHOLE_POWERS, *_REALS, *_COMPLEXES],
    **_all("lshift rshift", _SHIFTS),
    **_all("and or xor", [*_each(2, BOOL), *_WORDS]),
    **_all("lt le gt ge", _ORDERED),
    **_all("eq ne", [*_ORDERED, (C64, C64, BOOL), (C128, C128, BOOL)]),
    **_all("neg pos", [*_WIDENED, *_each(1, F32, F64, C64, C128), (BOOL, I64)]),
    "invert": [*_each(1, BOOL), *_WIDENED],
    "abs": [*_each(1, *_SIZED, F32, F64), (C64, F32), (C128, F64)],
}
# The operators that have no version for a float.
BITWISE = ("lshift", "rshift", "and", "or", "xor", "invert")
DIVMOD = _each(2, I64, U64, F32, F64)
RANGE = {count: _each(count, I32, I64, U64) for count in (1, 2, 3)}
MATH = {
    1: [(I64, F64), (U64, F64), *_each(1, F32, F64)],
    2: [*_WORDS_TO_FLOAT, *_REALS],
}
MATH_OF_FLOATS = _REALS
MATH_POW = [(F64, I64, F64), (F64, U64, F64), *_REALS]
MATH_GCD = _each(2, *sorted(_SIZED, key=lambda type_: (type_.kind, -type_.itemsize)))


def conversion(given: Dtype, wanted: Dtype) -> Cost | None:
    """Rate a conversion, or give None if there is none. A `u16` reaches a float by way of `i32`."""
    if given == wanted:
        return EXACT
    if np.can_cast(given, wanted) and not (given == np.uint16 and wanted in (F32, C64)):
        return WIDENING if given.kind == wanted.kind else SAFE
    return None if given.kind == "c" else UNSAFE


def total(costs: Iterable[Cost | None]) -> Cost | None:
    unsafe = safe = widening = 0
    for cost in costs:
        if cost is None:
            return None
        unsafe, safe, widening = unsafe + cost[0], safe + cost[1], widening + cost[2]
    return unsafe, safe, widening


def best(cases: Iterable[Case], given: Sequence[Dtype]) -> Case | None:
    """Find the version that needs the mildest conversions. Of equals, the first wins."""
    rated = [(total(map(conversion, given, case)), case) for case in cases]
    possible = [(cost, case) for cost, case in rated if cost is not None]
    return min(possible, key=lambda pair: pair[0])[1] if possible else None


def loops_of(ufunc: np.ufunc) -> list[Case]:
    """List a ufunc's loops on the numbers that Numba has."""
    codes = (text.replace("->", "") for text in ufunc.types)
    return [(*map(np.dtype, text),) for text in codes if set(text) <= set("?bBhHiIlLqQfdFD")]


def first_loop(loops: Iterable[Case], given: Sequence[Dtype]) -> Case | None:
    """Find the first loop that holds the operands. Beside a float, any float holds an integer."""
    has_floats = any(type_.kind in "fc" for type_ in given)

    def holds(type_: Dtype, wanted: Dtype) -> bool:
        is_mixed = has_floats and type_.kind in "iu" and wanted.kind in "fc"
        return is_mixed or bool(np.can_cast(type_, wanted))

    return next((loop for loop in loops if all(map(holds, given, loop))), None)
