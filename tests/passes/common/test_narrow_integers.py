import lanewise as lw
from lanewise.ir import types
from tests.compiler.support import stage
from tests.passes.support import (
    CUDA,
    F1,
    I1,
    find,
    in_lanes,
    leaves_alone,
    run,
)

PASS = "narrow_integers"


def squared(operand):
    return f"""
    %i: i64 = index [0]
    %small: i64 = and %i, i64(255)
    %square: i64 = mul {operand}, {operand}
    %third: i64 = floordiv %square, i64(3)
    store %x, %third
    """


def division_type(*arguments):
    (division,) = find(run(PASS, *arguments), "floordiv")
    return division.type.name


def test_a_varying_value_that_fits_is_computed_in_32_bits():
    assert division_type(in_lanes(8, squared("%small"))) == "i32"


def test_a_value_that_may_not_fit_stays_wide():
    assert division_type(in_lanes(8, squared("%i"))) == "i64"


def test_a_cpu_gains_nothing_on_one_lane_or_a_uniform_value_but_a_gpu_does():
    uniform = squared("%small").replace("and %i", "and %n")
    assert leaves_alone(PASS, in_lanes(1, squared("%small")))
    assert division_type(in_lanes(8, uniform)) == "i64"
    assert division_type(in_lanes(32, uniform), CUDA) == "i32"


def test_a_binary_search_runs_in_32_bits():
    def search(keys, wanted, out):
        i = lw.index()
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            if keys[middle] < wanted[i]:
                low = middle + 1
            else:
                high = middle
        out[i] = low

    loops = find(stage(search, F1, F1, I1), "loop")
    assert {param.type for loop in loops for param in loop.params} == {types.I32}
