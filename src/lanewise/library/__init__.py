"""Device code, written in the kernel language."""

from lanewise.library import math as _math

# The functions that a `math` operation of the IR may name, and the module that has each.
FUNCTIONS: dict[str, str] = {
    **{name: f"math.{module}" for name, module in _math.FUNCTIONS.items()},
    "log_base": "math.logarithm",
    "float_floordiv": "arithmetic",
    "exact_quotient": "arithmetic",
    "float_mod": "arithmetic",
    "rounded_quotient": "division",
    "rounded_root": "division",
    "f16_to_f32": "halves",
    "f32_to_f16": "halves",
    "f32_to_bf16": "halves",
    "f64_to_odd_f32": "halves",
    "f32_to_f64_bits": "doubles",
    "f64_bits_to_f32": "doubles",
}
