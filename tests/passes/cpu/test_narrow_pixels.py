from tests.passes.support import (
    find,
    in_lanes,
    leaves_alone,
    run,
)

PASS = "narrow_pixels"


def scaled(factor, element="u8"):
    return f"""
    %i: i64 = index [0]
    %at: global = address %x, %i, i64(4)
    %pixel: {element} = load %at
    %wide: i32 = convert %pixel
    %product: i32 = mul %wide, i32({factor})
    %high: i32 = shr %product, i32(8)
    %low: u8 = convert %high
    store %at, %low
    """


def shift_bits(module):
    return [op.type.bits for op in find(run(PASS, module), "shr")]


def test_arithmetic_on_bytes_is_done_in_16_bits_if_it_fits():
    assert shift_bits(in_lanes(16, scaled(257))) == [16]
    assert shift_bits(in_lanes(16, scaled(258))) == [32]


def test_wider_elements_and_too_few_lanes_to_fill_a_register_are_left_alone():
    assert leaves_alone(PASS, in_lanes(16, scaled(3, "u32")))
    assert leaves_alone(PASS, in_lanes(8, scaled(3)))
