"""Near-minimax polynomials whose coefficients are floating-point numbers."""

from collections.abc import Callable
from typing import Any

from mpmath import mp

NODES_PER_TERM = 12
LAWSON_ROUNDS = 12  # brings the error within a few percent of the minimax one


def rounded(value: Any, bits: int, rounding: str = "n") -> Any:
    """`value` with `bits` significant bits: "n" rounds to nearest and "d" towards zero."""
    return mp.mpf(value, prec=bits, rounding=rounding)


def fit(
    target: Callable[[Any], Any],
    weight: Callable[[Any], Any],
    interval: tuple[Any, Any],
    terms: int,
    bits: int,
) -> tuple[list[Any], Any]:
    """Minimise the largest `|weight * (p - target)|`. Return p, highest power first, and that.

    Lawson's iteration reweights a least-squares fit until its errors level out. Unlike the Remez
    exchange it needs no alternation, so the weight may vanish, and the fit can be repeated after
    each coefficient is rounded, which lets the higher ones absorb the rounding.
    """
    low, high = map(mp.mpf, interval)
    count = NODES_PER_TERM * terms
    nodes = [
        low + (high - low) * mp.sinpi((k + 0.5) / mp.mpf(2 * count)) ** 2 for k in range(count)
    ]
    values, weights = [target(x) for x in nodes], [abs(weight(x)) for x in nodes]
    powers = [[x**k for x in nodes] for k in range(2 * terms - 1)]
    rows = list(zip(*powers[:terms], strict=True))

    def errors(p: list[Any]) -> list[Any]:
        return [w * abs(mp.fdot(p, r) - v) for r, v, w in zip(rows, values, weights, strict=True)]

    def solve(emphasis: list[Any], keep: Callable[[Any], Any]) -> list[Any]:
        moments = [mp.fdot(emphasis, power) for power in powers]
        weighted = [e * v for e, v in zip(emphasis, values, strict=True)]
        system = [[*moments[k : k + terms], mp.fdot(weighted, powers[k])] for k in range(terms)]
        return _substitute(_eliminate(system), keep)

    emphasis = [w * w for w in weights]
    for _ in range(LAWSON_ROUNDS):
        emphasis = [e * r for e, r in zip(emphasis, errors(solve(emphasis, mp.mpf)), strict=True)]
    p = solve(emphasis, lambda c: rounded(c, bits))
    return p[::-1], max(errors(p))


def _eliminate(system: list[list[Any]]) -> list[list[Any]]:
    """Make the normal equations lower triangular, so that row k holds only powers up to k."""
    for k in reversed(range(len(system))):
        for j in range(k):
            factor = system[j][k] / system[k][k]
            system[j] = [a - factor * b for a, b in zip(system[j], system[k], strict=True)]
    return system


def _substitute(system: list[list[Any]], keep: Callable[[Any], Any]) -> list[Any]:
    """Solve from the constant term up. Each is the best one, given those kept before it."""
    p: list[Any] = []
    for k, row in enumerate(system):
        p.append(keep((row[-1] - mp.fdot(row[:k], p)) / row[k]))
    return p
