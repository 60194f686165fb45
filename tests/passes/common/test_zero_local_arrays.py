import pytest

import lanewise as lw
from tests.passes.support import (
    F1,
    find,
    kernel,
    leaves_alone,
    lowered,
    outermost,
    run,
    text,
)

PASS = "zero_local_arrays"


def reading(size):
    return f"%a: private = local [{size}]\n%v: f32 = load %a\nstore %x, %v"


def test_a_small_array_is_cleared_by_a_store_for_each_element():
    assert text(run(PASS, reading(8))) == text("""
    %a: private = local [8]
    store %a, u32(0)
    %second: private = address %a, i64(4), i64(1)
    store %second, u32(0)
    %v: f32 = load %a
    store %x, %v
    """)


def test_a_large_one_is_cleared_by_a_loop_before_its_first_use():
    after = run(PASS, reading(4000))
    assert outermost(after, "local", "loop", "load") == ["local", "loop", "load"]
    assert "i64(1000)" in "".join(text(after)) and len(find(find(after, "loop"), "store")) == 1


def test_a_shared_array_is_not_cleared():
    body = "%a: shared = shared i64(8)\n%v: f32 = load %a\nstore %x, %v"
    assert leaves_alone(PASS, kernel(body, group=[8]))


def test_too_large_an_array_is_refused():
    with pytest.raises(lw.CompileError, match="a thread may have 262,144"):
        run(PASS, reading(262_148))


def test_local_arrays_have_the_same_limit_as_on_the_cpu():
    def large(y: F1):
        a, b = lw.local(50_000, lw.f32), lw.local(50_000, lw.f32)
        y[0] = a[lw.index()] + b[lw.index()]

    with pytest.raises(lw.CompileError, match="a thread may have 262,144"):
        lowered(large)
