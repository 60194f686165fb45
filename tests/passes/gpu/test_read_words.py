import lanewise as lw
from lanewise.ir.printer import print_module
from tests.passes.support import (
    CUDA,
    kernel,
    layout,
    leaves_alone,
    run,
    text,
)

PASS = "read_words"


def test_a_narrow_integer_arrives_as_a_whole_word():
    after = run(PASS, kernel("store %x, %a", "x: u8[1], a: u8"), CUDA)
    assert (after.kernel.params[-1].type.name, after.kernel.params[-1].bounds) == ("i64", (0, 255))
    assert text(after) == text("%low: u8 = convert %a\nstore %x, %low")


ROUNDED = "%single: f32 = convert %a\nstore %x, %single"


def test_a_double_that_is_only_used_as_a_single_is_rounded_by_the_host():
    after = run(PASS, kernel(ROUNDED, "x: f32[1], a: f64"), CUDA)
    assert after.launch.singles == (3,) and "f64" not in print_module(after)


def test_a_double_that_is_also_used_whole_is_left_alone():
    before = kernel(f"{ROUNDED}\nstore %x, %a", "x: f32[1], a: f64")
    assert leaves_alone(PASS, before, CUDA) and run(PASS, before, CUDA).launch.singles == ()


def test_a_float_that_is_needed_whole_stays_a_double():
    def fill(a: float, y: lw.Array1[lw.f64]):
        y[lw.index()] = a

    assert layout(fill).singles == ()
