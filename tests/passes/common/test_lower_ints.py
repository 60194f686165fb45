from tests.passes.support import (
    find,
    leaves_alone,
    run,
    text,
)

PASS = "lower_ints"


def product(use):
    return f"%p: i64 = int_mul %n, %n\n{use}"


def test_a_result_that_is_needed_whole_is_checked():
    after = run(PASS, product("%c: bool = lt %p, i64(5)\nstore %x, %c"))
    (fits,) = find(after, "check")
    assert fits.attr.error == "OverflowError" and fits.operands[0].code.name == "mul_fits"
    assert find(after, "mul") and not find(after, "int_mul")


def test_a_result_whose_low_bits_are_enough_just_wraps():
    after = run(PASS, product("%low: i64 = and %p, i64(255)\nstore %x, %low"))
    assert text(after) == text("%p: i64 = mul %n, %n\n%low: i64 = and %p, i64(255)\nstore %x, %low")


def test_arithmetic_of_a_fixed_width_is_not_checked():
    assert leaves_alone(PASS, "%p: i64 = mul %n, %n\n%c: bool = lt %p, i64(5)\nstore %x, %c")
