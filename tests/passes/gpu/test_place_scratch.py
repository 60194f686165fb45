import struct

from lanewise.abi.scratch import Scratch
from lanewise.ir import formulas, types
from lanewise.ir.nodes import address_terms, i64, made_by
from lanewise.ir.ops import MUL
from tests.passes.support import CUDA, find, kernel, leaves_alone, run

PASS = "place_scratch"
STORE = "%at: private = address %p, %n, i64(4)\nstore %at, i32(1)"


def placed(slot, rest=STORE):
    body = f"%s: private = sized_slot {slot}\n%p: private = reserve %s, %n\n{rest}"
    return run(PASS, kernel(body, "n: i64"), CUDA)


def stride(module):
    return address_terms(find(module, "store")[-1].operands[0])[-1][1]


def test_an_exact_slot_is_interleaved_and_needs_no_heap():
    module = placed("[1] %n, bool(0)")
    words = module.kernel.params[1:]
    assert len(words) == Scratch.SIZE and not find(module, "atomic") + find(module, "check")
    assert words[Scratch.WIDTH] in made_by(stride(module), MUL).operands
    assert [formulas.evaluate(f, struct.pack("q", 48)) for f in module.launch.scratch] == [48, 0]


def test_a_slot_that_is_accessed_in_two_sizes_is_not_interleaved():
    assert stride(placed("[1] %n, bool(0)", f"store %p, u8(1)\n{STORE}")) is i64(4)


def test_a_slot_that_may_grow_takes_from_the_heap_under_a_check_that_is_never_dropped():
    module = placed("[0] i64(0), bool(1)")
    assert len(find(module, "atomic")) == 1 and stride(module) is i64(4)
    assert {(op.attr.error, op.attr.optional) for op in find(module, "check")} == {
        ("MemoryError", False)
    }
    assert [formulas.evaluate(f, b"") for f in module.launch.scratch] == [0, 1]


def test_a_null_pointer_that_merges_with_a_slots_becomes_global():
    rest = "%c: bool = lt %n, i64(9)\n%q: private = select %c, %p, private(0)\nstore %q, i32(1)"
    (choice,) = find(placed("[1] %n, bool(0)", rest), "select")
    assert choice.type is choice.operands[2].type is types.GLOBAL


def test_local_arrays_stay_private():
    assert leaves_alone(PASS, f"%p: private = local [64]\n{STORE}", CUDA)
