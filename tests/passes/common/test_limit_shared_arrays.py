import pytest

from tests.passes.support import (
    CUDA,
    find,
    kernel,
    leaves_alone,
    run,
)

PASS = "limit_shared_arrays"
LIMIT = 64 * 1024


def arrays(*sizes):
    body = (f"%a{k}: shared = shared {size}\nstore %a{k}, %n" for k, size in enumerate(sizes))
    return kernel("\n".join(body), group=[8])


def test_an_array_sized_at_launch_gets_all_the_room_left_and_a_check():
    after = run(PASS, arrays("i64(1000)", "%n"))
    assert [op.operands[0].value for op in find(after, "shared")] == [1000, LIMIT - 1000]
    (fits,) = find(after, "check")
    assert fits.attr.error == "ValueError" and fits.operands[0].operands[1].value == LIMIT


def test_a_gpu_sizes_it_at_launch_instead():
    assert leaves_alone(PASS, arrays("%n"), CUDA)


def test_constant_sizes_may_fill_the_limit_and_no_more():
    assert leaves_alone(PASS, arrays(f"i64({LIMIT - 8})", "i64(8)"))
    with pytest.raises(ValueError, match=f"needs {LIMIT + 1} bytes of shared memory"):
        run(PASS, arrays(f"i64({LIMIT - 8})", "i64(9)"))
