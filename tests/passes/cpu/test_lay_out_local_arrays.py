import lanewise as lw
from lanewise.abi import cpu_target
from lanewise.backends.cpu import llvm
from lanewise.ir.nodes import address_terms
from tests.passes.support import (
    F1,
    find,
    in_lanes,
    leaves_alone,
    run,
    text,
)

PASS = "lay_out_local_arrays"


def stored(*values):
    stores = "\n".join(f"store %at, {value}" for value in values)
    return in_lanes(8, f"%a: private = local [40]\n%at: private = address %a, %n, i64(4)\n{stores}")


def strides(module, number=0):
    """Of the lane, and of the index."""
    terms = dict(address_terms(find(module, "store")[number].operands[0]))
    return [terms[index].value for index in (find(module, "lane")[0], module.kernel.params[-1])]


def test_an_array_of_one_size_of_element_is_interleaved_across_the_lanes():
    after = run(PASS, stored("f32(1)"))
    assert [op.attr for op in find(after, "scratch")] == [8 * 40] and not find(after, "local")
    assert strides(after) == [4, 8 * 4]


def test_an_array_of_mixed_sizes_gives_each_lane_a_stretch():
    assert strides(run(PASS, stored("f32(1)", "u8(1)"))) == [40, 4]


def test_each_field_of_a_record_is_interleaved():
    body = """
    %a: private = local [90]
    %at: private = address %a, %n, i64(9)
    %field: private = address %at, i64(1), i64(1)
    store %at, u8(1)
    store %field, f64(1)
    """
    after = run(PASS, in_lanes(8, body))
    assert (strides(after, 0), strides(after, 1)) == ([1, 8 * 9], [8, 8 * 9])


def test_strides_known_only_at_run_time_keep_the_lanes_interleaved():
    body = """
    %a: private = local [400]
    %pitch: i64 = mul %x_extent0, i64(4)
    %single: bool = eq %y_extent0, i64(1)
    %step: i64 = select %single, i64(0), i64(4)
    %at: private = address %a, %n, %pitch, %n, %step
    store %at, f32(1)
    """
    after = run(PASS, in_lanes(8, body))
    lane, stride = address_terms(find(after, "store")[0].operands[0])[-1]
    assert (lane.code.name, stride.value) == ("lane", 4)


def test_an_irregular_array_leaves_the_others_interleaved():
    body = """
    %a: private = local [40]
    %b: private = local [40]
    %at: private = address %a, %n, i64(4)
    store %at, f32(1)
    %byte: private = address %b, %n, i64(1)
    store %byte, f32(1)
    """
    after = run(PASS, in_lanes(8, body))
    assert (strides(after, 0), strides(after, 1)) == ([4, 8 * 4], [40, 1])


def test_a_slot_has_copies_only_for_the_lanes_that_the_launch_can_fill():
    body = "%slot: private = slot\n%a: private = reserve %slot, %n\nstore %a, f32(1)"
    after = run(PASS, in_lanes(8, body))
    assert text(after)[:4] == text("""
    %slots: private = heap_slots [1]
    %row: i64 = grid_size [0]
    %copies: i64 = min %row, i64(8)
    %block: private, %capacity: i64 = grow %slots, %n, %copies
    """)
    assert [(op.attr.error, op.attr.optional) for op in find(after, "check")] == [
        ("MemoryError", False)
    ]


def test_an_argument_keeps_its_layout():
    assert leaves_alone(PASS, in_lanes(8, "%at: global = address %x, %n, i64(4)\nstore %at, %n"))


def test_a_small_local_array_with_constant_indices_takes_no_memory():
    def sort3(x, out):
        i = lw.index()
        held = lw.local(3, lw.f32)
        for k in range(3):
            held[k] += x[i] * k
        out[i] = held[0] + held[1] * held[2]

    source = lw.kernel(sort3, checks=False).compile(F1, F1).source
    assert " x i8], align 64" in source
    assert "alloca" not in str(llvm._optimise(source, cpu_target.host(), llvm.USUAL_EFFORT))
