import pytest

import lanewise as lw
from tests.passes.support import (
    CUDA,
    find,
    leaves_alone,
    outermost,
    run,
)

PASS = "lower_atomics"


def update(name, type_, pointer="%x"):
    return f'%v: {type_} = load %y\n%old: {type_} = atomic ["{name}"] {pointer}, %v\nstore %y, %old'


@pytest.mark.parametrize(("name", "target"), [("add", "opencl"), ("min", CUDA)])
def test_a_float_update_that_the_target_lacks_retries_a_compare_exchange(name, target):
    after = run(PASS, update(name, "f32"), target)
    assert find(find(after, "loop"), "compare_exchange") and not find(after, "atomic")


@pytest.mark.parametrize(("name", "type_"), [("add", "f64"), ("min", "i32")])
def test_one_that_it_has_is_left_alone(name, type_):
    assert leaves_alone(PASS, update(name, type_), CUDA)


def test_an_add_that_flushes_serves_only_for_terms_that_are_not_tiny():
    tiny, usual = find(run(PASS, update("add", "f32"), CUDA), "if")[0].regions
    assert find(tiny, "compare_exchange") and not find(tiny, "atomic") and find(usual, "atomic")


def test_a_local_array_needs_no_atomic():
    after = run(PASS, "%a: private = local [4]\n" + update("add", "i32", "%a"), CUDA)
    assert outermost(after, "atomic", "load", "add", "store") == [
        "load",
        "load",
        "add",
        "store",
        "store",
    ]


def test_64_bits_are_refused_where_the_device_has_no_such_atomics():
    with pytest.raises(lw.CompileError, match="the metal device has no atomics on i64"):
        run(PASS, update("add", "i64"), "metal")
