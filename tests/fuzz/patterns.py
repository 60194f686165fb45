"""Random kernels of the shapes that optimisations look for, and of shapes that nearly are."""

from tests.fuzz.inputs import Alias, ScalarInput
from tests.fuzz.maker import PIXELS, WIDTHS, Maker
from tests.harness.devices import HOST_TRAITS


def window(make):
    shape, type = (make.pick(1, 3, 5), make.pick(*WIDTHS)), make.pick(*PIXELS)
    make.array("a", type, shape)
    make.array("out", result := make.pick(*PIXELS), shape)
    down, across = make.pick(0, 1, 1), make.pick(1, 1, 2, 3)
    forwards, backwards = f"{-across}, {across + 1}", f"{across}, {-across - 1}, -1"
    inside = "0 <= y + dy < h and 0 <= x + dx < w"
    read = make.pick(
        ["total += k * int(a[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)])"],
        [f"if (dy != 0 or dx != 0) and {inside}:", "    total += int(a[y + dy, x + dx])"],
        [f"if not ({inside}):", "    continue", "total = max(total, int(a[y + dy, x + dx]))"],
        [f"if not ({inside}) or a[y, x] == 3:", "    break", "total -= int(a[y + dy, x + dx])"],
        ["total += int(a[min(max(y + dy, 0), h - 1), min(max(x + dx, 0), w - 1)])"],
        ["total += (dx + 2 * dy) * int(a[min(max(y + dy, 0), h - 1), (x + dx) % w])"],
        ["total += int(a[(y + dy) % h, (x + dx) % w])"],
        [f"if a[y, x] > 2 and {inside}:", "    total += int(a[y + dy, x + dx])"],
        *[["if a[y, x] == 5:", "    total += int(a[y, x + dx])"]] * (4 * make.risky),
    )
    stores = [f"out[y, x] = {make.finished(result, 'total')}" for _ in range(2)]
    test = make.pick("0 < x < w - 1", "total > 4 and a[y, x] != 1", "y > 0")
    make.write(
        shape,
        "y, x = lw.index2()",
        "(h, w), total, k = a.shape, 0, 0",
        f"for dy in range({-down}, {down + 1}):",
        f"    for dx in range({make.pick(forwards, backwards)}):",
        "        k += 1",
        *(f"        {line}" for line in read),
        *make.pick(stores[:1], [f"if {test}:", f"    {stores[0]}", "else:", f"    {stores[1]}"]),
    )


def _image_pair(make, shape, type):
    make.array("a", type, shape)
    if make.chance(0.25):
        make.program.inputs["out"] = Alias("a")
    else:
        make.array("out", type, shape)
    return make.pick("out", "out", "a")


def channels(make):
    outer, count = (*make.pick((), (2,)), make.pick(*WIDTHS)), make.pick(2, 3, 3, 4, 5, 7, 8)
    type, at = make.element(), "y, x" if len(outer) == 2 else "x"
    out, fields = _image_pair(make, (*outer, count), type), range(count)
    lines = [f"v{c} = a[{at}, {c}]" for c in make.rng.sample(fields, count)]
    sources = [*(f"v{c}" for c in fields), *(f"a[{at}, {c}]" for c in fields if make.chance(0.3))]
    written = make.rng.sample(fields, count - make.chance(0.2)) + [0] * make.chance(0.1)
    stores = [
        f"{out}[{at}, {c}] = {make.mixed(type, make.rng.sample(sources, 2))}" for c in written
    ]
    if make.chance(0.3):
        interruption = make.pick("return", f"{out}[{at}, 1] = v0", f"v1 = {out}[{at}, 0]")
        stores.insert(make.pick(*range(len(stores))), f"if v0 > 4: {interruption}")
    for _ in range(make.pick(0, 0, 1, 2)):  # a load among the stores
        load = f"v{make.pick(*fields)} = {make.pick('a', out)}[{at}, {make.pick(*fields)}]"
        stores.insert(make.pick(*range(len(stores))), load)
    bound = make.pick("a.shape[-1]", str(count + make.risky))
    value = make.mixed(type, [f"a[{at}, c]", f"a[{at}, {make.pick('0', 'c', f'{count - 1} - c')}]"])
    loop = [f"for c in range({bound}):", f"    {out}[{at}, c] = {value}"]
    index = "lw.index2()" if len(outer) == 2 else "lw.index()"
    make.write(outer, f"{at} = {index}", *make.pick([*lines, *stores], [*lines, *stores], loop))


def short_rows(make):
    outer, count = (*make.pick((), (), (2,)), make.pick(*WIDTHS)), make.pick(2, 3, 4, 5, 7)
    type, at = make.element(), "y, x, c" if len(outer) == 2 else "x, c"
    out = _image_pair(make, (*outer, count), type)
    make.array("b", type, (count - make.risky * make.pick(0, 1),))
    other = make.pick("b[c]", "b[c]", f"b[{count - 1} - c]", "b[x % len(b)]")
    store = f"{out}[{at}] = {make.mixed(type, [f'a[{at}]', other])}"
    test = make.pick(f"c + 1 < lw.grid.size({len(outer)})", f"a[{at}] > 1", "x != c")
    make.write(
        (*outer, count + make.pick(0, 0, 0, 0, -1, make.risky)),
        f"{at} = lw.index{len(outer) + 1}()",
        *make.pick(
            [store],
            [store],
            [f"if {test}:", f"    {store}"],
            ["for k in range(u % 3 + c):", f"    if a[{at}] == 2: return", f"    {store}"],
        ),
    )


def conditional_channels(make):
    """A pixel's channels under a test, as threads of their own or as one thread's statements."""
    outer, count = (*make.pick((), (2,)), make.pick(*WIDTHS)), make.pick(2, 3, 3, 4, 5, 7)
    type, at = make.element(), "y, x" if len(outer) == 2 else "x"
    out, is_folded = _image_pair(make, (*outer, count), type), make.chance(0.6)
    make.array("mask", "u8", (*outer[:-1], outer[-1] - make.risky), make.pick("small", "runs"))
    make.array("b", type, (count,))
    tests = [f"mask[{at}] > 2", f"mask[{at}] % 2", f"mask[{at}] < 200", "x > 0", "x < u", "u > 3"]
    tests += [f"a[{at}, c] > 1", "c > 0", f"c != 1 and mask[{at}] > 2"] if is_folded else []

    def stores():
        if is_folded:
            value = make.mixed(type, [f"a[{at}, c]", make.pick("b[c]", "b[0]", f"b[x % {count}]")])
            return [f"{out}[{at}, c] = {make.pick(value, value, 'b[c]')}"]
        fields = range(count)
        some = make.pick(fields, fields, make.rng.sample(fields, count - 1))
        loads = [f"v{c} = a[{at}, {c}]" for c in some]
        values = [make.mixed(type, [f"v{c}", f"v{make.pick(*some)}"]) for c in some]
        writes = [f"{out}[{at}, {c}] = {value}" for c, value in zip(some, values, strict=True)]
        return make.pick([*loads, *writes], [f"{out}[{at}, {c}] = a[{at}, {c}] // 2" for c in some])

    def under(head, lines):
        return [head, *(f"    {line}" for line in lines)]

    test, other, rank = make.pick(*tests), make.pick(*tests), len(outer) + is_folded
    make.write(
        (*outer, count - make.chance(0.1)) if is_folded else outer,
        f"{at}{', c' * is_folded} = lw.index{rank if rank > 1 else ''}()",
        *make.pick(
            under(f"if {test}:", stores()),
            [*under(f"if {test}:", stores()), *under("else:", stores())],
            [f"if {test}: return", *stores()],
            under(f"if {test}:", [*stores(), f"if {other}: return", *stores()]),
            under(f"for k in range(mask[{at}] % 3):", [*stores(), f"if {other}: break"]),
        ),
    )


def flat_records(make):
    """Fields and neighbours that are told apart by arithmetic on one index."""
    length, count, type = make.pick(*WIDTHS), make.pick(2, 3, 4, 5), make.element()
    out, fields = _image_pair(make, (count * (length + 1) - make.risky,), type), range(count)

    def at(c):
        return make.pick(
            f"{count} * x + {c}", f"{c} + x * {count}", f"(x + 1) * {count} - {count - c}"
        )

    lines = [f"v{c} = a[{at(c)}]" for c in fields]
    for c in make.rng.sample(fields, count - make.chance(0.3)):
        lines.append(f"{out}[{at(c)}] = {make.mixed(type, [f'v{c}', f'v{make.pick(*fields)}'])}")
        if make.chance(0.3):
            lines.append(f"v{make.pick(*fields)} = {make.pick('a', out)}[{at(make.pick(*fields))}]")
    test = make.pick("True", "True", "x % 3", "x > u")
    make.write((length,), "x = lw.index()", f"if {test}:", *(f"    {line}" for line in lines))


def permuted(make):
    """A transpose of two or three axes, with shifted, flipped and stretched indices."""
    shape = (*make.pick((), (), (2,), (34,)), make.pick(1, 3, 33), make.pick(1, 9, 33))
    names, type = "kij"[-len(shape) :], make.element()
    extents, spelt = [], []
    for name, n in make.rng.sample([*zip(names, shape, strict=True)], len(shape)):
        forms = (name, f"{name} + 1", f"{n} - 1 - {name}", f"2 * {name}", f"({name} + u) % {n}")
        spelt.append(make.pick(*forms))
        extents.append({forms[1]: n + 1, forms[3]: 2 * n - 1}.get(spelt[-1], n))
    make.array("a", type, (*extents[:-1], extents[-1] - make.risky))
    make.array("out", type, shape)
    read, written = f"a[{', '.join(spelt)}]", f"out[{', '.join(names)}]"
    read, written = make.pick((read, written), (written, read))
    make.write(
        shape,
        f"{', '.join(names)} = lw.index{len(shape)}()",
        f"{written} = {make.mixed(type, [read, written])}",
    )


def transposed(make):
    rows, columns, type = make.pick(1, 31, 33, 65), make.pick(1, 9, 33, 40), make.element()
    outer, lead = make.pick(((), ""), ((), ""), ((2,), "k, "))
    make.array("a", type, (*outer, columns, rows - make.risky))
    make.array("out", type, (*outer, rows, columns))
    read, written = f"a[{lead}j, i]", f"out[{lead}i, j]"
    read, written = make.pick((read, written), (written, read))
    make.write(
        (*outer, rows, columns),
        f"{lead}i, j = lw.index{len(outer) + 2}()",
        f"{written} = {make.mixed(type, [read, written])}",
    )


def tree(make):
    size, type = make.pick(8, 32, 48, 64, 100), make.pick("i32", "u8", "i64", "f32")
    make.program.options["group"] = (size,)
    make.array("a", type, (2 * size,))
    make.array("out", type, (2 * size,))
    start = make.pick(str(size // 2), f"min(u, {size // 2})", str(size // 2 + make.risky))
    # With the barrier first, a thread may read only its own item afterwards.
    wait = "    lw.group.barrier()"
    before, after = make.pick(([wait], []), ([], [wait]))
    make.write(
        (2 * size,),
        f"t, s, reach = lw.group.thread(), lw.group.shared({size}, lw.{type}), {start}",
        "s[t] = a[lw.index()]",
        "lw.group.barrier()",
        "while reach > 0:",
        *before,
        f"    if {make.pick('t < reach', 't < reach', 't == reach - 1', 't + 1 <= reach')}:",
        f"        s[t] = {make.pick('s[t] + s[t + reach]', 'max(s[t], s[t + reach])')}",
        *after,
        f"    reach //= {make.pick(2, 2, 3)}",
        f"if {make.pick('t == 0', f't == {size - 1}', 't == u', 't < u - 2', 't < 17', 'True')}:",
        "    out[lw.index()] = s[t]",
    )


def clamped_sums(make):
    length, type, count = make.pick(*WIDTHS), make.pick("u8", "u8", "u16", "i8"), make.pick(2, 3, 9)
    make.array("a", type, (count, length), "wide")
    make.array("out", "i32", (2, length))
    weights = make.pick((1,), (1,), (1, 2), (3, 101, 197, 257), (1, 1, 1, -1))
    terms = [f"{make.pick(*weights)} * int(a[{k}, x])" for k in range(count)]
    top = make.pick(3, 254, 255, 256, 300, 65534, 65535, 65536)
    shift = make.pick(1, 7, 8)
    uses = (
        f"min(total, {top})",
        f"min(total >> {shift}, {top >> shift})",
        f"total >> {shift} {make.pick('==', '<', '<=', '>')} {top >> shift}",
        f"total {make.pick('==', '!=', '<', '<=', '>', '>=')} {top}",
    )
    make.write(
        (length,),
        "x = lw.index()",
        f"part = {' + '.join(terms[:2])}",
        f"total = {' + '.join(['part', *terms[2:], make.pick('0', '0', '1', '128', 'u', '-1')])}",
        f"out[0, x] = {make.pick(*uses)}",
        f"out[1, x] = {make.pick(*uses, '0', 'part', 'total', f'min(part, {top})')}",
    )


def lookups(make):
    length, key, item = make.pick(*WIDTHS), make.pick(*PIXELS, "i64"), make.element()
    make.array("keys", key, (length,), make.pick("permutation", "permutation", "small"))
    make.array("table", item, (2, length - make.risky + 14))
    make.array("out", item, (length,))
    make.program.options.pop("checks", None)  # a key may be negative
    if make.chance(0.4):
        make.program.inputs["again"] = Alias("keys")
    else:
        make.array("again", key, (length,))
    index = make.pick("k", "k", "int(k)", "lw.cast(k, lw.u8)", "lw.cast(k, lw.i8)", "abs(int(k))")
    read = f"out[x] = table[{make.pick('0', '1', 'u % 2', 'x % 2')}, {index}]"
    between = make.pick([], [], ["again[x] = 1"], ["keys[x] = 0"], ["if k == 2: again[x] = 3"])
    make.write(
        (length,),
        "x = lw.index()",
        "k = keys[x]",
        *between,
        make.pick(read, read, f"if k >= 0: {read}", f"if x < {length - 2}: {read}"),
    )


def wide_division(make):
    length, type = make.pick(*WIDTHS), make.pick("i64", "u64")
    make.array("a", type, (length,), "wide")
    make.array("out", type, (2, length))
    sizes = (1, 2, 3, 10, 2**31, 2**32 + 1, 2**62 + 7, 2**63 - 1, make.rng.getrandbits(62) + 1)
    by = make.pick(*sizes, *[0] * (4 * make.risky))
    far = make.pick(-by, -by, -(2**63)) if type == "i64" else 2**64 - max(by, 1)
    make.program.inputs["by"] = ScalarInput(type, make.pick(by, far))
    top = make.pick("a[x]", "a[x]", "a[x] * by", "a[x] * by - 1")
    make.write((length,), "x = lw.index()", f"out[0, x], out[1, x] = {top} // by, {top} % by")


def searches(make):
    length, size, item = make.pick(*WIDTHS), make.pick(1, 14, 50), make.element()
    make.array("keys", item, (length,))
    make.array("table", item, (size,))
    make.array("out", "i32", (length,))
    halves = ["low < high", make.pick("rounds < u", "rounds < 3", "u != 2", "rounds < x")]
    make.rng.shuffle(halves)
    early = ("if table[middle] == keys[x]: break", "if table[middle] > 5: rounds += 1")
    again = ["if rounds > 1:", "    if low < high - 2: low += 1; continue", "    break"]
    make.write(
        (length,),
        f"x, low, high, rounds = lw.index(), 0, len(table) + {int(make.risky)}, 0",
        f"while {make.pick(' and '.join(halves), ' and '.join(halves), 'low < high')}:",
        "    middle, rounds = (low + high) // 2, rounds + 1",
        *(f"    {line}" for line in make.pick([], [], early[:1], early[1:], again)),
        "    if table[middle] < keys[x]:",
        "        low = middle + 1",
        "    else:",
        "        high = middle",
        "out[x] = 100 * low + rounds",
    )


def sweeps(make):
    """Light enough to be run as several streams, when the launch is large."""
    shape = (*make.pick((), (), (3,), (2, 3)), make.pick(*WIDTHS, 520, 1030))
    at, type = ", ".join("zyx"[-len(shape) :]), make.pick("i32", "u16", "i64", "f32")
    out = _image_pair(make, shape, type)
    make.program.as_if_large = True
    make.write(
        shape,
        f"{at} = lw.index{len(shape) if len(shape) > 1 else ''}()",
        make.pick(
            f"{out}[{at}] += a[{at}]",
            f"{out}[{at}] = a[{at}] * 3",
            f"if x > 0: {out}[{at}] = a[{at}] + 1",
        ),
    )


def own_rows(make):
    rows, length, type = make.pick(*WIDTHS[:5]), make.pick(1, 4, 8, 9, 14, 19), make.element()
    type = make.pick(type, "f32", "i32", "i64")
    out = _image_pair(make, (rows, length), type)
    make.array("b", type, (length,))
    make.array("ends", type, (rows,))
    at = make.pick("k", "k", "k + 1", "k + x % 2")
    start, stop = make.pick("0", "0", "1", "u % 5"), length - (at != "k") + make.risky
    stop = make.pick(f"min(len(b), {stop})", f"min(len(b), {stop})", f"min(u, {stop})")
    steps = (
        [f"total = total + a[x, {at}] * b[k]"],
        [f"total = max(total, a[x, {at}])", "last = k"],
        [f"{out}[x, k] = a[x, {at}] + b[k]"],
        [f"total = total - a[x, {at}]", f"{out}[x, k] = total"],
        [f"{out}[x, {at}] = a[x, k] + total"],
        [f"if a[x, {at}] > total:", "    total, last = a[x, k], k"],
        [f"{out}[x, k] = b[k]", f"total = total + a[x, {at}]"],
        [f"total = total + a[x, {at}]", "if total > 40: break"],
    )
    loop = [f"for k in range({start}, {stop}):", *(f"    {line}" for line in make.pick(*steps))]
    if make.chance(0.25):
        loop = ["if ends[x] > 2:", *(f"    {line}" for line in loop)]
    make.write(
        (rows,),
        "x, total, last = lw.index(), b[0], 0",
        *loop,
        f"ends[x] = total + lw.cast(last, lw.{type})",
    )


def own_records(make):
    """Each thread reads, or writes, the fields of a row that it has looked up."""
    length, count = make.pick(*WIDTHS), make.pick(2, 4, 5, 8, 9)
    type = make.pick("i32", "i64", "f32", "u16")
    out, fields = _image_pair(make, (length, count), type), range(count)
    make.array("keys", "i32", (length,), "permutation")
    read = make.rng.sample(fields, count - make.chance(0.2))
    values = [f"v{c}" for c in read]
    loads = [f"v{c} = a[k, {c}]" for c in read]
    stores = [f"{out}[k, {c}] = {make.pick(*values)}" for c in make.rng.sample(fields, count)]
    if make.chance(0.4):
        loads.insert(make.pick(*range(len(loads))), f"{out}[k, {make.pick(*fields)}] = 3")
    if make.chance(0.3):
        stores.insert(make.pick(*fields), f"{values[0]} = a[k, {make.pick(*fields)}]")
    test = make.pick("True", "True", "k % 3", "x > 0")
    body = (f"    {line}" for line in loads + stores)
    make.write(
        (length,), "x = lw.index()", f"k = keys[x] + {int(make.risky)}", f"if {test}:", *body
    )


def rings(make):
    length, type = make.pick(*WIDTHS), make.pick(*PIXELS)
    make.array("a", type, (length + make.pick(0, 0, 5),))
    make.array("out", "i64", (length,))
    size = make.pick("len(a)", "len(a)", "len(out)", "u" if make.risky else "len(a)")
    near = ("x + 1", "x - 1", "x + w - 1", "x + k", "x - k + 2 * w", "x + u", "2 * x + 1", "x - w")
    make.write(
        (length,),
        f"x, w, k, total = lw.index(), {size}, 0, 0",
        "while True:",
        f"    j, near = ({make.pick(*near)}) % w, min(x + k, w - 1)",
        f"    if not k < {make.pick('2', 'u % 4', 'u % 4')}:",
        f"        {make.pick('pass', 'total += int(a[min(x + k, w - 1)])')}",
        "        break",
        f"    total += int(a[j]) + int(a[near]) + int(a[({make.pick(*near)}) % w])",
        "    k += 1",
        "out[x] = total + 1000 * j + 1000000 * near",
    )


SHAPES = (
    *(window, channels, short_rows, own_rows, conditional_channels) * 2,
    *(own_records, flat_records, permuted, rings),
    *(transposed, tree, clamped_sums, lookups, wide_division, searches, sweeps),
)


def generate_patterns(seed, traits=HOST_TRAITS):
    make = Maker(seed, traits)
    make.pick(*SHAPES)(make)
    return make.program
