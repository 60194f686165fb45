"""NumPy's ufuncs on vectors and matrices. Plain Python and the compiler both run this code.

The operands become arrays, and a result of the vector's or the matrix's shape becomes one again.
Bools stay an array, so that they combine, reduce and refuse a truth value as NumPy's masks do.
"""

import operator
from typing import Any

import numpy as np

from lanewise.language.semantics import VECTOR_ARRAYS as __lw_semantics__
from lanewise.library.componentwise import Componentwise, is_display


def _has_parts(value: Any) -> bool:
    return isinstance(value, Componentwise)


def _first(value: Any) -> Any:
    return _first(value.x) if _has_parts(value) else value


def _rank(value: Any) -> int:
    return 1 + _rank(value.x) if _has_parts(value) else 0


def _model(operands: Any) -> Any:
    """The first matrix, or else the first vector."""
    found = tuple(x for rank in (2, 1) for x in operands if _rank(x) == rank)
    return found[0]


def _zero(value: Any) -> Any:
    """Zero, in the type of an operand's elements."""
    return value.dtype.type(0) if isinstance(value, np.ndarray) else type(_first(value))(0)


def as_operand(value: Any, *others: Any) -> Any:
    """Make an array of a vector or a matrix. One of Python's numbers takes the others' type."""
    if not isinstance(value, Componentwise):
        return value
    zero = _zero(value)
    if isinstance(zero, np.generic):
        return np.asarray(value)
    for other in others:
        if isinstance(other, np.ndarray | np.generic | Componentwise):
            zero = zero + _zero(other)
    return np.asarray(value, type(zero))


def _like(model: Any, result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(_like(model, part) for part in result)
    if result.ndim != _rank(model) or result.dtype == np.dtype(np.bool_):
        return result
    if result.ndim == 1:
        return type(model)(*result)
    return type(model)(*(tuple(row) for row in result))


def on_components(function: Any, *operands: Any, **options: Any) -> Any:
    """Apply a function that works on arrays element by element."""
    model = _model(operands)
    given = tuple(type(model)(x) if is_display(x) else x for x in operands)
    result = function(*(as_operand(x, *given) for x in given), **options)
    return _like(model, result) if "out" not in options else result


def _product(a: Any, b: Any) -> Any:
    """`a @ b`. With a 2-D array it is an array, since no vector fixes its shape."""
    model = _model((a, b))
    vector = type(model.x if _rank(model) == 2 else model)
    if isinstance(a, Componentwise) and isinstance(b, Componentwise):
        return operator.matmul(a, b)
    if np.ndim(b if isinstance(a, Componentwise) else a) != 1:
        return np.matmul(as_operand(a, b), as_operand(b, a))
    return a @ vector(b) if isinstance(a, Componentwise) else vector(a) @ b


def _equals(a: Any, b: Any) -> bool:
    if a.ndim != _rank(b) or a.shape != np.shape(b):
        return False
    return bool(np.all(a == as_operand(b, a)))


def apply(ufunc: Any, *operands: Any, **options: Any) -> Any:
    if ufunc is np.matmul and len(options) == 0:
        return _product(*operands)
    if ufunc.signature is not None:  # it sums over an axis, so the result is not of components
        return ufunc(*(as_operand(x, *operands) for x in operands), **options)
    first, last = operands[0], operands[-1]
    if (ufunc is np.equal or ufunc is np.not_equal) and len(options) == 0:
        # This is how NumPy spells `array == vector`, and `vector == array` too.
        if isinstance(first, np.ndarray) and first.ndim <= _rank(last):
            return _equals(first, last) == (ufunc is np.equal)
    return on_components(ufunc, *operands, **options)
