import pytest

from tests.passes.support import (
    CUDA,
    find,
    leaves_alone,
    run,
)

PASS = "peel_offsets"


def neighbour(start, step):
    return f"""
    %i: i64 = index [0]
    %j: i64 = add {start}, i64({step})
    %at: global = address %x, %j, i64(4)
    store %at, f32(0)
    """


def test_the_constant_of_an_index_moves_to_the_end_of_the_address():
    after = run(PASS, neighbour("%i", 3), CUDA)
    _, index, *numbers = find(after, "store")[0].operands[0].operands
    assert index.code.name == "index" and [v.value for v in numbers] == [4, 12, 1]


@pytest.mark.parametrize(("start", "step"), [("%n", 3), ("%i", -3)])
def test_it_stays_where_the_rest_may_be_no_valid_index(start, step):
    assert leaves_alone(PASS, neighbour(start, step), CUDA)
