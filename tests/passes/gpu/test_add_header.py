from lanewise.abi.launches import Header
from tests.passes.support import (
    CUDA,
    leaves_alone,
    run,
)

PASS = "add_header"


def test_the_launchs_own_words_come_before_the_inputs():
    params = run(PASS, "store %x, %n", CUDA).kernel.params
    words = (Header.STATUS, Header.TICKET, Header.FIRST, Header.SHAPE, Header.INPUTS)
    assert [params[k].name for k in words] == ["status", "ticket", "first_x", "shape0", "x"]
    assert params[Header.SHAPE].bounds == (0, 2**30 - 1)


def test_the_operations_are_left_alone():
    assert leaves_alone(PASS, "store %x, %n", CUDA)
