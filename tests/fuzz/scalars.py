"""The scalar types that random kernels use, by name, with their literals and promotions."""

import numpy as np

from lanewise.language.scalars import scalar_class, scalar_name
from tests.fuzz.tree import Expr

INTEGERS = ("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64")
FLOATS = ("f32", "f64")
TYPED = INTEGERS + FLOATS
WEAK = ("int", "float")
NUMBERS = TYPED + WEAK

# Either side of the thresholds at which a compiler may narrow an `int`.
LARGE_INTS = (2**15, 46341, 2**16 + 1, 2**24 + 1, 2**30 - 1, 2**30, 2**31 - 1, 2**31, 2**32 + 5)
HUGE_INTS = (2**40 + 3, 2**53 + 1, 2**61 - 1)
FLOAT_LITERALS = (0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 1.5, 2.0, -2.75, 3.0, 1e-3, 255.0, 1e10)


def spelling(name):
    return name if name in (*WEAK, "bool") else f"lw.{name}"


def width(name):
    return 8 * np.dtype(scalar_class(name)).itemsize


def promoted(left, right):
    """The type of a sum, or None for `u64` with a signed type, which kernels refuse."""
    result = scalar_name(type(scalar_class(left)(1) + scalar_class(right)(1)))
    return None if result == "f64" and left in INTEGERS and right in INTEGERS else result


def number(value):
    return Expr("int", f"({value})" if value < 0 else str(value), bits=abs(value).bit_length())


def some_int(rng):
    if rng.random() < 0.8:
        return rng.randint(-4, 12)
    return rng.choice(LARGE_INTS + HUGE_INTS) * rng.choice((1, 1, -1))


def some_value(rng, name):
    """A Python number that fits the type, often at its edge."""
    if name == "bool":
        return rng.random() < 0.5
    if name == "int":
        return some_int(rng)
    if name not in INTEGERS:
        return rng.choice(FLOAT_LITERALS)
    limits = np.iinfo(scalar_class(name))
    edges = (limits.min, limits.max, limits.max // 2 + 1, rng.randint(limits.min, limits.max))
    return rng.choice(edges) if rng.random() < 0.3 else rng.randint(max(limits.min, -3), 9)


def literal(rng, name):
    value = some_value(rng, name)
    if name == "int":
        return number(value)
    return Expr(name, f"{spelling(name) if name in TYPED else ''}({value!r})")


def simplest(name):
    """The literal that shrinking puts in place of an expression."""
    return {"int": "1", "float": "1.0", "bool": "True"}.get(name, f"lw.{name}(1)")
