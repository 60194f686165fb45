"""Counted loops: how they are built, read and verified."""

import itertools

import pytest

from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.compiler import facade
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Function, Module, i64
from lanewise.ir.verifier import InvalidIR, verify
from tests.passes.support import F1, compiled, counted, find, kernel, run, text

EXTREMES = [-(2**63), -(2**62), -7, -1, 0, 1, 3, 2**62, 2**63 - 1]
HEAD = "%k: i64, %more: bool = range i64(0), %n, i64(1)"
GUARD = "if ^1 %more {\nexit ^1\n} else {\nexit ^0\n}"


def built(start, stop, step):
    builder = Builder()
    builder.count(i64(start), i64(stop), lambda _: None, step=i64(step))
    builder.jump(ops.RETURN)
    return Module(Function("f", [], builder.region))


def test_a_trip_count_is_the_length_of_pythons_range():
    for start, stop, step in itertools.product(EXTREMES, EXTREMES, filter(None, EXTREMES)):
        verify(module := built(start, stop, step))
        items = range(start, stop, step)
        expected = items.index(items[-1]) + 1 if items else 0  # `len` stops at 2**63
        assert counter_of(module.kernel.body[0]).trip_count == expected


def test_the_counters_range_holds_every_item():
    for start, stop, step in itertools.product(EXTREMES, EXTREMES, filter(None, EXTREMES)):
        module, items = built(start, stop, step), range(start, stop, step)
        counter, ranges = counter_of(module.kernel.body[0]), Ranges(module)
        low, high = ranges.of(counter.induction)
        reachable = items[: 2**40]  # no thread runs for ever
        assert not items or low <= min(start, reachable[-1]) <= max(start, reachable[-1]) <= high
        assert (ranges.of(counter.more) == (0, 0)) == (not items)
        if items and not types.I64.holds(*[reachable[-1] + step] * 2):
            assert counter.head not in ranges.exact


@pytest.mark.parametrize(
    ("start", "stop", "step", "strides"),
    [
        ("i64(0)", "%n", "%n", (0, 0)),
        ("i64(0)", "%i", "i64(1)", (0, None)),
        ("%i", "%n", "%n", (1, None)),
        ("i64(0)", "%n", "%i", (None, None)),
    ],
)
def test_a_counter_varies_as_its_start_does_if_its_step_is_uniform(start, stop, step, strides):
    body = kernel("%i: i64 = index [0]\n" + counted(start, stop, "", step=step)).kernel.body
    counter, uniformity = counter_of(body[1]), Uniformity(body, vector_seed(1, 8))
    assert (uniformity.stride(counter.induction), uniformity.stride(counter.more)) == strides


def test_the_frontend_counts_over_ranges_and_arrays():
    def loops(x: F1, y: F1, n: int):
        for k in range(n, 2, -3):
            x[0] += k
        for item in y:
            x[0] += item

    module = facade.read_portable(compiled(loops).ir("portable")).module
    down, along = map(counter_of, find(module, "loop"))
    assert (down.start, down.stop, down.step) == (*module.scalars().values(), i64(2), i64(-3))
    (_, y) = module.arrays().values()
    assert (along.start, along.stop, along.step) == (i64(0), *y.extents, i64(1))


def test_a_loop_that_is_empty_or_never_goes_round_is_no_loop():
    assert not find(run("fold_ranges", counted("%x_extent0", "i64(0)", "fence")), "loop")
    once = f"loop ^0 {{\n{HEAD}\n{GUARD}\nstore %x, %k\nexit ^0\n}}"
    assert text(run("simplify", once))[0] == "%0: bool = lt i64(0), %n"
    assert "store %x, i64(0)" in text(run("simplify", once))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (f"fence\n{HEAD}\n{GUARD}", "is not the first operation of a loop"),
        (f"block ^2 {{\n{HEAD}\n{GUARD}\nexit ^2\n}}", "is not the first operation of a loop"),
        (f"{HEAD.replace('%n', '%carried')}\n{GUARD}", "an operand that the loop changes"),
        (HEAD, "is not followed by its guard"),
        (f"{HEAD}\n{GUARD.replace('%more', 'bool(1)')}", "is not followed by its guard"),
        (f"{HEAD}\n{GUARD.replace('exit ^0', 'exit ^1')}", "has a guard that does not"),
        (f"{HEAD}\n{GUARD.replace('exit ^0', 'continue ^0 %n')}", "has a guard that does not"),
        (f"{HEAD}\n{GUARD.replace('exit ^1', 'exit ^0')}", "has a guard that does not"),
        (f"{HEAD}\n{GUARD.replace('exit ^1', 'unreachable')}", "has a guard that does not"),
        (f"{HEAD}\nif ^1 %more {{\nexit ^1\n}}", "has a guard that does not"),
        (f"{HEAD.replace('%k: i64', '%k: i32')}\n{GUARD}", "give one of them and a bool"),
        (f"{HEAD.replace('%k: i64, ', '')}\n{GUARD}", "give one of them and a bool"),
        (f"{HEAD.replace('i64(1)', 'i32(1)')}\n{GUARD}", "cannot have the types"),
    ],
)
def test_a_malformed_counted_loop_is_refused(body, complaint):
    with pytest.raises(InvalidIR, match=complaint):
        kernel(f"loop ^0 %n as (%carried: i64) {{\n{body}\ncontinue ^0 %n\n}}")


def test_a_step_of_zero_is_not_finished():
    module = built(0, 5, 0)
    with pytest.raises(InvalidIR, match="has a step of 0"):
        facade.read_portable(module)
