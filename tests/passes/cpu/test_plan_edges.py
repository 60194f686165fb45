"""Vectors overlap only where no result shows it, and edges are right at every width."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle
from tests.passes.support import compiled, find, in_lanes, leaves_alone, run, when

PASS = "plan_edges"


def copying(source, low="i64(0)", stride="i64(4)", rank=2):
    def work(name):
        return f"""%i{name}: i64 = index [{rank - 1}]
        %from{name}: global = address {source}, %i{name}, {stride}
        %v{name}: f32 = load %from{name}
        %to{name}: global = address %y, %i{name}, i64(4)
        store %to{name}, %v{name}"""

    body = f"%c: bool = interior {low}, %n\n" + when("%c", work("a"), work("b"))
    return in_lanes(8, body, rank=rank)


def test_threads_may_repeat_if_they_read_nothing_that_is_written():
    (mark,) = find(run(PASS, copying("%x")), "may_repeat")
    assert mark.operands[0].code.name == "or"  # one array lies before the other, or after it
    assert leaves_alone(PASS, copying("%y")) and leaves_alone(PASS, copying("%x", rank=1))


def test_only_a_border_that_gathers_gets_a_scalar_copy():
    assert len(find(run(PASS, copying("%x", "i64(1)", "%n")), "store")) == 3
    assert not find(run(PASS, copying("%x", "i64(0)", "%n")), "alone")
    assert not find(run(PASS, copying("%x", "i64(1)")), "alone")


def clamped(a, out):
    y, x = lw.index2()
    height, width = a.shape
    out[y, x] = a[y, max(x - 2, 0)] // 2 + a[min(y + 1, height - 1), min(x + 1, width - 1)] // 4


def periodic(a, out):
    y, x = lw.index2()
    width = a.shape[1]
    out[y, x] = max(a[y, (x - 1) % width], a[y, (x + 1) % width])


def wide_border(a, out):
    y, x = lw.index2()
    if 11 <= x < a.shape[1] - 9:
        out[y, x] = a[y, x - 11] ^ a[y, x + 9]


def accumulating(a, out):
    y, x = lw.index2()
    out[y, x] ^= a[y, max(x - 1, 0)]


def doubling(a, out):
    y, x = lw.index2()
    out[y, x] = a[y, x] + a[y, x]


@pytest.mark.parametrize("function", [clamped, periodic, wide_border, accumulating])
@pytest.mark.parametrize(("dtype", "lanes"), [(lw.u8, 32), (lw.i32, 8)])
def test_every_width_agrees_with_python(function, dtype, lanes):
    kernel, rng = lw.kernel(function, lanes=lanes), np.random.default_rng(0)
    for width in [*range(33, 70), 97, 128, 130]:
        a, out = rng.integers(0, 100, (2, 3, width), dtype)
        expected = out.copy()
        oracle.run(function, a.shape, a, expected)
        kernel[a.shape](a, out)
        assert np.array_equal(out, expected), width


def test_those_stencils_have_the_scalar_copy():
    a = np.zeros((50, 50), lw.u8)
    for function in (clamped, periodic, wide_border):
        assert "alone" in compiled(function, a, a.copy()).ir("lowered")
    assert "may_repeat" not in compiled(accumulating, a, a.copy()).ir("lowered")


def test_an_array_that_is_both_input_and_output_is_worked_on_once():
    a = np.ones((5, 45), lw.i32)
    lw.kernel(doubling, lanes=8)[a.shape](a, a)
    assert (a == 2).all()


def test_the_cores_that_share_a_long_row_agree_with_numpy(threads):
    threads(3)
    a = np.random.default_rng(0).integers(0, 255, (2, 1_000_003), lw.u8)
    lw.kernel(periodic)[a.shape](a, out := np.zeros_like(a))
    assert np.array_equal(out, np.maximum(np.roll(a, 1, 1), np.roll(a, -1, 1)))


def test_a_failure_at_an_edge_names_its_thread():
    @lw.kernel(lanes=16)
    def overrun(a, out):
        y, x = lw.index2()
        out[y, x] = a[y, max(x - 1, 0)] ^ a[y, x + 1]

    a = np.zeros((1, 50), lw.u8)
    with pytest.raises(IndexError, match=r"(?s)index 50 .*\(0, 49\)"):
        overrun[a.shape](a, a.copy())
