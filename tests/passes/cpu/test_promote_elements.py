import numpy as np
import pytest

import lanewise as lw
from lanewise.analysis.interior import usual_path
from tests.harness import oracle
from tests.passes.support import compiled, counted, find, in_lanes, leaves_alone, run, when

PASS = "promote_elements"


def adding(also=""):
    update = f"%old: f32 = load %y\n%new: f32 = add %old, f32(1)\nstore %y, %new\n{also}"
    loop = counted("i64(0)", "%n", update)
    return in_lanes(8, "%c: bool = interior i64(0), %n\n" + when("%c", loop))


def test_the_element_is_loaded_before_its_loop_and_stored_after_it():
    after = run(PASS, adding())
    names = [op.code.name for op in usual_path(after.kernel.body)]
    assert names == ["load", "loop", "store", "exit"] and after.schedule.disjoint
    assert not find(find(after, "loop"), "load") and not find(find(after, "loop"), "store")


def test_an_element_that_the_loop_may_read_otherwise_stays_in_memory():
    assert leaves_alone(PASS, adding("%at: global = address %y, %k, i64(4)\n%v: f32 = load %at"))


def moments(a, count, out):
    i = lw.index()
    for k in range(count):
        out[0, i] += a[k, i]
        out[1, i] = max(out[1, i], a[k, i] - out[0, i])


def sums(a, count, out):
    i = lw.index()
    for k in range(count):
        out[0, i] += a[k, i]


def until_large(a, count, out):
    i = lw.index()
    for k in range(count):
        out[0, i] += a[k, i]
        if out[0, i] > 500:
            break


def meeting(a, count, out):
    i = lw.index()
    for k in range(count):
        out[0, i] += a[k, i] + out[k % 2, i]


def stores_in_loops(function, *arguments, lanes):
    body = compiled(function, *arguments, lanes=lanes)._compilation.lowered.kernel.body
    return len(find(find(usual_path(body), "loop"), "store"))


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("function", [sums, moments, until_large, meeting])
def test_an_element_ends_as_the_plain_loop_leaves_it(function, lanes):
    kernel, table = lw.kernel(function, lanes=lanes), np.arange(9 * 37.0).reshape(9, 37)
    if function is not moments:
        assert stores_in_loops(function, table, 7, table.copy(), lanes=lanes) == (function != sums)
    for count, rows in [(7, slice(7, 9)), (0, slice(7, 9)), (7, slice(2, 4))]:  # the last overlaps
        actual, expected = table.copy(), table.copy()
        kernel[37](actual[:7], count, actual[rows])
        oracle.run(function, 37, expected[:7], count, expected[rows])
        oracle.assert_same(actual, expected)


def test_a_loop_with_no_rounds_touches_nothing():
    lw.kernel(sums)[1000](np.ones((3, 1000)), 0, np.ones((0, 0)))
    with pytest.raises(IndexError):
        lw.kernel(sums)[1000](np.ones((3, 1000)), 1, np.ones((0, 0)))
