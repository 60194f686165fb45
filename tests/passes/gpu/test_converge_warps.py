import lanewise as lw
from tests.passes.support import (
    CUDA,
    I1,
    find,
    in_lanes,
    leaves_alone,
    lowered,
    outermost,
    run,
    when,
)

PASS = "converge_warps"
VOTE = "%votes: u64 = ballot %odd\nstore %x, %votes"


def in_warps(body):
    head = "%t: i64 = thread [0]\n%odd: bool = ne %t, i64(1)\n%few: bool = lt %t, i64(5)"
    return in_lanes(32, f"{head}\n%all: bool = lt %n, i64(5)\n{body}", group=[64])


def test_every_lane_comes_to_a_ballot_that_some_would_skip_and_those_vote_no():
    after = run(PASS, in_warps(when("%few", VOTE)), CUDA)
    (ballot,) = find(after, "ballot")
    assert ballot in after.kernel.body and find(after, "lt")[0] in ballot.operands[0].operands
    assert find(after, "store")[-1] not in after.kernel.body


def test_a_warp_gives_up_together_if_a_lane_fails_before_a_ballot():
    after = run(PASS, in_warps(when("%few", "unreachable") + f"\n{VOTE}"), CUDA)
    assert outermost(after, "ballot", "if") == ["ballot", "if", "ballot"]
    assert find(find(after, "if")[-1], "unreachable") == find(after, "unreachable") != []


def test_a_branch_that_the_whole_warp_takes_is_left_alone():
    assert leaves_alone(PASS, in_warps(when("%all", VOTE)), CUDA)


def test_without_shuffles_it_is_left_to_the_group():
    assert leaves_alone(PASS, in_warps(when("%few", VOTE)), "opencl")


def test_a_ballot_before_a_break_is_reached_by_the_whole_warp():
    def rounds(x: I1, y: lw.Array1[lw.u64]):
        i = lw.index()
        for k in range(100):
            if k == x[i]:
                y[i] = lw.warp.active()
                break

    (loop,) = find(lowered(rounds, group=32, checks=False), "loop")
    ballots = find(loop.regions[0], "ballot")
    assert len(ballots) == 2 and all(ballot in loop.regions[0] for ballot in ballots)
