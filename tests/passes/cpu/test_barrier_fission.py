import lanewise as lw
from lanewise.ir import types
from lanewise.ir.nodes import walk
from tests.compiler.support import stage
from tests.passes.support import (
    F1,
    F2,
    find,
    in_lanes,
    leaves_alone,
    outermost,
    run,
)

PASS = "barrier_fission"


def in_group(body):
    return in_lanes(8, body, group=[64], schedule={"tiling": [1, 64, 8]})


def around_a_barrier(made):
    return in_group(f"""
    %t: i64 = thread [0]
    %at: global = address %x, %t, i64(8)
    %kept: i64 = {made}
    store %at, i64(0)
    barrier
    store %at, %kept
    """)


def test_each_side_of_a_barrier_becomes_a_loop_over_the_groups_vectors():
    after = run(PASS, around_a_barrier("add %t, %n"))
    assert outermost(after, "loop") == ["loop", "loop"]
    assert [len(find(loop, "store")) for loop in find(after, "loop")] == [1, 1]
    assert not find(after, "barrier") and not find(after, "thread")


def test_a_cheap_value_is_computed_again_and_a_loaded_one_is_kept_for_each_thread():
    assert not find(run(PASS, around_a_barrier("add %t, %n")), "scratch")
    assert [op.attr for op in find(run(PASS, around_a_barrier("load %at")), "scratch")] == [64 * 8]


def test_a_kernel_without_groups_is_left_alone():
    assert leaves_alone(PASS, in_lanes(8, "%i: i64 = index [0]\nstore %x, %i"))


def test_the_vectors_of_a_tile_share_one_loop():
    def product(a, out):
        y, x = lw.group.thread(0), lw.group.thread(1)
        tile = lw.group.shared((16, 16), lw.f32)
        tile[y, x] = a[y, x]
        lw.group.barrier()
        total = lw.f32(0)
        for k in range(16):
            total += tile[y, k] * tile[k, x]
        out[y, x] = total

    loops = find(stage(product, F2, F2, group=(16, 16)), "loop")
    assert max(sum(p.type is types.F32 for p in loop.params) for loop in loops) == 4


def test_a_tree_runs_only_the_vectors_that_have_work():
    def halve(x: F1):
        t, sums = lw.group.thread(), lw.group.shared(256, lw.f32)
        sums[t] = x[t]
        lw.group.barrier()
        if t < 16:
            x[t] = sums[t + 16]

    loops = [op for op in walk(stage(halve, group=256)) if op.code.name == "loop"]
    assert len(loops) == 1
