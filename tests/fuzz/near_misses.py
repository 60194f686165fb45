"""Kernels that look as if their threads conflict, but never load what another stores."""

import numpy as np

from tests.fuzz.cases import APART, Case, Launch, extent, indented, numbers, plain_type


def _case(rng, traits, body, size, shape, scalars=None, **arrays):
    """A case over `a` and these arrays. `scalars` has each one's value in each launch."""
    arrays, scalars = {"a": numbers(rng, size, plain_type(rng, traits)), **arrays}, scalars or {}
    columns = [*zip(*scalars.values(), strict=True)] or [()]
    launches = [Launch(shape, (*arrays, *map(str, values))) for values in columns]
    return Case(APART, [*arrays, *scalars], body, arrays, launches)


def _change(rng, place):
    return rng.choice(
        [f"{place} += 1", f"{place} = {place} * 2 + 1", f"if {place} < 5:\n    {place} = 7"]
    )


def _permutation(rng, count):
    return np.array(rng.sample(range(count), count), np.int32)


def red_black(rng, traits):
    test = rng.choice(["{} % 2 == colour", "{} & 1 == colour", "({} + colour) % 2", "{} % 2 == 0"])
    colours = {"colour": (0, 1)}
    if rng.random() < 0.4:
        count = extent(rng)
        body = f"if {test.format('i')}:\n    a[i + 1] = a[i] + a[i + 2]"
        body = rng.choice(
            [body, "at = 2 * (i // 2) + colour + 1\nif i % 2:\n    a[at] += a[at - 1]"]
        )
        return _case(rng, traits, body, count + 3, (count,), colours)
    rows, columns = rng.choice([3, 4, 7]), rng.choice([3, 20, 37])
    body = (
        f"if 0 < i < {rows - 1} and 0 < j < a.shape[1] - 1 and {test.format('(i + j)')}:\n"
        "    a[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]"
    )
    return _case(rng, traits, body, (rows, columns), (rows, columns), colours)


def pairs(rng, traits):
    count = extent(rng)
    body = rng.choice(
        [
            "a[2 * i] += a[2 * i + 1]",
            "a[2 * i + 1] = a[2 * i]",
            "a[2 * i], a[2 * i + 1] = a[2 * i + 1], a[2 * i]",
            "p = 2 * i + phase\nif a[p] > a[p + 1]:\n    a[p], a[p + 1] = a[p + 1], a[p]",
            "if i % 2 == 0:\n    a[i] += a[i + 1]",
            "a[i] += a[i + half]",
            "a[i + half] = a[i]",
            "a[i], a[len(a) - 1 - i] = a[len(a) - 1 - i], a[i]",
            "if i < half // 2:\n    a[i] += a[i + half // 2]",
        ]
    )
    return _case(rng, traits, body, 2 * count + 1, (count,), {"phase": (0, 1), "half": [count] * 2})


def ghost_cells(rng, traits):
    rows, columns = rng.choice([3, 6, 35]), rng.choice([3, 6, 35])
    body, shape = rng.choice(
        [
            ("a[0, i] = a[1, i]\na[-1, i] = a[-2, i]", (columns,)),
            ("a[i, 0] = a[i, a.shape[1] - 2]\na[i, a.shape[1] - 1] = a[i, 1]", (rows,)),
            ("if j == 0:\n    a[i, j] = a[i, j + 1]", (rows, columns)),
            ("if i == a.shape[0] - 1:\n    a[i, j] = a[i - 1, j]", (rows, columns)),
            ("a[i + 1, j] += a[0, j]", (rows - 1, columns)),
        ]
    )
    return _case(rng, traits, body, (rows, columns), shape)


def active_list(rng, traits):
    count = extent(rng)
    body = rng.choice(
        [
            _change(rng, "a[active[i]]"),
            "a[active[i]] = i",
            "a[active[i]] = a[active[i] + count]",
            "p, q = active[i], active[i] + count\na[p], a[q] = a[q], a[p]",
        ]
    )
    active = _permutation(rng, count)
    return _case(rng, traits, body, 2 * count, (count,), {"count": [count]}, active=active)


def flags(rng, traits):
    count = extent(rng)
    body = rng.choice(
        ["a[0] = 1", "if keys[i] > 2:\n    a[1] = 1", "a[keys[i]] = 1", "a[keys[i]] = keys[i]"]
    )
    return _case(rng, traits, body, 10, (count,), keys=numbers(rng, count, "i32"))


def one_thread(rng, traits):
    step = rng.choice(
        ["a[r + 1] += a[r]", "a[0] += a[r]", "if a[r] > a[0]:\n    a[0] = a[r]\n    a[1] = r"]
    )
    body = f"for r in range(len(a) - 1):\n{indented(step)}"
    if rng.random() < 0.3:
        return _case(rng, traits, f"if i == 0:\n{indented(body)}", 20, (extent(rng),))
    return _case(rng, traits, body, 20, rng.choice([(1,), (1, 1)]))


def flattened(rng, traits):
    rows, width = rng.choice([1, 3, 8]), rng.choice([1, 5, 33])
    in_loop = f"for c in range(width):\n{indented(_change(rng, 'a[i * pitch + c]'))}"
    body, shape = rng.choice(
        [
            (_change(rng, "a[i * pitch + j]"), (rows, width)),
            (_change(rng, "a[j * lw.grid.size(0) + i]"), (rows, width)),
            (_change(rng, "a[n]"), (2, rows, width)),
            (in_loop, (rows,)),
            ("for c in range(1, width):\n    a[i * pitch + c] += a[i * pitch + c - 1]", (rows,)),
            (_change(rng, "a[i // width * pitch + i % width]"), (rows * width,)),
        ]
    )
    scalars = {"pitch": (width, width + 2), "width": (width, width)}
    return _case(rng, traits, body, 2 * rows * (width + 2), shape, scalars)


def grid_stride(rng, traits):
    change = indented(_change(rng, "a[r]"))
    body = rng.choice(
        [
            f"for r in range(i, len(a), lw.grid.size(0)):\n{change}",
            f"r = i\nwhile r < len(a):\n{change}\n    r += lw.grid.size(0)",
            f"for r in range(i * 3, min(i * 3 + 3, len(a))):\n{change}",
        ]
    )
    return _case(rng, traits, body, rng.randint(1, 300), (extent(rng),))


def rearranged(rng, traits):
    count = rng.choice([8, 64, 128])
    index = rng.choice(
        [
            "i // 4, i % 4",
            "i % width, i // width",
            "i >> 2, i & 3",
            "0, i ^ 5",
            "0, i ^ width",
            "1, i << 1",
            f"0, (i + 3) % {count}",
        ]
    )
    body = _change(rng, f"a[{index}]")
    return _case(rng, traits, body, (32, 2 * count), (count,), {"width": (4, 7)})


def segments(rng, traits):
    count = extent(rng)
    starts = np.cumsum(numbers(rng, count + 1, "i64", 0, 4)).astype(rng.choice(["i4", "i8"]))
    body = rng.choice(
        [
            f"for r in range(p[i], p[i + 1]):\n{indented(_change(rng, 'a[r]'))}",
            "for r in range(p[i] + 1, p[i + 1]):\n    a[r] += a[r - 1]",
            "part = a[p[i] : p[i + 1]]\nfor r in range(len(part)):\n    part[r] += r",
        ]
    )
    return _case(rng, traits, body, starts[-1] + 1, (count,), p=starts)


def butterfly(rng, traits):
    count = rng.choice([8, 32, 64])
    exchange = rng.choice(
        [
            "x, y = a[p], a[q]\na[p] = x + y\na[q] = x - y",
            "a[p], a[q] = a[q], a[p]",
            "if a[p] > a[q]:\n    a[p], a[q] = a[q], a[p]",
            "x, y = a[p], a[q]\na[p], a[q] = min(x, y), max(x, y)",
        ]
    )
    body = rng.choice(
        [
            f"p = i // h * 2 * h + i % h\nq = p + h\n{exchange}",
            f"p = (i & -h) << 1 | i & (h - 1)\nq = p | h\n{exchange}",
            f"p, q = i, i ^ h\nif q > p:\n{indented(exchange)}",
            f"p, q = i, i + h\nif i & h == 0:\n{indented(exchange)}",
        ]
    )
    return _case(rng, traits, body, 2 * count, (count,), {"h": (1, 4)})


def triangle(rng, traits):
    side = rng.choice([2, 7, 34])
    body = rng.choice(
        ["if j < i:\n    a[i, j] = a[j, i]", "if i < j:\n    a[i, j], a[j, i] = a[j, i], a[i, j]"]
    )
    return _case(rng, traits, body, (side, side), (side, side))


def with_barriers(rng, traits):
    group, wait = rng.choice([8, 32, 64]), "lw.group.barrier()"
    body = rng.choice(
        [
            f"a[i] = s[{group - 1} - t]",
            f"h = {group // 2}\nwhile h:\n    if t < h:\n        s[t] += s[t + h]\n"
            f"    {wait}\n    h //= 2\na[i] = s[0]",
            f"for h in (1, 2, 4):\n    x = s[t - h] if t >= h else s[t]\n    {wait}\n"
            f"    s[t] += x\n    {wait}\na[i] = s[t]",
            f"x = a[i - t + (t + 1) % {group}]\n{wait}\na[i] = x + s[0]",
        ]
    )
    start = f"s, t = lw.group.shared({group}, a.dtype), lw.group.thread()\ns[t] = a[i]\n{wait}\n"
    case = _case(rng, traits, start + body, 2 * group, (2 * group,))
    case.group = group
    return case


MAKERS = {
    red_black: 3,
    pairs: 4,
    ghost_cells: 2,
    active_list: 2,
    flags: 2,
    one_thread: 2,
    flattened: 3,
    grid_stride: 2,
    rearranged: 3,
    segments: 2,
    butterfly: 3,
    triangle: 1,
    with_barriers: 2,
}
