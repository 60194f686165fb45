"""Elementary functions that vectorise, and give the same bits on every device.

A function takes arguments that are all `f32` or all `f64`, and returns that type. Nothing here is
contracted or reassociated, and `f32` functions use only 32-bit values. This module imports
nothing, so a kernel pays only for the families that it calls.
"""

_FAMILIES = {
    "error_function": "erf erfc",
    "exponential": "exp exp2 expm1",
    "gamma_function": "gamma lgamma",
    "hyperbolic": "sinh cosh tanh",
    "inverse_hyperbolic": "asinh acosh atanh",
    "inverse_trigonometric": "asin acos atan atan2",
    "log_sums": "logaddexp logaddexp2",
    "logarithm": "log log2 log10 log1p",
    "power": "pow",
    "remainders": "fmod remainder",
    "representation": "frexp ldexp nextafter spacing ulp",
    "roots": "cbrt hypot",
    "trigonometric": "sin cos tan",
}

# The submodule that defines each function.
FUNCTIONS: dict[str, str] = {
    name: module for module, names in _FAMILIES.items() for name in names.split()
}
