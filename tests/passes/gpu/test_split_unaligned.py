import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.facts import ALIGNED
from tests.passes.support import (
    CUDA,
    find,
    leaves_alone,
    lowered,
    outermost,
    run,
)

PASS = "split_unaligned"
COPY = "%v: f32 = load %x\nstore %y, %v"


def test_an_array_that_may_lie_anywhere_is_accessed_in_bytes():
    after = run(PASS, COPY, CUDA, inputs=(0, ALIGNED, 0))
    assert [op.type.name for op in find(after, "load")] == ["u8"] * 4
    assert [op.operands[1].type.name for op in find(after, "store")] == ["f32"]


def test_the_pieces_are_as_wide_as_the_offset_allows():
    body = "%at: global = address %x, %n, i64(2)\nstore %at, u32(67305985)"  # bytes 1, 2, 3, 4
    stores = find(run(PASS, body, CUDA, inputs=(ALIGNED, 0, 0)), "store")
    assert [op.operands[1].value for op in stores] == [0x0201, 0x0403]


def test_aligned_arrays_are_left_alone():
    assert leaves_alone(PASS, COPY, CUDA, inputs=(ALIGNED, ALIGNED, 0))


def test_an_atomic_is_checked_if_its_offset_is_in_doubt_and_refused_if_its_array_is():
    body = '%at: global = address %x, %n, i64(2)\n%old: f32 = atomic ["add"] %at, f32(1)'
    after = run(PASS, body, CUDA, inputs=(ALIGNED, 0, 0))
    assert outermost(after, "check", "atomic") == ["check", "atomic"]
    with pytest.raises(ValueError, match="a multiple of its size"):
        run(PASS, body, CUDA)


def copy(x, y):
    y[lw.index()] = x[lw.index()]


@pytest.mark.parametrize(("offset", "loads"), [(0, 1), (8, 1), (1, 8)])
def test_only_a_misaligned_access_is_split(offset, loads):
    x = np.zeros(11, np.float64).view(np.uint8)[offset : offset + 80].view(np.float64)
    assert len(find(lowered(copy, x, np.zeros(10)), "load")) == loads
