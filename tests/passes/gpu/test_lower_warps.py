import operator

import pytest

import lanewise as lw
from tests.passes.support import (
    CUDA,
    I1,
    find,
    in_lanes,
    leaves_alone,
    lowered,
    run,
)

PASS = "lower_warps"


def exchanging(operation, type_="i32"):
    body = f"%v: {type_} = load %x\n%r: {type_} = {operation}\nstore %x, %r"
    return in_lanes(32, body, group=[64])


SUM = 'warp_reduce ["add"] %v'


def test_a_reduction_that_the_target_has_is_left_alone():
    assert leaves_alone(PASS, exchanging(SUM), CUDA)


def test_any_other_takes_a_shuffle_for_each_halving():
    after = run(PASS, exchanging(SUM, "f32"), CUDA)
    assert len(find(after, "shuffle")) == 5 and not find(after, "warp_reduce")


def test_64_bits_are_shuffled_as_two_words():
    after = run(PASS, exchanging("shuffle %v, %n", "f64"), CUDA)
    assert [op.type.name for op in find(after, "shuffle")] == ["u32", "u32"]


def test_without_shuffles_values_go_through_shared_memory_between_barriers():
    after = run(PASS, exchanging("shuffle %v, %n"), "opencl")
    steps = [
        op.code.name
        for op in after.kernel.body
        if op.code.name == "barrier" or (op.operands and op.operands[0].type.name == "shared")
    ]
    assert [name for name in steps if name != "address"] == ["store", "barrier", "load", "barrier"]
    assert not find(after, "shuffle")


def sums(x: I1, y: I1):
    y[lw.index()] = lw.warp.reduce(x[lw.index()], operator.add)


@pytest.mark.parametrize(
    ("target", "reductions", "shuffles"),
    [(CUDA, 1, 0), ("cuda:sm_75", 0, 5), ("rocm:gfx942", 0, 6)],
)
def test_a_whole_warp_reduces_with_what_the_target_has(target, reductions, shuffles):
    body = lowered(sums, group=64, target=target)
    assert (len(find(body, "warp_reduce")), len(find(body, "shuffle"))) == (reductions, shuffles)
    assert not find(body, "local"), "a failed check must not make the warp run under flags"
