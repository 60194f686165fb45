"""The room of a slot, as the host works it out for some arguments."""

import struct

import pytest

from lanewise.ir import formulas
from tests.passes.support import CUDA, counted, find, kernel, leaves_alone, run, when

PASS = "size_slots"
LOADED = "%data: i64 = load %x\n"
COUNTING = "%at: global = address %x, %k, i64(4)\n%flag: bool = load %at\n"
COUNTING += "%one: i64 = convert %flag\n%next: i64 = add %total, %one"


def sized(body, n):
    """The room for `%size`, whether the heap is needed too, and whether the room is sure."""
    body = f"%s: private = slot\n{body}\n%p: private = reserve %s, %size\nstore %p, i32(1)"
    module = run(PASS, kernel(body, "n: i64, x: f32[1]"), CUDA)
    (slot,), params = find(module, "sized_slot"), module.kernel.params
    room, may_grow = (
        formulas.evaluate(formulas.write(v, {params[0]: 0}.get), struct.pack("q", n))
        for v in slot.operands
    )
    return room, bool(may_grow), bool(slot.attr)


@pytest.mark.parametrize(("n", "room"), [(5, 32), (2**28, 2**30), (2**28 + 1, 0), (-1, 0)])
def test_a_size_from_the_arguments_is_exact_unless_its_check_would_fail(n, room):
    assert sized("%size: i64 = mul %n, i64(4)", n) == (room, False, True)


def test_a_size_from_the_data_needs_the_heap():
    assert sized("%size: i64 = load %x", 5) == (0, True, False)


@pytest.mark.parametrize(("n", "room"), [(100, 800), (2**21, 2**24), (2**21 + 1, 0), (2**62, 0)])
def test_a_count_is_bounded_by_the_rounds_of_its_loop(n, room):
    body = counted("i64(0)", "%n", COUNTING, "i64(0)") + "\n%size: i64 = mul %sum, i64(8)"
    assert sized(body, n) == (room, not room, False)


def test_a_total_that_doubles_has_no_bound():
    body = counted("i64(0)", "%n", "%next: i64 = add %total, %total", "i64(1)")
    assert sized(body + "\n%size: i64 = mul %sum, i64(8)", 3) == (0, True, False)


@pytest.mark.parametrize(("n", "room"), [(4096, 4096), (2**20, 0)])
def test_a_clamp_counts_only_while_it_is_low(n, room):
    assert sized(LOADED + "%size: i64 = min %data, %n", n) == (room, not room, False)


def test_a_slot_has_room_for_the_largest_of_its_arrays():
    body = when("bool(1)", "%q: private = reserve %s, i64(4000)\nstore %q, i32(1)")
    assert sized(body + "\n%size: i64 = add %n, i64(1)", 7) == (4000, False, True)


def test_slots_that_a_pointer_may_name_grow_together():
    body = f"""%s: private = slot\n%t: private = slot\n{LOADED}
        %p: private = reserve %s, %n\n%q: private = reserve %t, %data
        %first: bool = lt %data, %n\n%r: private = select %first, %p, %q\nstore %r, i32(1)"""
    assert [slot.operands[1].value for slot in find(run(PASS, body, CUDA), "sized_slot")] == [1, 1]


def test_a_kernel_without_slots_is_left_alone():
    assert leaves_alone(PASS, "%p: private = local [8]\nstore %p, i32(1)", CUDA)
