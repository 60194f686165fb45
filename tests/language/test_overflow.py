"""An `int` has Python's value or is an OverflowError, and conversions raise where Python's do.

Each table is one kernel, which picks a row at run time. Plain Python gives every expected outcome.
"""

import functools
import itertools
import math
import operator
import re
import warnings

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import HEADER, THREADS, Snippet, load

pytestmark = pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
everywhere = pytest.mark.devices("cpu", *devices.GPUS)

LOW, HIGH = -(2**63), 2**63 - 1
SIZES = (0, 1, 2, 3, 21, 62, 63, 64, 2**31, 3037000499, 3037000500, 2**32, 2**62, HIGH - 1, HIGH)
EDGES = sorted({LOW, *SIZES, *(-size for size in SIZES)})
PAIRS = [*itertools.product(EDGES, EDGES)]

DEFINITIONS = """
M32, M64 = 2**32 - 1, 2**64 - 1

class Pair(typing.NamedTuple):
    x: int
    y: int

@lw.struct
class Box:
    n: int

def times(pair):
    return pair.x * pair.y

def repeated(step, start, rounds):
    for _ in range(rounds):
        start = step(start)
    return start

def count_up(a, b):
    for row in range(b & 3):
        for k in range(b & 7):
            a += k & 1
    return a

def count_until(a, b):
    for k in range(b & 7):
        a -= 2
        if k == 4:
            break
    return a

def fnv(a, b):
    h = 0xCBF29CE484222325
    for k in range(8 + (b & 1)):
        h = ((h ^ (a >> 8 * k & 255)) * 0x100000001B3) & M64
    return h

def splitmix(a):
    z = (a + 0x9E3779B97F4A7C15) & M64
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) % 2**64
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & M64
    return z ^ (z >> 31)

def xorshift(x, rounds):
    for _ in range(rounds):
        x ^= (x << 13) & M64
        x ^= x >> 7
        x ^= (x << 17) & M64
    return x

def lcg(state, rounds):
    for _ in range(rounds):
        state = (state * 6364136223846793005 + 1442695040888963407) & M64
    return state

def pcg(state, rounds):
    total = 0
    for _ in range(rounds):
        old, state = state, lcg(state, 1)
        word, turn = (((old >> 18) ^ old) >> 27) & M32, (old >> 59) & 31
        total += (word >> turn | word << (-turn & 31)) & M32
    return total

def whole_if_small(a, b):
    low = a * b & 255
    return a * b if -9 < a < 9 and -9 < b < 9 else low
"""


class Table:
    """A kernel that stores one of some expressions of `a` and `b`."""

    def __init__(self, rows, read="{}"):
        self.rows = rows
        functions = "".join(f"\ndef f{k}(a, b):\n    return {row}\n" for k, row in enumerate(rows))
        branches = "".join(
            f"    if row == {k}:\n        out[i] = f{k}(a, b)\n" for k in range(len(rows))
        )
        self.module = load(
            f"{HEADER}{DEFINITIONS}{functions}\ndef kernel(row, x, y, out):\n    i = lw.index()\n"
            f"    a, b = {read.format('x[i]')}, {read.format('y[i]')}\n{branches}"
        )
        self.read = eval(f"lambda v: {read.format('v')}")

    def expected(self, row, pair, dtype):
        """The value that NumPy stores, or the class of the exception."""
        out = np.zeros(1, dtype)
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                out[0] = getattr(self.module, f"f{row}")(*map(self.read, pair))
        except (ArithmeticError, ValueError) as error:
            return type(error)
        return out[0]

    def check(self, device, pairs, source, result=np.int64, failures=4, **options):
        """Run the good pairs of each row together, and some bad ones alone among good ones."""
        kernel = lw.kernel(device=device, **options)(self.module.kernel)

        def launch(row, chosen):
            out = np.zeros(len(chosen), result)
            kernel[len(chosen)](row, *(np.array(c, source) for c in zip(*chosen, strict=True)), out)
            return out

        pairs = [tuple(map(source, pair)) for pair in pairs]
        for row, text in enumerate(self.rows):
            outcomes = [(pair, self.expected(row, pair, result)) for pair in pairs]
            good = [item for item in outcomes if not isinstance(item[1], type)]
            bad = [item for item in outcomes if isinstance(item[1], type)]
            found = launch(row, [pair for pair, _ in good])
            wrong = [(*item, got) for item, got in zip(good, found, strict=True) if got != item[1]]
            assert not wrong, text
            for pair, error in bad[:: max(1, len(bad) // failures)] if failures else ():
                with pytest.raises(error):
                    launch(row, [good[0][0]] * 21 + [pair] + [good[0][0]] * 11)
                    pytest.fail(f"{text} of {pair} raised nothing")


@functools.cache
def table(rows, read="{}"):
    return Table(rows, read)


def thoroughness(device):
    return 40 if device == "cpu" else 2


# Each overflows only where its result does.
GROWING = (
    *("a + b", "a - b", "a * b", "a // b", "-a", "abs(a)", "a + 1", "a - 2", "5 - a", "a * -3"),
    *("a * -1", "a // -1", "a << 1", "a << 63", "a << 70", "a << (b & 127)", "3 << (b & 127)"),
    *("a + (b & HIGH)", "a - (b & HIGH)", "(b | LOW) + a", "a * (b & 1023)", "a * (b >> 20)"),
    *("a ** 2", "a ** 3", "a ** 63", "a ** (b & 127)", "pow(-2, b & 127)", "divmod(a, b)[0]"),
    *("sum((a, b))", "math.prod((a, b))", "operator.mul(a, b)", "times(Pair(a, b))"),
    *("Box(a + b).n", "a * b if b & 1 else 0", "count_up(a, b)", "count_until(a, b)"),
    *("repeated(lambda n: n + n, a, b & 7)", "repeated(lambda n: n + (b >> 1), a, b & 3)"),
    *("max(k for k, _ in enumerate((0, 0, 0), a))", "len(range(a, b))", "round(a, -2)"),
    *("math.gcd(a, b)", "math.lcm(a, b)", "math.isqrt(a)", "math.factorial(a % 30)"),
    *("math.perm(a, b & 3)", "math.comb(a, b & 3)", "math.comb(a % 80, b % 40)"),
    *("pow(a, 5, b)", "a.bit_length() + b.bit_count()"),
)
# None can fail, but by a division by zero.
MASKED = (
    *("a * b & M32", "(a * b + a) % 2**40", "(a * b >> 32) & M32", "(a * b // 256) & 255"),
    *("(-a ^ ~(a - b) | a << 9) & HIGH", "(a << (b & 127)) & M32", "a ** (b & 127) & M32"),
    *("a * b & (b & HIGH)", "(a * b if a < b else a + b) & max(b, 0)", "times(Pair(a, b)) & M32"),
    *(
        "repeated(lambda h: h * 31 + b, a, 20) & M32",
        "repeated(lambda h: h * b, a, 9) & (a >> 1 & b | 1) % 99",
    ),
    *("math.factorial(a % 200) & HIGH", "lw.cast(a * b, lw.i64)", "lw.cast(a * b, lw.u8)"),
    *("lw.popcount(a * b)", "lw.rotl(a * b, 7)", "lw.random.bits(a * b)", "whole_if_small(a, b)"),
    *("np.multiply(a, b)", "np.abs(a)", "fnv(a, b) % b", "fnv(a, b) >> 1", "fnv(a, b) // 10"),
    *("splitmix(a) < b", "b <= splitmix(a)", "splitmix(a) > splitmix(b)", "(a & M64) == b"),
    *(
        "splitmix(a) < 2**63",
        "min(splitmix(a), 99)",
        "math.isqrt(a & M64)",
        "fnv(a, b) % (2**64 - 59) >> 2",
    ),
)
# Those that differ once they are lowered, which is all that a GPU's slow compiler needs to see.
EACH_FORM = ("a + b", "a - (b & HIGH)", "a * b", "a * -3", "a << (b & 127)", "a // b")
EACH_MASK = ("a * b & (b & HIGH)", "splitmix(a) % b", "splitmix(a) < b")


def spelt(rows):
    return tuple(row.replace("HIGH", f"{HIGH}").replace("LOW", f"({LOW})") for row in rows)


@everywhere
def test_an_int_that_outgrows_64_bits_raises(compiled_device):
    rows = spelt(GROWING if compiled_device == "cpu" else EACH_FORM)
    table(rows, "int({})").check(
        compiled_device, PAIRS, np.int64, failures=thoroughness(compiled_device)
    )


@everywhere
def test_the_low_bits_of_any_int_are_exact(compiled_device):
    rows = spelt(MASKED if compiled_device == "cpu" else EACH_MASK)
    table(rows, "int({})").check(compiled_device, PAIRS, np.int64)


def test_the_low_bits_are_the_same_without_checks():
    table(spelt(EACH_MASK), "int({})").check("cpu", PAIRS, np.int64, failures=0, checks=False)


def test_a_negative_mask_keeps_the_high_bits_and_so_the_check():
    rows = ("a * 3 & b", "a * 3 & -8", "repeated(lambda h: h * 3, a, 2) & b", "lw.i64(a * 3) & 1")
    rows += ("(a * 3 if a & 1 else a + a) & b", "(a * 3 | 1) & (b - 1)")
    pairs = [*itertools.product((7, -7, 2**62 + 1, HIGH - 1), (255, 2**62, -8, -(2**61)))]
    table(rows, "int({})").check("cpu", pairs, np.int64, failures=99)


@everywhere
def test_an_int_made_from_a_u64_keeps_its_value(compiled_device):
    rows = ("a", "a % 10", "a >> 1", "a // 10", "a ^ b", "max(a, b)", "a < b", "(a + b) & M64")
    rows += ("a % b", "a * b % 2**64", "splitmix(a)", "fnv(a & M32, b & 1)", "operator.index(a)")
    rows += ("a // b", "(a ^ b).bit_count()", "abs(a)", "np.clip(lw.u64(a), 1, b | 1)")
    rows += ("np.clip(lw.u64(a), -1, 2**63 + 1)",)
    rows = rows if compiled_device == "cpu" else rows[:3]
    edges = (0, 1, 10, HIGH, 2**63, 2**63 + 5, 2**64 - 1)
    pairs = [*itertools.product(edges, edges)]
    table(rows, "int({})").check(compiled_device, pairs, np.uint64, np.uint64)


# `abs(a >> 1)` is a seed that the compiler must take to be signed.
SEEDED = (
    *("xorshift(abs(a >> 1), b & 3) >> 11", "lcg(a, b & 3) % 1000", "lcg(a, b & 3)"),
    *("xorshift(abs(a >> 1), b & 3)", "splitmix(a) ^ b", "pcg(a, b & 3)", "lcg(a, b & 3) // 7"),
    *("lcg(a, b & 1) < lcg(b, a & 1)", "lcg(a, b & 1) >> (b & 63)", "lcg(a, b & 3) % b"),
    *("lcg(a, b & 3) / 2**64 < 0.25", "((a & M64) | b) >> 2", "lcg(a, b & 1) + (a & 2)"),
    *("(splitmix(a) if b & 1 else -1) == -1", "xorshift(abs(a >> 1), 2) & (b & 999)"),
    *("min(splitmix(a), b)", "max(b, splitmix(a)) >> 1", "min(lcg(a, b & 1), lcg(b, a & 1))"),
    *("max(lcg(a, b & 1), b) % 1000", "splitmix(a) // max(b, 2)"),
    "repeated(lambda top: max(top, lcg(top, b & 1), b), a, b & 7) % 1000",
    "repeated(lambda x: lcg(x, b & 1) ^ x >> (b & 15), abs(a >> 1), b & 7) >> 2",
)


@everywhere
def test_a_masked_generator_may_start_from_any_int(compiled_device):
    rows = table(SEEDED if compiled_device == "cpu" else SEEDED[:2], "int({})")
    rows.check(compiled_device, PAIRS, np.int64, failures=thoroughness(compiled_device))


def test_a_masked_generator_fills_a_u64():
    table(SEEDED[2:5], "int({})").check("cpu", PAIRS, np.int64, np.uint64, failures=40)


@pytest.mark.parametrize(
    "use",
    ["out[i] = int(x[i])", "out[i] = int(x[i]) - 9 > 0", "for _ in range(x[i]): return"],
)
def test_other_uses_of_a_large_u64_raise(use):
    x, out = np.full(THREADS, 2**63 + 5, np.uint64), np.zeros(THREADS, np.int64)
    with pytest.raises(OverflowError, match=str(2**63 + 5)):
        Snippet(use, {"x": x, "out": out}).launch("cpu")


def test_a_large_u64_is_printed_and_converted_as_itself(capsys):
    x, out = np.array([2**64 - 1], np.uint64), np.zeros(1)
    Snippet("print(int(x[i]))\nout[i] = int(x[i]) / 2**64", {"x": x, "out": out}).launch("cpu", 1)
    assert (capsys.readouterr().out, out[0]) == (f"{2**64 - 1}\n", 1.0)


def test_the_error_names_the_operation_and_its_line():
    x = np.full(THREADS, 2**40)
    snippet = Snippet("n = int(x[i]) * 2**30  # here\nx[i] = n // 2**30", {"x": x})
    with pytest.raises(OverflowError, match=rf"{2**40} \* {2**30} does not fit") as caught:
        snippet.launch("cpu")
    assert snippet.is_named_in(str(caught.value))


@pytest.mark.parametrize("offset", [HIGH, LOW])
def test_an_index_that_overflows_is_out_of_bounds(offset):
    snippet = Snippet(
        "x[(n - 1 if n < 0 else 0) + n + i] = 1", {"x": np.zeros(THREADS), "n": offset}
    )
    with pytest.raises((IndexError, OverflowError)):
        snippet.launch("cpu")


@everywhere
def test_a_sum_over_a_group_raises_when_it_overflows(compiled_device):
    def total(x, out):
        i = lw.index()
        out[i] = lw.group.reduce(int(x[i]), operator.add)

    kernel, out = lw.kernel(total, group=64, device=compiled_device), np.zeros(64, np.int64)
    kernel[64](np.full(64, 2**57 - 1), out)
    assert set(out.tolist()) == {64 * (2**57 - 1)}
    with pytest.raises(OverflowError):
        kernel[64](np.full(64, 2**57), out)


def float_edges(dtype):
    limits = [sign * 2.0**bits for bits in (7, 8, 15, 31, 32, 63) for sign in (1, -1)]
    values = [limit + step for limit in limits for step in (-1, -0.5, 0, 0.5)]
    with np.errstate(over="ignore"):
        near = np.array(
            [*values, 0, 0.5, -0.5, -1, 2.5, 1e30, math.inf, -math.inf, math.nan], dtype
        )
        near = np.concatenate(
            [near, *(np.nextafter(near, dtype(end)) for end in (-np.inf, np.inf))]
        )
    return [(value, value) for value in np.unique(near)]


ROUNDINGS = ("int(a)", "round(a)", "math.floor(a)", "math.ceil(a)", "math.trunc(float(a))")
ROUNDINGS += ("lw.i8(float(a))", "lw.u8(float(a))", "lw.i32(float(a))", "int(a) if a < 9 else 0")


@everywhere
def test_a_float_that_is_no_int_raises(compiled_device):
    table(ROUNDINGS if compiled_device == "cpu" else ROUNDINGS[::4]).check(
        compiled_device, float_edges(np.float32), np.float32, failures=thoroughness(compiled_device)
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_a_float_of_another_width_that_is_no_int_raises(dtype):
    table(ROUNDINGS).check("cpu", float_edges(dtype), dtype, failures=999)


INTEGERS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64)


def integer_edges(dtype):
    limits = [np.iinfo(other) for other in INTEGERS]
    near = {end + step for one in limits for end in (one.min, one.max) for step in (-1, 0, 1)}
    return sorted(n for n in near if np.iinfo(dtype).min <= n <= np.iinfo(dtype).max)


def store_each(source, target, x, outs):
    for k, values in enumerate(x):
        for j, out in enumerate(outs):
            if source == k and target == j:
                out[0] = values[0]


def numpy_stores(value, dtype):
    """What NumPy stores or raises, except that a float saturates in an unsigned array."""
    out, limits = np.zeros(1, dtype), np.iinfo(dtype)
    if isinstance(value, np.floating) and limits.min == 0:
        return 0 if math.isnan(value) else int(min(max(float(value), 0), limits.max))
    try:
        out[0] = value
    except (OverflowError, ValueError) as error:
        return type(error)
    return int(out[0])


@pytest.mark.devices("cpu", "python", *devices.GPUS)
def test_a_store_raises_where_numpy_does(device):
    is_host, is_cpu = device in devices.HOSTS, device == "cpu"
    sources = (*INTEGERS, np.float32, np.float64) if is_cpu else (np.int64, np.uint64, np.float32)
    targets = INTEGERS if is_cpu else (np.int8, np.int64, np.uint8)
    x, outs = (tuple(np.zeros(1, dtype) for dtype in group) for group in (sources, targets))
    kernel = lw.kernel(store_each, device=device)
    for (k, source), (j, target) in itertools.product(enumerate(sources), enumerate(targets)):
        edges = integer_edges(source) if source in INTEGERS else [v for v, _ in float_edges(source)]
        for x[k][0] in edges if is_host else edges[::-7]:
            try:
                kernel[1](k, j, x, outs)
                outcome = int(outs[j][0])
            except (OverflowError, ValueError) as error:
                outcome = type(error)
            assert outcome == numpy_stores(x[k][0], target), (x[k][0], target)


@pytest.mark.parametrize("value", [np.int64(2**31), np.float64(3e9), np.float64("nan")])
@pytest.mark.parametrize("use", ["out[0] += x[0]", "lw.atomic.max(out, 0, x[0])"])
def test_updates_and_atomics_convert_as_stores_do(use, value, device):
    snippet = Snippet(use, {"x": np.array([value]), "out": np.zeros(1, np.int32)})
    with pytest.raises(numpy_stores(value, np.int32)):
        snippet.launch(device, 1)


def test_a_cast_saturates_and_a_python_float_saturates_in_an_unsigned_array(device):
    x, out, pixels = np.array([math.nan, 1e30, -1e30], "f4"), np.ones(3, "i4"), np.ones(3, "u1")
    body = "out[i], pixels[i] = lw.cast(x[i], lw.i32), float(x[i])"
    Snippet(body, {"x": x, "out": out, "pixels": pixels}).launch(device, 3)
    assert (out.tolist(), pixels.tolist()) == ([0, 2**31 - 1, -(2**31)], [0, 255, 0])


TYPED = (
    *("np.gcd(a, b)", "np.lcm(a, b)", "np.sign(a)", "np.abs(a)", "np.square(a)", "-a"),
    *("a ** (b & 127)", "a // (b | 1)", "a % (b | 1)", "np.fmod(a, b | 1)", "a << b", "a >> b"),
    *("np.bitwise_count(a)", "a.bit_count()", "np.reciprocal(a | 1)", "np.clip(a, 1, 100)"),
    *("math.isqrt(a)", "math.gcd(a >> 1, b >> 1)", "np.maximum(a, b)", "lw.mulhi(a, b)"),
    *("lw.clz(a) + 100 * lw.ctz(b)", "lw.rotr(a, b)", "lw.bit_reverse(a)", "np.clip(a, 0, HIGH)"),
)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_functions_hold_at_the_extremes_of_each_type(dtype):
    edges = [*integer_edges(dtype), 6, 63, 64, 100]
    result = np.uint64 if dtype is np.uint64 else np.int64
    table(spelt(TYPED)).check("cpu", [*itertools.product(edges, edges)], dtype, result)


UNCHECKED = {
    "index arithmetic": "out[i] = x[(i * n + 3) % len(x)] + x[2 * i - n + len(x) // 2]",
    "a flat index": "out[i] = x[(i // n * n + 1) * 2 + i]",
    "a counter in nested loops": """
        count = 0
        while x[count & 7] < n:
            while x[i] < count & 3:
                count += 2
            count += 1
        out[i] = count""",
    "a sum of bytes over rows": """
        total = 0
        for row in range(n):
            for k in range(len(x)):
                total += int(x[k])
        out[i] = total""",
    "a hash": """
        h = 0
        for k in range(n):
            h = h * 31 + int(x[k])
        out[i] = h & 0xFFFFFFFF""",
    "a square under a guard": "v = int(out[i])\nout[i] = v * v if 0 <= v < 1000 else 0",
    "a sum over a group": "out[i] = lw.group.reduce(int(x[i]), operator.add)",
}


def optimised(body, **options):
    arguments = {"x": np.zeros(THREADS, np.uint8), "n": 3, "out": np.zeros(THREADS, np.int64)}
    kernel = lw.kernel(Snippet(body, arguments).function, **options)
    return kernel.compile(*arguments.values()).ir("optimised")


@pytest.mark.parametrize("name", UNCHECKED)
def test_what_cannot_overflow_has_no_check(name):
    assert "OverflowError" not in optimised(UNCHECKED[name], group=32)


def test_a_total_that_moves_slowly_is_checked_after_its_loop():
    text = optimised("t = int(out[i])\nfor k in range(n):\n    t += int(x[k])\nout[i] = t")
    assert re.findall("continue|OverflowError", text) == ["continue", "OverflowError"]
