import itertools

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir.nodes import const
from lanewise.ir.rewriter import Rewriter
from tests.passes.support import (
    compiled,
    find,
    in_lanes,
    leaves_alone,
    run,
)

PASS = "saturate_sums"


def clamped(use, lanes=32):
    body = f"""
    %i: i64 = index [0]
    %p: global = address %x, %i, i64(1)
    %q: global = address %y, %i, i64(1)
    %a: u8 = load %p
    %b: u8 = load %q
    %wide_a: i64 = convert %a
    %wide_b: i64 = convert %b
    %sum: i64 = add %wide_a, %wide_b
    %r: i64 = {use}
    store %p, %r
    """
    return in_lanes(lanes, body)


def test_a_sum_that_is_clamped_to_a_byte_is_made_in_bytes():
    after = run(PASS, clamped("min %sum, i64(255)"))
    assert [op.type.name for op in find(after, "add")] == ["u8"]


def test_it_gives_what_the_wide_sum_does():
    after = run(PASS, clamped("min %sum, i64(200)"))
    for pair in itertools.product([0, 1, 99, 100, 101, 128, 254, 255], repeat=2):
        folder, loads = Rewriter(), find(after, "load")
        folder.values.update((op, const(op.type, v)) for op, v in zip(loads, pair, strict=True))
        folder.copy_region([op for op in after.kernel.body if op not in loads])
        assert find(folder.builder.region, "store")[0].operands[1].value == min(sum(pair), 200)


@pytest.mark.parametrize("use", ["min %sum, i64(256)", "min %sum, %n", "mul %sum, i64(3)"])
def test_a_sum_whose_high_values_matter_stays_wide(use):
    assert leaves_alone(PASS, clamped(use))


def test_one_lane_gains_nothing():
    assert leaves_alone(PASS, clamped("min %sum, i64(255)", lanes=1))


@pytest.mark.parametrize(
    ("top", "instruction"), [(255, "vpaddusb"), (256, "vpaddw"), (100_000, "vpaddw")]
)
def test_a_clamped_sum_saturates_only_where_that_is_the_same(top, instruction):
    def brighten(a: lw.Array2[lw.u8], out: lw.Array1[lw.u16], top: lw.Const[int]):
        i = lw.index()
        out[i] = min(int(a[0, i]) + int(a[1, i]), top)

    a = np.indices((256, 256), np.uint8).reshape(2, -1)
    out = np.zeros(a.shape[1], np.uint16)
    lw.kernel(brighten)[len(out)](a, out, top)
    assert np.array_equal(out, np.minimum(a.sum(0), top))
    assert instruction in compiled(brighten, a, out, top)._assembly()
