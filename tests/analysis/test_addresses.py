"""What the address analysis says of strides, distances and overlaps."""

import pytest

from lanewise.analysis.access.addresses import Addresses
from lanewise.ir.loops import counter_of
from tests.passes.support import counted, find, kernel

INDICES = "%i: i64 = index [0]\n%j: i64 = index [1]\n"


def analysed(body, **options):
    """The analysis, and then each store."""
    module = kernel(INDICES + body, "x: f32[2], y: f32[1], n: i64", rank=2)
    return Addresses(module.kernel.body, **options), *find(module, "store")


def store(name, *terms, base="%x", value="f32(0)"):
    return f"\n%{name}: global = address {base}, {', '.join(terms)}\nstore %{name}, {value}\n"


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("%m: i64 = add %j, i64(3)", 12),
        ("%t: i64 = add %j, %n\n%u: i64 = add %t, i64(-2)\n%m: i64 = sub %u, %n", -8),
        ("%t: i64 = shl %j, i64(1)\n%u: i64 = not %j\n%m: i64 = add %t, %u", -4),
        (f"%m: i64 = add %j, i64({2**62 + 1})", 4),  # addresses wrap
        ("%m: i64 = add %j, %n", None),
        ("%m: i64 = mul %j, %j", None),
        ("%t: i32 = convert %j\n%u: i32 = add %t, i32(1)\n%m: i64 = convert %u", None),
    ],
)
def test_a_distance_is_known_only_if_it_always_holds(index, expected):
    addresses, a, b = analysed(store("a", "%j", "i64(4)") + index + store("b", "%m", "i64(4)"))
    assert addresses.distance(a, b) == expected
    assert addresses.may_overlap(a, b) is (expected is None)


@pytest.mark.parametrize("gap", range(-9, 6))
def test_an_overlap_takes_both_sizes_into_account(gap):
    wide = store("b", "%j", "i64(4)", f"i64({gap})", "i64(1)", value="f64(0)")
    addresses, a, b = analysed(store("a", "%j", "i64(4)") + wide)
    expected = not set(range(4)).isdisjoint(range(gap, gap + 8))
    assert addresses.may_overlap(a, b) is addresses.may_overlap(b, a) is expected


@pytest.mark.parametrize("disjoint", [False, True])
def test_two_arguments_may_overlap_unless_they_are_known_not_to(disjoint):
    body = store("a", "%j", "i64(4)") + store("b", "%i", "i64(4)", base="%y")
    addresses, a, b = analysed(body, disjoint=disjoint)
    assert addresses.distance(a, b) is None
    assert addresses.may_write(a, b) is not disjoint


def test_two_loads_of_one_index_are_not_taken_to_be_equal():
    first = "%p: i64 = load %y" + store("a", "%p", "i64(4)")
    second = "%q: i64 = load %y\n%r: i64 = add %q, i64(1)" + store("b", "%r", "i64(4)")
    addresses, a, b = analysed(first + second)
    assert addresses.may_overlap(a, b)


def test_strides_see_through_shifts_flips_and_clamps():
    indices = "%flipped: i64 = sub %n, %i\n%next: i64 = add %j, i64(1)\n%m: i64 = min %next, %n"
    addresses, a = analysed(indices + store("a", "%m", "%x_stride0", "%flipped", "i64(4)"))
    offset, row = addresses.of(a).offset, addresses.form(a.operands[0].operands[2])
    assert addresses.stride(offset, 0).constant == -4
    assert addresses.stride(offset, 1) is None
    assert addresses.strides(offset, 1) == [row]


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("%t: i64 = mul %i, %n\n%m: i64 = add %t, %k", 4),
        ("%t: i64 = floordiv %j, %n\n%m: i64 = sub %t, %k", -4),
        ("%m: i64 = add %j, %n", 0),
        ("%t: i64 = load %y\n%m: i64 = add %t, %k", None),
        ("%m: i64 = shr %k, i64(1)", None),
    ],
)
def test_a_step_needs_all_else_to_be_invariant(index, expected):
    module = kernel(
        INDICES + counted("i64(0)", "%n", index + store("a", "%m", "i64(4)")),
        "x: f32[2], y: f32[1], n: i64",
        rank=2,
    )
    addresses, (loop,), (a,) = (
        Addresses(module.kernel.body),
        find(module, "loop"),
        find(module, "store"),
    )
    step = addresses.step(addresses.of(a).offset, counter_of(loop).induction, loop)
    assert (step and step.constant) == expected


def test_long_arithmetic_neither_recurses_deeply_nor_multiplies_out():
    sums = "".join(f"%s{k + 1}: i64 = add %s{k}, %j\n" for k in range(3000))
    squares = "".join(f"%p{k + 1}: i64 = mul %p{k}, %p{k}\n" for k in range(60))
    start = "%s0: i64 = add %j, %n\n%p0: i64 = add %n, %x_extent0\n"
    body = store("a", "%s3000", "%p60") + store("b", "%s3000", "%p60", "i64(4)", "i64(1)")
    addresses, a, b = analysed(start + sums + squares + body)
    assert addresses.distance(a, b) == 4
