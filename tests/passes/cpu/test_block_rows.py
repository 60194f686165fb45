import numpy as np

import lanewise as lw
from tests.passes.support import (
    compiled,
    counted,
    find,
    in_lanes,
    leaves_alone,
    run,
)

PASS = "block_rows"


def row_sums(lanes, terms="%i, %x_stride0, %k, i64(4)"):
    body = f"%at: global = address %x, {terms}\n%v: f32 = load %at\n%next: f32 = add %total, %v"
    loop = counted("i64(0)", "%x_extent1", body, "f32(0)")
    return in_lanes(lanes, f"%i: i64 = index [0]\n{loop}\nstore %x, %sum", "x: f32[2]")


def test_a_loop_along_a_row_takes_16_bytes_a_round_and_then_the_rest():
    blocks, rest = find(run(PASS, row_sums(8)), "loop")
    assert (len(find(blocks, "load")), len(find(rest, "load"))) == (4, 1)


def test_the_additions_keep_their_order():
    blocks, _ = find(run(PASS, row_sums(8)), "loop")
    sums = [op for op in find(blocks, "add") if op.type.is_float]
    assert [op.operands[1] for op in sums] == find(blocks, "load")
    assert [op.operands[0] for op in sums[1:]] == sums[:-1]


def test_two_neighbours_in_a_row_each_get_a_block():
    def differences(a, out):
        i, total = lw.index(), np.float32(0)
        for k in range(a.shape[1] - 1):
            total = total / 2 + (a[i, k + 1] - a[i, k])
        out[i] = total

    a = np.ones((64, 16), np.float32)
    found = compiled(differences, a, a[0])
    assert found.source.count("load <4 x i32>") == 2 * found._compilation.lowered.schedule.lanes


def test_a_loop_down_a_column_and_one_lane_are_left_alone():
    assert leaves_alone(PASS, row_sums(8, "%k, %x_stride0, %i, i64(4)"))
    assert leaves_alone(PASS, row_sums(1))


def test_a_row_in_blocks_runs_no_extra_round_from_the_lowest_integer():
    @lw.kernel(checks=False)
    def total(a, start, stop, half, out):
        i, found = lw.index(), np.float32(0)
        for k in range(start, stop):
            found += a[i, k + half + half]
        out[i] = found

    a, out = np.ones((64, 16), np.float32), np.zeros(64, np.float32)
    for rounds in range(10):
        arguments = a, -(2**63), -(2**63) + rounds, 2**62, out
        total[len(a)](*arguments)
        assert out.tolist() == [rounds] * len(a)
    assert "transposed blocks" in total.compile(*arguments, target="cpu:avx2").explain()
