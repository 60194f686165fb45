import pytest

from lanewise.ir.remarks import collecting
from tests.passes.support import CUDA, in_lanes, leaves_alone, run, when

PASS = "remark_on_costs"


def remarks_on(body):
    found = []
    with collecting(found):
        run(PASS, in_lanes(32, f"%i: i64 = index [0]\n{body}"), CUDA)
    return [str(remark).partition(" (")[0] for remark in found]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("%n, i64(4)", "uniform store"),
        ("%i, i64(4)", "coalesced store"),
        ("%i, i64(-4)", "coalesced store"),
        ("%i, i64(12)", "strided store"),
        ("%i, %x_stride0", "scatter"),
    ],
)
def test_an_access_is_named_by_its_step_between_threads(terms, expected):
    assert remarks_on(f"%at: global = address %x, {terms}\nstore %at, f32(0)") == [expected]


def test_only_what_differs_between_threads_is_divergent_or_slow():
    for value, expected in [("%i", ["f64 arithmetic", "divergent branch"]), ("%n", [])]:
        body = f"%d: f64 = convert {value}\n%c: bool = lt %d, f64(3)\n{when('%c', '')}"
        assert remarks_on(body) == expected


def test_the_module_does_not_change():
    with collecting([]):
        assert leaves_alone(PASS, "store %x, f32(0)", CUDA)
