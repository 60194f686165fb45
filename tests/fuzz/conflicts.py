"""Kernels whose threads conflict in some launches. The record of accesses says in which."""

import numpy as np

from tests.fuzz.cases import (
    CONFLICT,
    MISSING_BARRIER,
    Case,
    Launch,
    extent,
    indented,
    numbers,
    plain_type,
)


def _case(rng, traits, body, size, launches, scalars=()):
    """A case over one array `a`. Each launch is a shape and the values of the scalars."""
    arrays = {"a": numbers(rng, size, plain_type(rng, traits), 0, 99)}
    launches = [Launch(shape, ("a", *map(str, values))) for shape, *values in launches]
    return Case(CONFLICT, ["a", *scalars], body, arrays, launches)


def _mix(rng, own, *others):
    """A statement that stores to `own` what depends on the others, and stays small."""
    total = " + ".join(others)
    return rng.choice(
        [
            f"{own} = ({total} + 1) % 100",
            f"{own} = ({own} + {total}) % 100",
            f"{own} = max({', '.join(others)}, 3) + 1",
            f"t = {total}\n{own} = t % 50 + 2",
            f"{own} += ({total}) % 7",
        ]
    )


def recurrence(rng, traits):
    d, count = rng.choice([1, 1, 2, 3, 8, 32]), extent(rng)
    body = rng.choice(
        [
            f"if i >= {d}:\n{indented(_mix(rng, 'a[i]', f'a[i - {d}]'))}",
            f"if i < {d}:\n    return\n{_mix(rng, 'a[i]', f'a[i - {d}]')}",
            _mix(rng, f"a[i + {d}]", "a[i]"),
            _mix(rng, "a[i]", f"a[i + {d}]"),
            _mix(rng, f"a[{d}:][i]", "a[i]"),
            _mix(rng, "a[i]", "a[len(a) - 1 - i]"),
            _mix(rng, "a[i]", f"a[{d}]"),
            _mix(rng, "a[2 * i]", "a[i]"),
            f"a[i] = i\na[i + {d}] = 1000 + i",
        ]
    )
    size = 2 * count + 33 if "2 * i" in body else count + d
    return _case(rng, traits, body, size, [((n,),) for n in rng.sample([count, min(count, d)], 2)])


def through_helper(rng, traits):
    count = extent(rng)
    case = _case(rng, traits, "step(a, i + 1, i)", count + 1, [((count,),)])
    case.definitions = f"def step(a, to, at):\n{indented(_mix(rng, 'a[to]', 'a[at]'))}\n"
    return case


def stencil(rng, traits):
    rows, columns = rng.choice([1, 2, 5]), rng.choice([1, 3, 19, 40])
    steps = rng.sample([(-1, 0), (1, 0), (0, -1), (0, 1), (1, 1), (-1, 1)], rng.randint(1, 4))
    if rng.random() < 0.5:
        body = _mix(rng, "a[i + 1, j + 1]", *(f"a[i + {1 + y}, j + {1 + x}]" for y, x in steps))
        shape = rows, columns
    else:
        inside = _mix(rng, "a[i, j]", *(f"a[i + {y}, j + {x}]" for y, x in steps))
        body = f"if 0 < i < a.shape[0] - 1 and 0 < j < a.shape[1] - 1:\n{indented(inside)}"
        shape = rows + 2, columns + 2
    return _case(rng, traits, body, (rows + 2, columns + 2), [(shape,)])


def across_rows(rng, traits):
    side = rng.choice([1, 2, 6, 20])
    body, shape = rng.choice(
        [
            (_mix(rng, "a[i, j]", "a[j, i]"), (side, side)),
            (_mix(rng, "a[i, j]", "a[i, 0]"), (side, side)),
            (f"for c in range({side}):\n{indented(_mix(rng, 'a[i + 1, c]', 'a[i, c]'))}", (side,)),
            (f"for c in range({side}):\n{indented(_mix(rng, 'a[i, c]', 'a[c, i]'))}", (side,)),
        ]
    )
    return _case(rng, traits, body, (side + 1, side), [(shape,)])


def by_offset(rng, traits):
    count = extent(rng)
    offsets = rng.sample([0, 1, count - 1, count, count + 1, count // 2], 3)
    own, other = rng.sample(["a[i]", "a[i + d]"], 2)
    launches = [((count,), d) for d in offsets]
    return _case(rng, traits, _mix(rng, own, other), 2 * count + 1, launches, ["d"])


def by_stride(rng, traits):
    count = extent(rng)
    other = rng.choice(["a[i * s + d]", "a[i * t + d]", "a[2 * i + d]"])
    launches = [
        ((count,), rng.randint(1, 4), rng.randint(1, 4), rng.randint(0, 4)) for _ in range(3)
    ]
    body = _mix(rng, "a[i * s]", other)
    return _case(rng, traits, body, 4 * count + 5, launches, ["s", "t", "d"])


def by_pitch(rng, traits):
    """Rows of a flat array, each of which loads the first element past its end."""
    rows, width = rng.choice([1, 2, 7]), rng.choice([1, 4, 21])
    body = _mix(rng, "a[i * pitch + j]", "a[i * pitch + width]")
    launches = [((rows, width), pitch, width) for pitch in rng.sample([width, width + 1], 2)]
    return _case(rng, traits, body, rows * (width + 1) + 1, launches, ["pitch", "width"])


def overlapping(rng, traits):
    count = extent(rng)
    pairs = [
        ("a", "a"),
        ("a", "b"),
        ("a[1:]", "a"),
        ("a", "a[1:]"),
        ("a[::2]", "a[1::2]"),
        ("a[::2]", "a"),
        ("a", "a[::-1]"),
        ("a", f"a[{count}::-1]"),
        ("a", f"a[{count}:]"),
        (f"a[{count - 1}:]", "a"),
    ]
    body = _mix(
        rng, "out[i]", *rng.choice([["x[i]"], ["x[i]"], ["x[i + 1]"], ["x[i]", "x[i + 1]"]])
    )
    type_ = plain_type(rng, traits)
    arrays = {name: numbers(rng, 2 * count + 4, type_, 0, 99) for name in "ab"}
    launches = [Launch((count,), pair) for pair in rng.sample(pairs, 3)]
    return Case(CONFLICT, ["out", "x"], body, arrays, launches)


def transposed(rng, traits):
    side, type_ = rng.choice([1, 3, 18]), plain_type(rng, traits)
    arrays = {name: numbers(rng, (side + 1, side + 1), type_, 0, 99) for name in "ab"}
    others = rng.sample(["a", "a.T", "b.T", "a[1:]", "a[:, 1:]"], 2)
    launches = [Launch((side, side), ("a", other)) for other in others]
    return Case(CONFLICT, ["out", "x"], _mix(rng, "out[i, j]", "x[i, j]"), arrays, launches)


def arg_max(rng, traits):
    """With more threads than keys, some share one."""
    count, type_ = rng.choice([1, 9, 33, 100]), plain_type(rng, traits)
    body = f"at = {rng.choice(['keys[i]', 'keys[i]', '0', 'i % 4'])}\n" + rng.choice(
        [
            "if x[i] > best[at]:\n    best[at] = x[i]\n    who[at] = i",
            "if best[at] < x[i]:\n    who[at] = i\n    best[at] = x[i]",
            "old = best[at]\nif x[i] <= old:\n    return\nbest[at] = x[i]\nwho[at] = i",
            "if best[at] == 0:\n    best[at] = x[i]\n    who[i] = 1",
        ]
    )
    arrays = {
        "best": numbers(rng, 4, type_, 0, 0),
        "who": np.zeros(max(count, 4), np.int32),
        "x": numbers(rng, count, type_, 1, 99),
        "keys": numbers(rng, count, "i32", 0, 3),
    }
    return Case(CONFLICT, [*arrays], body, arrays, [Launch((count,), (*arrays,))])


def missing_barrier(rng, traits):
    group, type_ = rng.choice([8, 32, 64, 128]), plain_type(rng, traits)
    wait, last = "lw.group.barrier()", group - 1
    read = rng.choice(
        [f"out[i] = s[{last} - t]", "out[i] = s[0]", "if t > 0:\n    out[i] = s[t - 1]"]
    )
    body = rng.choice(
        [
            f"s[t] = x[i]\n{read}",
            f"s[t] = x[i]\n{wait}\n{read}\ns[t] = x[i] + 1\n{wait}\nout[i] += s[t]",
            f"for r in range(3):\n    s[t] = x[i] + r\n    {wait}\n{indented(read)}",
            f"s[t] = x[i]\n{wait}\nif t < {last}:\n    s[t] += s[t + 1]\n{wait}\nout[i] = s[t]",
        ]
    )
    body = f"s, t = lw.group.shared({group}, lw.{type_}), lw.group.thread()\n{body}"
    arrays = {name: numbers(rng, 2 * group, type_) for name in ("x", "out")}
    launches = [Launch((2 * group,), (*arrays,))]
    return Case(MISSING_BARRIER, [*arrays], body, arrays, launches, group=group)


MAKERS = {
    recurrence: 6,
    through_helper: 1,
    stencil: 4,
    across_rows: 2,
    by_offset: 3,
    by_stride: 3,
    by_pitch: 1,
    overlapping: 4,
    transposed: 1,
    arg_max: 3,
    missing_barrier: 2,
}
