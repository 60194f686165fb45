import operator

import pytest

import lanewise as lw
from tests.compiler.support import stage
from tests.passes.support import (
    CUDA,
    I1,
    find,
    in_lanes,
    leaves_alone,
    run,
)

PASS = "lower_collectives"


def reduction(scope, operation, group=64):
    callee = f"function @op(%a: i64, %b: i64) {{\n%r: i64 = {operation} %a, %b\nreturn %r\n}}"
    body = f"%i: i64 = index [0]\n%r: i64 = reduce_{scope}_with @op %i\nstore %x, %r"
    return in_lanes(32, body, callees=callee, group=[group])


def test_a_known_operator_becomes_the_warps_own_reduction():
    after = run(PASS, reduction("warp", "add"), CUDA)
    assert [op.attr for op in find(after, "warp_reduce")] == ["add"]
    assert not find(after, "shuffle") and not find(after, "barrier")


def test_any_other_operator_is_applied_between_shuffles():
    after = run(PASS, reduction("warp", "sub"), CUDA)
    assert find(after, "shuffle") and find(after, "sub") and not find(after, "warp_reduce")


@pytest.mark.parametrize(("group", "is_several"), [(32, False), (64, True)])
def test_only_several_warps_meet_in_shared_memory(group, is_several):
    after = run(PASS, reduction("group", "add", group), CUDA)
    assert bool(find(after, "shared")) == bool(find(after, "barrier")) == is_several
    assert not find(after, "reduce_group_with")


def test_a_kernel_without_groups_is_left_alone():
    assert leaves_alone(PASS, in_lanes(8, "store %x, %n"))


def test_an_operator_is_recognised_however_it_is_spelt():
    def reducing(op):
        def total(x):
            x[lw.index()] = lw.warp.reduce(x[lw.index()], op)

        return [op.attr for op in find(stage(total, I1, group=32), "warp_reduce")]

    assert reducing(operator.add) == reducing(lambda a, b: b + a) == ["add"]
    assert reducing(max) == reducing(lambda a, b: b if a < b else a) == ["max"]
    assert reducing(lambda a, b: a) == []
