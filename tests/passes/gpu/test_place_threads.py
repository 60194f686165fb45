from lanewise.abi.launches import Header
from tests.passes.support import (
    CUDA,
    find,
    in_lanes,
    outermost,
    run,
)

PASS = "place_threads"


def placed(body, **header):
    return run(PASS, run("add_header", in_lanes(32, body, **header), CUDA), CUDA)


def test_an_index_is_the_hardwares_and_surplus_threads_end():
    after = placed("%i: i64 = index [0]\nstore %x, %i")
    assert find(after, "store")[0].operands[1].attr == "global_x" and not find(after, "index")
    assert outermost(after, "if", "store") == ["if", "store"] and find(after, "unreachable")


def test_a_large_launch_adds_where_its_piece_begins():
    after = placed("%i: i64 = index [0]\nstore %x, %i", grid_limit=2**48)
    assert after.kernel.params[Header.FIRST] in find(after, "store")[0].operands[1].operands


def test_a_launch_of_whole_groups_has_no_surplus_and_keeps_its_rows():
    after = placed("%t: i64 = thread [1]\nstore %x, %t", rank=2, group=[4, 8])
    assert after.launch.group == (8, 4, 1) and not find(after, "unreachable")
    assert find(after, "store")[0].operands[1].attr == "thread_x"


def test_a_group_whose_warps_would_span_rows_is_made_flat():
    after = placed("%votes: u64 = ballot bool(1)\nstore %x, %votes", rank=2, group=[4, 8])
    assert after.launch.group == (32, 1, 1)
