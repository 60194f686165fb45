import pytest

from tests.passes.support import (
    counted,
    find,
    kernel,
    leaves_alone,
    run,
)

PASS = "unroll_loops"
FILL = "%at: global = address %x, %k, i64(4)\nstore %at, %k"


def test_a_short_loop_becomes_its_rounds_in_order():
    after = run(PASS, counted("i64(2)", "i64(5)", FILL))
    assert not find(after, "loop")
    assert [op.operands[1].value for op in find(after, "store")] == [2, 3, 4]


@pytest.mark.parametrize("stop", ["i64(11)", "%n"])
def test_a_loop_of_many_or_unknown_rounds_stays(stop):
    assert leaves_alone(PASS, counted("i64(0)", stop, FILL))


def test_in_a_group_only_a_loop_with_a_barrier_is_unrolled():
    assert leaves_alone(PASS, kernel(counted("i64(0)", "i64(3)", FILL), group=[8]))
    after = run(PASS, kernel(counted("i64(0)", "i64(3)", f"{FILL}\nbarrier"), group=[8]))
    assert len(find(after, "barrier")) == 3
