import lanewise as lw
from tests.passes.support import (
    CUDA,
    F1,
    find,
    in_lanes,
    leaves_alone,
    lowered,
    outermost,
    run,
    when,
)

PASS = "converge_groups"


def in_group(body):
    head = "%t: i64 = thread [0]\n%few: bool = lt %t, i64(5)\n%all: bool = lt %n, i64(5)"
    return in_lanes(32, f"{head}\n{body}\nstore %x, %t", group=[64])


def test_a_thread_that_fails_goes_on_to_a_vote_in_the_barriers_place():
    after = run(PASS, in_group(when("%few", "unreachable") + "\nbarrier"), CUDA)
    assert outermost(after, "barrier_any", "barrier") == ["barrier_any"]
    (vote,), branch = find(after, "barrier_any"), find(after, "if")[-1]
    assert branch.operands[0] is vote and find(branch, "unreachable") == find(after, "unreachable")


def test_a_failure_of_all_threads_or_after_the_last_barrier_needs_no_vote():
    assert leaves_alone(PASS, in_group(when("%all", "unreachable") + "\nbarrier"), CUDA)
    assert leaves_alone(PASS, in_group("barrier\n" + when("%few", "unreachable")), CUDA)


def test_without_shuffles_the_whole_group_comes_to_a_warp_operation():
    after = run(
        PASS, in_group(when("%few", "%votes: u64 = ballot %all\nstore %y, %votes")), "opencl"
    )
    assert outermost(after, "ballot") == ["ballot"]


def tiles(x: F1, y: F1):
    tile, own = lw.group.shared(64, lw.f32), lw.group.thread()
    total = lw.f32(0)
    for start in range(0, len(y), 64):
        tile[own] = x[start + own] + y[start + own]
        lw.group.barrier()
        total += tile[63 - own]
        lw.group.barrier()
    y[lw.index()] = total


def test_checks_before_a_barrier_share_one_vote_that_takes_its_place():
    body = lowered(tiles, group=64)
    assert len(find(body, "call")) >= 3
    assert (len(find(body, "barrier_any")), len(find(body, "barrier"))) == (1, 1)


def test_without_checks_there_is_no_vote():
    body = lowered(tiles, group=64, checks=False)
    assert (len(find(body, "barrier_any")), len(find(body, "barrier"))) == (0, 2)


def test_a_check_that_all_threads_fail_together_needs_no_vote():
    def first(x: F1, y: F1):
        value = x[lw.group.id()]
        lw.group.barrier()
        y[lw.index()] = value

    assert not find(lowered(first, group=64), "barrier_any")


def test_a_return_after_the_last_barrier_leaves_the_loop_before_it_alone():
    def trimmed(x: F1, y: F1):
        tiles(x, y)
        if lw.index() >= len(x):
            return
        x[lw.index()] = 0

    assert not find(lowered(trimmed, group=64), "local")
