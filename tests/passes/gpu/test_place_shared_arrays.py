import struct

import pytest

import lanewise as lw
from lanewise.abi.launches import Header
from lanewise.ir import formulas
from tests.passes.support import (
    CUDA,
    F1,
    find,
    kernel,
    layout,
    leaves_alone,
    run,
)

PASS = "place_shared_arrays"


def arrays(*sizes):
    body = (f"%a{k}: shared = shared {size}\nstore %a{k}, %n" for k, size in enumerate(sizes))
    return run("add_header", kernel("\n".join(body), group=[8]), CUDA)


def test_small_constant_arrays_stay_declared_and_are_counted_with_their_padding():
    assert leaves_alone(PASS, arrays("i64(20)", "i64(16)"), CUDA)
    assert run(PASS, arrays("i64(20)", "i64(16)"), CUDA).launch.shared_bytes == 32 + 16


def test_an_array_sized_at_launch_goes_in_the_region_behind_a_check():
    after = run(PASS, arrays("i64(16)", "%n"), CUDA)
    assert [op.operands[0].code.name for op in find(after, "store")] == ["shared", "shared_region"]
    assert find(after, "check") and after.launch.shared and after.launch.shared_bytes is None


def test_more_than_the_target_can_declare_goes_there_too():
    after = run(PASS, arrays("i64(40000)", "i64(40000)"), CUDA)
    assert not find(after, "shared") and find(after, "address")[0].operands[1].value == 40000


def test_more_than_the_device_has_is_refused():
    with pytest.raises(ValueError, match="needs 300000 bytes of shared memory"):
        run(PASS, arrays("i64(300000)"), CUDA)


@pytest.mark.parametrize("n", [0, 1, 7, 1000, 10**9])
def test_the_host_gives_a_shared_array_the_room_that_its_arguments_ask_for(n):
    def scratch(n: int, y: F1):
        tile = lw.group.shared((n + 1, 3), lw.f32)
        tile[n, lw.group.thread()] = 1
        lw.group.barrier()
        y[lw.index()] = tile[n, 0]

    words = struct.pack(f"{Header.INPUTS + 1}q", *[0] * Header.INPUTS, n)
    wanted = min(-(-(n + 1) * 12 // 16) * 16, 227 * 1024)
    assert formulas.evaluate(layout(scratch, group=3).shared, words) == wanted
