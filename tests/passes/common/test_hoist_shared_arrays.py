import pytest

import lanewise as lw
from tests.passes.support import (
    find,
    kernel,
    leaves_alone,
    outermost,
    run,
    when,
)

PASS = "hoist_shared_arrays"


def test_an_array_moves_to_the_start_with_its_size():
    inner = "%size: i64 = mul %n, i64(4)\n%tile: shared = shared %size\nstore %tile, f32(1)"
    after = run(PASS, kernel("%c: bool = lt %n, i64(9)\n" + when("%c", inner), group=[8]))
    assert outermost(after, "mul", "shared", "if") == ["mul", "shared", "if"]
    assert len(find(after, "shared")) == 1


def test_two_arrays_of_one_size_stay_two():
    body = "%a: shared = shared i64(8)\n%b: shared = shared i64(8)\nstore %a, %n\nstore %b, %n"
    assert leaves_alone(PASS, kernel(body, group=[8]))


def test_a_size_that_differs_between_threads_is_refused():
    with pytest.raises(lw.CompileError, match="must be a constant, or come from scalar arguments"):
        run(PASS, kernel("%t: i64 = thread [0]\n%a: shared = shared %t", group=[8]))
