"""Kernels whose threads update shared elements, with a result that no order of threads changes."""

import math

import numpy as np

from lanewise.language.scalars import scalar_class
from tests.fuzz.cases import UPDATES, Case, Launch, extent, indented, numbers

SIGNED, UNSIGNED = ("i8", "i16", "i32", "i64"), ("u8", "u16", "u32", "u64")
INTEGERS, FLOATS, COMPLEX = SIGNED + UNSIGNED, ("f16", "f32", "f64"), ("c64", "c128")
REALS = INTEGERS + FLOATS
# Threads enough for the pool to share a launch out.
MANY = 20_000

# The new value as a function of the old one and of `v`, the types that have it, and `v`'s values.
OPERATIONS = [
    *[("{} + v", REALS + COMPLEX, (0, 1, 2, 3))] * 4,
    ("v + {}", REALS, (0, 1, 2, 3)),
    ("{} - v", REALS + COMPLEX, (0, 1, 2, 3)),
    ("{} * v", INTEGERS, (1, 3, 5)),
    ("{} * v", FLOATS, (1, -1)),
    ("{} / v", FLOATS, (1, -1)),
    ("{} // v", INTEGERS, (1, 1, 1, 1, 1, 2)),
    ("{} % v", INTEGERS, (7,)),
    ("{} >> v", INTEGERS, (0, 0, 0, 0, 0, 1)),
    ("{} << v", INTEGERS, (0, 0, 0, 0, 0, 1)),
    ("{} ** v", UNSIGNED, (1, 1, 3)),
    *((f"{{}} {sign} v", INTEGERS, (1, 2, 20, 64, 111, 127)) for sign in "&|^"),
    *((f"{{}} {sign} v", ("bool",), (0, 0, 0, 1)) for sign in "&|^"),
    ("not {}", ("bool",), (0,)),
    *((f"{name}({{}}, v)", REALS, range(100)) for name in ("max", "min", "np.maximum")),
    ("v if v > {0} else {0}", REALS, range(100)),
    ("{} * v + v", INTEGERS, (3,)),
    ("({} + v) % 101", INTEGERS, (0, 1, 2, 3)),
    ("min({} + v, 120)", REALS, (0, 1, 2, 3)),
]
# Updates under a test of the element.
GUARDED = [
    "if v > {0}:\n    {0} = v",
    "if {0} > v:\n    {0} = v",
    "old = {0}\nif old < v:\n    {0} = v",
    "better = v >= {0}\nif better:\n    {0} = v",
    "if {0} < 77:\n    {0} += 1",
    "if {0} > 60:\n    {0} -= 7\nelse:\n    {0} += 2",
]
# The element at `at`, and the shape of an array with so many of them.
PLACES = [
    *[("a[at]", lambda m: (m,))] * 4,
    ("a[at, 1]", lambda m: (m, 3)),
    ("a[1, at]", lambda m: (2, m)),
    ("a[at][2]", lambda m: (m, 3)),
    ("a.T[0, at]", lambda m: (m, 2)),
    ("a[:, 1][at]", lambda m: (m, 2)),
    ("a[2:][at]", lambda m: (m + 2,)),
    ("a[::-2][at]", lambda m: (2 * m,)),
    ("a[2 * at + 1]", lambda m: (2 * m,)),
]
FIELDS = ["a[at].y", "a['y'][at]"]


def _shape(rng, largest):
    if largest >= MANY and rng.random() < 0.04:
        return rng.choice([(MANY,), (5, MANY // 5), (MANY // 5, 5)])
    sides = [rng.choice([1, 2, 3, 5, 9, 33]) for _ in range(2)]
    return rng.choice([(extent(rng),), (extent(rng),), tuple(sides), (rng.randint(1, 3), *sides)])


def _index(rng, shape):
    """A line that heads a loop or is empty, the index, and how many elements it reaches."""
    m, count, axes = rng.randint(1, 9), math.prod(shape), "ijk"[: len(shape)]
    forms = [
        ("", str(m - 1), m),
        ("", f"n % {m}", m),
        ("", "n % bins", 9),
        ("", "keys[n]", 9),
        ("", "keys[n]", 9),
        ("", f"n // {m + 1}", count),
        ("", "n >> 2", count),
        ("", "n & 5", 6),
        ("", "n * stride", count),
        ("", f"min(n, {m})", m + 1),
        (f"for r in range({m}):", "r", m),
        ("for r in range(3):", "n + r", count + 3),
        ("for r in range(keys[n] % 3):", f"(n + r) % {m}", m),
        ("for r in range(n, len(keys), max(len(keys) // 2, 1)):", "keys[r]", 9),
    ]
    if len(shape) > 1:
        forms += [("", axis, side) for axis, side in zip(axes, shape, strict=True)] * 3
        forms += [("", "i + j", sum(shape)), ("", "i * stride + j", sum(shape))]
    return rng.choice(forms)


def _spelling(rng, place, operation):
    """A statement that stores the operation's result, and the helpers that it calls."""
    new = operation.format(place)
    options = [
        (f"{place} = {new}", ""),
        (f"old = {place}\nnew = {operation.format('old')}\n{place} = new", ""),
        (f"{place} = (lambda old: {operation.format('old')})({place})", ""),
        (
            f"put(a, at, {operation.format('get(a, at)')})",
            f"def get(a, at):\n    return {place}\n\ndef put(a, at, new):\n    {place} = new\n",
        ),
    ]
    left, *rest = operation.split()
    if left == "{}" and len(rest) == 2:
        options += [(f"{place} {rest[0]}= v", "")] * 4
    return rng.choice(options)


def _update(rng, traits, place, types):
    """The type, the statement, its helpers, and the values of `v`."""
    lacking = () if traits.doubles else ("f64", "c128")
    if rng.random() < 0.2:
        allowed, values = REALS, range(100)
        statement, helpers = rng.choice(GUARDED).format(place), ""
    else:
        usable = [entry for entry in OPERATIONS if not {*entry[1]}.isdisjoint(types)]
        operation, allowed, values = rng.choice(usable)
        statement, helpers = _spelling(rng, place, operation)
    if rng.random() < 0.2:
        statement, helpers = (
            "apply(a, at, v)",
            f"{helpers}\ndef apply(a, at, v):\n{indented(statement)}\n",
        )
    choices = [name for name in allowed if name in types and name not in lacking]
    common = [name for name in choices if name[1:] in ("32", "64")]
    return rng.choice(choices + common), statement, helpers, values


def _operands(rng, count, type_, values):
    return np.array(rng.choices(values, k=count)).astype(scalar_class(type_))


def _may_lack_atomics(type_, traits):
    size = np.dtype(scalar_class(type_)).itemsize
    return type_ in COMPLEX or size < 4 or (size == 8 and not traits.wide_atomics)


def _case(rng, traits, shape, type_, body, make, values, **rest):
    """`body` updates the element `at` of `a` with `v`. `make` gives an `a` of so many elements."""
    head, index, reach = _index(rng, shape)
    body = f"at = {index}\n{body}"
    if rng.random() < 0.25:
        body = f"if {rng.choice(['n % 3', 'keys[n] > 2', 'n >= bins'])}:\n{indented(body)}"
    body = "v = x[n]\n" + (f"{head}\n{indented(body)}" if head else body)
    count = math.prod(shape)
    arrays = {
        "a": make(reach),
        "x": _operands(rng, count, type_, values),
        "keys": numbers(rng, count, rng.choice(["i32", "i64", "u8"]), 0, 8),
    }
    strides = rng.sample([0, 1], 2) if "stride" in body else [1]
    launches = [Launch(shape, (*arrays, str(rng.randint(1, 9)), str(s))) for s in strides]
    lacks = _may_lack_atomics(type_, traits)
    parameters = [*arrays, "bins", "stride"]
    return Case(UPDATES, parameters, body, arrays, launches, may_lack_atomics=lacks, **rest)


def element(rng, traits):
    place, shape_for = rng.choice(PLACES)
    type_, statement, helpers, values = _update(rng, traits, place, (*REALS, *COMPLEX, "bool"))
    shape = _shape(rng, 0 if type_ == "f16" else MANY)
    if type_ == "f16":  # its sums are exact only up to 2,048
        shape = (*[1] * (len(shape) - 1), min(math.prod(shape), 60))

    def make(m):
        return numbers(rng, shape_for(m), type_, *((0, 1) if type_ == "bool" else (1, 99)))

    return _case(rng, traits, shape, type_, statement, make, values, definitions=helpers)


def _structs(rng, m, type_):
    array = np.zeros(m, np.dtype([("x", "i4"), ("y", scalar_class(type_))], align=True))
    array["x"], array["y"] = numbers(rng, m, "i32"), numbers(rng, m, type_, 1, 99)
    return array


def struct_field(rng, traits):
    types = (*INTEGERS, "f32", "f64")
    type_, statement, helpers, values = _update(rng, traits, rng.choice(FIELDS), types)
    statement = rng.choice(["", "", "a[at].x += 1\n"]) + statement

    def make(m):
        return _structs(rng, m, type_)

    return _case(rng, traits, _shape(rng, 0), type_, statement, make, values, definitions=helpers)


def whole_struct(rng, traits):
    type_ = rng.choice(["i32", "u32", "f32", "i64"])
    statement = rng.choice(
        [
            "p = a[at]\na[at] = Pair(p.x + 1, p.y + v)",
            "p = a[at]\na[at] = Pair(p.x ^ 5, max(p.y, v))",
            "a[at] = lw.replace(a[at], y=a[at].y + v)",
            "p = a[at]\na[at].y = p.y + v",
        ]
    )
    pair = f"@lw.struct\nclass Pair:\n    x: lw.i32\n    y: lw.{type_}\n"

    def make(m):
        return _structs(rng, m, type_)

    case = _case(rng, traits, _shape(rng, 0), type_, statement, make, range(9), definitions=pair)
    case.launches = [Launch(s, ("a.view(lw.dtype(Pair))", *rest[1:])) for s, rest in case.launches]
    return case


def row(rng, traits):
    width, type_ = rng.randint(2, 4), rng.choice(["f32", "i32"])
    vector, names = f"lw.vec{width}", ", ".join("pqrs"[:width]).replace("r", "w")
    step = f"{vector}({', '.join(['v', 'v + v', 'v', 'v * v'][:width])})"
    statement = rng.choice(
        [
            f"a[at] = {vector}(a[at]) + {step}",
            f"old = {vector}(a[at])\na[at] = old - {step}",
            f"{names} = a[at]\na[at] = {names.replace(',', ' + v,')} - v",
            f"for c in range({width}):\n    a[at, c] += v",
            "line = a[at]\nline[0] += v\nline[1] = max(line[1], v)",
        ]
    )

    def make(m):
        return numbers(rng, (m, width), type_)

    return _case(rng, traits, _shape(rng, 0), type_, statement, make, range(9))


def interleaved(rng, traits):
    """Two updates whose loads come before both stores. An `int` operand is checked at each."""
    type_, first = rng.choice(["i32", "u32", "i64", "f32", "i16"]), "a[at, 0]"
    second, v = rng.choice(["a[at, 1]", "a[0, 1]"]), rng.choice(["v", "n * 7 % 11"])
    one, other = (rng.choice(["{} + u % 2", "min({}, u)", "max({}, u)"]) for _ in range(2))
    stores = [f"{first} = {one.format('p')}", f"{second} = {other.format('q')}"]
    statement = f"u = {v}\n" + rng.choice(
        [
            f"{first}, {second} = {one.format(first)}, {other.format(second)}",
            f"p, q = {first}, {second}\n" + "\n".join(stores),
            f"p, q = {first}, {second}\n" + "\n".join(stores[::-1]),
        ]
    )

    def make(m):
        return numbers(rng, (m, 2), type_)

    case = _case(rng, traits, _shape(rng, 0), type_, statement, make, range(12))
    case.may_lack_atomics |= v != "v"
    return case


def with_atomics(rng, traits):
    type_ = rng.choice(["i32", "u32", "f32", *["i64"] * traits.wide_atomics])
    plain, name = rng.choice(
        [("a[at] += v", "add"), ("a[at] = min(a[at], v)", "min"), (GUARDED[0], "max")]
    )
    statement = f"{plain.format('a[at]')}\nlw.atomic.{name}(a, 0, x[0])"

    def make(m):
        return numbers(rng, m, type_, 1, 99)

    return _case(rng, traits, _shape(rng, 0), type_, statement, make, range(99))


def tickets(rng, traits):
    """Each thread gets a place of its own, though not a set one."""
    type_, count = rng.choice(["i32", "u32", "i64", "i16"]), extent(rng)
    at = rng.choice(["0", "n % 3", "keys[n]"])
    take = rng.choice(
        [f"k = a[{at}]\na[{at}] = k + 1", f"a[{at}] = (k := a[{at}]) + 1", f"k = take(a, {at})"]
    )
    body = f"{take}\n" + rng.choice([f"out[{at}, k] = n + 1", "out[0, n] = k"])
    if rng.random() < 0.25:  # the last ticket is used after the loop
        body = f"k = a.dtype.type(0)\nfor r in range(keys[n] % 2):\n{indented(take)}\nout[0, n] = k"
    body = rng.choice([body, f"if keys[n] != 1:\n{indented(body)}"])
    helper = "def take(a, at):\n    k = a[at]\n    a[at] = k + 1\n    return k\n"
    arrays = {
        "a": np.zeros(3, scalar_class(type_)),
        "keys": numbers(rng, count, "i32", 0, 2),
        "out": np.zeros((3, count), np.int32),
    }
    launches = [Launch((count,), (*arrays,))]
    lacks = _may_lack_atomics(type_, traits)
    return Case(
        UPDATES, [*arrays], body, arrays, launches, helper, None, ("out",), may_lack_atomics=lacks
    )


def in_shared_memory(rng, traits):
    group, groups, m = rng.choice([8, 32, 48, 64]), rng.randint(1, 3), rng.randint(1, 8)
    types = (*INTEGERS, "f32", "f64")
    type_, statement, helpers, values = _update(rng, traits, "a[at]", types)
    index = rng.choice(["0", f"t % {m}", f"keys[n] % {m}", f"t * {m} // {group}"])
    body = (
        f"a, t, v = lw.group.shared({m}, lw.{type_}), lw.group.thread(), x[n]\n"
        f"if t < {m}:\n    a[t] = start[t]\nlw.group.barrier()\n"
        f"at = {index}\n{statement}\nlw.group.barrier()\n"
        f"if t < {m}:\n    out[lw.group.id(), t] = a[t]"
    )
    arrays = {
        "start": numbers(rng, m, type_, 1, 99),
        "x": _operands(rng, group * groups, type_, values),
        "keys": numbers(rng, group * groups, "i32"),
        "out": numbers(rng, (groups, m), type_),
    }
    launches, lacks = [Launch((group * groups,), (*arrays,))], _may_lack_atomics(type_, traits)
    return Case(UPDATES, [*arrays], body, arrays, launches, helpers, group, may_lack_atomics=lacks)


MAKERS = {
    element: 20,
    struct_field: 3,
    whole_struct: 2,
    row: 3,
    interleaved: 3,
    with_atomics: 2,
    tickets: 3,
    in_shared_memory: 5,
}
