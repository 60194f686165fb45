from tests.passes.support import (
    CUDA,
    find,
    kernel,
    leaves_alone,
    run,
    text,
)

PASS = "demote_doubles"
SCALED = """
%v: f32 = load %x
%wide: f64 = convert %v
%half: f64 = mul %wide, f64(0.5)
%r: f32 = convert %half
store %x, %r
"""


def test_without_doubles_the_arithmetic_is_in_singles():
    after = run(PASS, SCALED, "metal")
    assert text(after) == text("%v: f32 = load %x\n%r: f32 = mul %v, f32(0.5)\nstore %x, %r")


def test_a_message_still_gets_a_doubles_bits():
    after = run(PASS, kernel('print ["{}", ["float"], "", false] %a', "a: f64"), "metal")
    (shown,) = find(after, "print")[0].operands
    assert after.kernel.params[0].type.name == "f32"
    assert (shown.attr, shown.type.name) == ("f32_to_f64_bits", "u64")


def test_a_device_with_doubles_keeps_them():
    assert leaves_alone(PASS, SCALED, CUDA)
