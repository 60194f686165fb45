import numpy as np
import pytest

import lanewise as lw
from tests.passes.support import (
    explained,
    find,
    in_lanes,
    leaves_alone,
    run,
)

PASS = "fold_rows"


def pixels(channels, also="", **schedule):
    body = f"""
    %row: i64 = index [0]
    %column: i64 = index [1]
    %at: global = address %x, %row, i64({4 * channels}), %column, i64(4)
    store %at, f32(0)
    {also}
    """
    return in_lanes(1, body, "x: f32[2]", rank=2, schedule=schedule)


def test_a_short_last_axis_becomes_a_loop_in_each_thread():
    after = run(PASS, pixels(3))
    assert (after.rank, after.schedule.folded_row) == (1, 3)
    assert find(find(after, "loop"), "store") and find(after, "row_length")
    assert {op.attr for op in find(after, "index")} == {0}


def test_a_row_of_the_likely_length_has_a_version_without_the_loop():
    branch = run(PASS, pixels(3)).kernel.body[-2]
    length, likely = branch.operands[0].operands
    assert (length.code.name, likely.value) == ("row_length", 3)
    usual, general = branch.regions
    assert len(find(usual, "store")) == 3 and not find(usual, "loop") and find(general, "loop")


def test_a_long_axis_an_atomic_and_a_launch_in_order_are_left_alone():
    assert leaves_alone(PASS, pixels(8))
    assert leaves_alone(PASS, pixels(3, '%old: f32 = atomic ["add"] %x, f32(1)'))
    assert leaves_alone(PASS, pixels(3, in_order=True))


def test_a_launch_over_channels_runs_a_row_in_each_lane():
    def invert(image):
        at = lw.index3()
        image[at] = 255 - image[at]

    text = explained(invert, np.zeros((9, 9, 3), np.uint8))
    assert "a whole row of 3" in text and "interleaved load" in text and "interleaved store" in text
    assert "invert: 32 lanes" in explained(invert, np.zeros((9, 9, 30), np.uint8))


def test_a_failure_in_a_folded_row_names_its_own_thread():
    @lw.kernel
    def divide(a, out):
        at = lw.index2()
        out[at] = 100 // a[at]

    a = np.ones((300, 5), np.int32)
    a[171, 3] = 0
    with pytest.raises(ZeroDivisionError, match=r"thread \(171, 3\)"):
        divide[a.shape](a, a.copy())


def test_channels_with_ranges_of_their_own_get_loops_of_their_own():
    """Only the range differs here, since the loop does not end by running out of items."""
    search = """
    loop ^0 {
      %k: i64, %more: bool = range %column, %x_extent0, i64(1)
      if ^1 %more {
        exit ^1
      } else {
        unreachable
      }
      %found: bool = load %x
      if ^2 %found {
        exit ^0
      } else {
        exit ^2
      }
      continue ^0
    }"""
    usual, _ = run(PASS, pixels(3, search)).kernel.body[-2].regions
    assert [loop.regions[0][0].operands[0].value for loop in find(usual, "loop")] == [0, 1, 2]
