import lanewise as lw
from lanewise.abi import cpu_target
from lanewise.backends.cpu import llvm
from tests.passes.support import (
    F1,
    find,
    in_lanes,
    leaves_alone,
    run,
)

PASS = "lay_out_local_arrays"


def stored(*values):
    stores = "\n".join(f"store %at, {value}" for value in values)
    return in_lanes(8, f"%a: private = local [40]\n%at: private = address %a, %n, i64(4)\n{stores}")


def strides(module):
    """Of the lane, and of the index."""
    return [stride.value for stride in find(module, "store")[0].operands[0].operands[2::2]]


def test_an_array_of_one_size_of_element_is_interleaved_across_the_lanes():
    after = run(PASS, stored("f32(1)"))
    assert [op.attr for op in find(after, "scratch")] == [8 * 40] and not find(after, "local")
    assert strides(after) == [4, 8 * 4]


def test_an_array_of_mixed_sizes_gives_each_lane_a_stretch():
    assert strides(run(PASS, stored("f32(1)", "u8(1)"))) == [40, 4]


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
    assert "alloca" not in str(llvm._optimise(source, cpu_target.host(), 2))
