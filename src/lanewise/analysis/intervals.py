"""The interval that each integer operation gives, before any wrapping."""

from collections.abc import Callable

from lanewise.ir import ops
from lanewise.ir.types import I64

Interval = tuple[int, int]

YES: Interval = (1, 1)
NO: Interval = (0, 0)
EITHER: Interval = (0, 1)


def hull(a: Interval, b: Interval) -> Interval:
    return (a[0] if a[0] < b[0] else b[0]), (a[1] if a[1] > b[1] else b[1])  # quicker than `min`


def _corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    values = [function(x, y) for x in a for y in b]
    return min(values), max(values)


def _magnitude(a: Interval) -> int:
    return max(-a[0], a[1])


def _floordiv(a: Interval, b: Interval) -> Interval:
    if b[0] > 0:
        return _corners(int.__floordiv__, a, b)
    return hull(a, NO) if b[0] == 0 else (-_magnitude(a), _magnitude(a))


def _mod(a: Interval, b: Interval) -> Interval:
    high = max(b[1] - 1, 0)
    return min(b[0] + 1, 0), min(high, a[1]) if a[0] >= 0 else high


def _bitwise(a: Interval, b: Interval) -> Interval:
    low, high = hull(a, b)
    limit = 1 << max((~low if low < 0 else 0), high, 0).bit_length()
    return -limit if low < 0 else 0, limit - 1


def _and(a: Interval, b: Interval) -> Interval:
    if a == b == YES:
        return YES
    tops = [side[1] for side in (a, b) if side[0] >= 0]
    return (0, min(tops)) if tops else _bitwise(a, b)


def _or(a: Interval, b: Interval) -> Interval:
    low, high = _bitwise(a, b)
    return max(a[0], b[0]) if low == 0 else low, high


def _shift_right(a: Interval, count: Interval) -> Interval:
    if count[0] < 0:
        return hull(a, (-1 if a[0] < 0 else 0, 0))
    return _corners(int.__rshift__, a, (min(count[0], 64), min(count[1], 64)))


def _less(a: Interval, b: Interval) -> Interval:
    return YES if a[1] < b[0] else NO if a[0] >= b[1] else EITHER


def _equal(a: Interval, b: Interval) -> Interval:
    return NO if a[1] < b[0] or b[1] < a[0] else YES if a[0] == a[1] == b[0] == b[1] else EITHER


def negate(truth: Interval) -> Interval:
    return 1 - truth[1], 1 - truth[0]


def _fits(code: ops.Opcode) -> Callable[[Interval, Interval], Interval]:
    def transfer(a: Interval, b: Interval) -> Interval:
        result = TRANSFER[code](a, b)
        return YES if result and I64.holds(*result) else EITHER

    return transfer


TRANSFER: dict[ops.Opcode, Callable[..., Interval | None]] = {
    ops.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    ops.SUB: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    ops.MUL: lambda a, b: _corners(int.__mul__, a, b),
    ops.FLOORDIV: _floordiv,
    ops.MOD: _mod,
    ops.NEG: lambda a: (-a[1], -a[0]),
    ops.ABS: lambda a: (max(a[0], -a[1], 0), _magnitude(a)),
    ops.MIN: lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    ops.MAX: lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    ops.AND: _and,
    ops.OR: _or,
    ops.XOR: _bitwise,
    ops.SHL: lambda a, n: _corners(int.__lshift__, a, n) if n[0] >= 0 and n[1] < 64 else None,
    ops.SHR: _shift_right,
    ops.POPCOUNT: lambda a: (0, 64),
    ops.CLZ: lambda a: (0, 64),
    ops.CTZ: lambda a: (0, 64),
    ops.EQ: _equal,
    ops.NE: lambda a, b: negate(_equal(a, b)),
    ops.LT: _less,
    ops.LE: lambda a, b: negate(_less(b, a)),
    ops.WITHIN: lambda a, b: _and(_less((-1, -1), a), _less(a, b)),
    ops.SELECT: lambda c, a, b: a if c == YES else b if c == NO else hull(a, b),
    ops.CONVERT: lambda a: a,
    **{test: _fits(code) for code, test in ops.FITS.items()},
}
