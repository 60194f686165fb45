"""A store and a load whose indices are random affine forms, under random guards.

No two threads store to one element, so a launch collides only where one loads what another stores.
"""

from tests.fuzz.cases import CONFLICT, Case, Launch, indented, numbers, plain_type

# Where each index starts, so that it stays in bounds whatever its signs.
MIDDLE = 300


def _form(names, factors, offset):
    terms = [f"{factor} * {name}" for name, factor in zip(names, factors, strict=True) if factor]
    return " + ".join([*terms, str(offset)])


def _guard(rng, names):
    one, other = rng.choice(names), rng.choice([*names, "d", str(rng.randint(0, 5))])
    return rng.choice(
        [
            f"{one} {rng.choice(['<', '<=', '>', '==', '!='])} {other}",
            f"{one} + {other} < {rng.randint(1, 9)}",
            f"{one} % 2 == {rng.randint(0, 1)}",
            f"({one} + {other}) % 2 == 0",
            f"{rng.randint(0, 2)} <= {one} < {rng.randint(2, 6)}",
        ]
    )


def _distinct_factors(rng, extents):
    """Those of a mixed radix, in some order and with gaps."""
    factors, span = [0] * len(extents), 1
    for axis in rng.sample(range(len(extents)), len(extents)):
        span *= rng.choice([1, 1, 2])
        factors[axis] = span * rng.choice([1, 1, 1, -1])
        span *= extents[axis]
    return factors


def affine(rng, traits):
    shape = rng.choice([(rng.randint(1, 20),), (rng.randint(1, 4), rng.randint(1, 6))])
    rounds = rng.choice([0, 0, 2])
    names = [*"ij"[: len(shape)], *["r"] * bool(rounds)]
    extents = [*shape, *[rounds] * bool(rounds)]
    stored = _distinct_factors(rng, extents)
    loaded = [rng.choice([factor, factor, factor, -factor, 0, 1, 2]) for factor in stored]
    store = f"a[{_form(names, stored, MIDDLE)}] = x + 1"
    load = f"x = a[{_form(names, loaded, MIDDLE)} + d] % 50"
    style = rng.choice(["plain", "both", "both", "store", "arms"])
    test = " and ".join(_guard(rng, names) for _ in range(rng.choice([1, 1, 2])))
    body = {
        "plain": f"{load}\n{store}",
        "both": f"if {test}:\n    {load}\n    {store}",
        "store": f"{load}\nout[n] += x\nif {test}:\n    {store}",
        "arms": f"x = n\nif {test}:\n    {load}\nelse:\n    {store}\nout[n] += x",
    }[style]
    if rounds:
        body = f"for r in range({rounds}):\n{indented(body)}"
    type_ = plain_type(rng, traits)
    arrays = {"a": numbers(rng, 2 * MIDDLE, type_, 0, 99), "out": numbers(rng, 24, type_)}
    launches = [Launch(shape, (*arrays, str(d))) for d in rng.sample(range(-4, 9), 3)]
    return Case(CONFLICT, [*arrays, "d"], body, arrays, launches)


MAKERS = {affine: 12}
