import numpy as np
import pytest

import lanewise as lw
from lanewise.ir.nodes import i64
from lanewise.ir.rewriter import Rewriter
from tests.compiler.support import interior, stage
from tests.harness import oracle
from tests.passes.support import (
    CUDA,
    F1,
    F2,
    check_bounds,
    explained,
    find,
    in_lanes,
    leaves_alone,
    run,
    when,
)

PASS = "split_interior"
SHIFT = f"""
%i: i64 = index [0]
%left: i64 = add %i, i64(-1)
%is_inside: bool = le i64(0), %left
{
    when(
        "%is_inside",
        check_bounds("%left", "%x_extent0")
        + '''
  %at: global = address %x, %left, i64(4)
  store %at, f32(0)''',
    )
}
"""


def test_the_interior_has_no_edge_tests_and_the_other_copy_has_all():
    after = run(PASS, in_lanes(8, SHIFT))
    (split,) = (op for op in after.kernel.body if op.code.name == "if")
    inside, edge = split.regions
    assert find(inside, "store") and not find(inside, "check") and not find(inside, "if")
    assert find(edge, "check") and find(edge, "if")


def test_the_interior_is_just_the_indices_that_pass():
    after, folder = run(PASS, in_lanes(8, SHIFT)), Rewriter()
    folder.values[after.kernel.params[1]] = i64(100)
    assert [v.value for v in find(folder.run(after), "interior")[0].operands] == [1, 101]


def test_on_a_gpu_each_thread_tests_for_itself():
    after = run(PASS, in_lanes(32, SHIFT), CUDA)
    assert len(find(after, "store")) == 2 and not find(after, "interior")


def test_a_check_of_loaded_data_stays_in_both_copies():
    body = "%key: i64 = load %y\n" + check_bounds("%key", "%x_extent0")
    after = run(PASS, in_lanes(8, body))
    assert len(find(after, "check")) == len(find(after, "load"))


def test_a_kernel_with_groups_is_not_split():
    assert leaves_alone(PASS, in_lanes(8, SHIFT, group=[8]))


def test_the_interior_of_a_stencil_has_no_checks_clamps_or_branches():
    def blur(image, out):
        row, col = lw.index2()
        h, w = image.shape
        total = lw.f32(0)
        for dy in (-1, 0, 1):
            if 0 <= row + dy < h:
                total += image[row + dy, min(max(col + dy, 0), w - 1)]
        out[row, col] = total

    inside = interior(stage(blur, F2, F2))
    assert not any(find(inside, name) for name in ("check", "min", "max", "if"))
    assert "gather" not in explained(blur, F2, F2)


def test_neighbours_on_a_ring_are_vector_loads():
    def ring(a: F1, out: F1):
        i, n = lw.index(), len(a)
        out[i] = a[(i + 1) % n] + a[(i - 1) % n] + a[(i + n - 2) % n]

    assert not find(interior(stage(ring)), "mod")


def clamps_before_its_test(a, rounds, out):
    i, k = lw.index(), 0
    while True:
        j = min(i + k, len(a) - 1)
        if not k < rounds:
            break
        out[i] += a[j]
        k += 1
    out[i] += j


def clamps_on_its_way_out(a, rounds, out):
    i, k = lw.index(), 0
    while k < rounds:
        out[i] += a[min(i + k, len(a) - 1)]
        k += 1
    else:
        out[i] += a[min(i + k, len(a) - 1)]


@pytest.mark.parametrize("function", [clamps_before_its_test, clamps_on_its_way_out])
def test_a_clamp_holds_where_a_counter_has_reached_its_stop(function):
    for length in (64, 65, 66, 67):
        a = np.arange(length + 1)[:-1]
        expected, actual = np.zeros((2, length), int)
        oracle.run(function, length, a, 3, expected)
        lw.kernel(function)[length](a, 3, actual)
        assert np.array_equal(actual, expected)
