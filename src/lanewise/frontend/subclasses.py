"""Instances of subclasses of Python's numbers, and which operand an operator asks first."""

from lanewise.capture import classes
from lanewise.frontend import captures, enums, kinds, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Complex, Member, Number, Static, Struct, Val

# NumPy calls these on the other operand.
_NUMPY_HOOKS = ("__int__", "__float__", "__index__", "__array_ufunc__", "__array_priority__")


def is_numpys(value: Val) -> bool:
    """Whether a value is a NumPy scalar, which takes any other number as an array would."""
    real = value.parts[0] if isinstance(value, Complex) else value
    return isinstance(real, Number) and not real.kind.weak and real.kind is not kinds.BOOL


def number_class(value: Val) -> type | None:
    """Which of `int`, `float` and `complex` a value is nearest to, if it is a number at all."""
    if isinstance(value, Number):
        return float if value.kind.is_float else int
    if isinstance(value, Complex):
        return complex
    cls = value.tag.obj if isinstance(value, Member) else type(getattr(value, "obj", None))
    return next((base for base in (int, float) if issubclass(cls, base)), None)


def takes(left: Val, right: Val) -> bool:
    """Whether the built-in operators of a number accept the other operand."""
    mine, theirs, order = number_class(left), number_class(right), (int, float, complex)
    if mine is None or theirs is None:
        return False
    return is_numpys(left) or order.index(mine) >= order.index(theirs)


def plain(frame: Frame, value: Val, other: Val | None = None) -> Val:
    """Return the number that an instance of a subclass of `int` or `float` is, or else `value`.

    To NumPy only Python's own classes are weak, so it has 64 bits if `other` is a NumPy scalar.
    """
    base = number_class(value)
    if base is None or isinstance(value, Number | Complex):
        return value
    meets_numpy = other is not None and is_numpys(other)
    if meets_numpy:
        protocols.refuse_overrides(frame, protocols.class_of(frame, value), *_NUMPY_HOOKS)
    if isinstance(value, Member) and base is int:
        return conv.as_number(frame, value)
    if isinstance(value, Member):
        found = enums.by_data(frame, value, lambda data: data)
    else:
        assert isinstance(value, Static)
        if classes.role(type(value.obj), "real") != f"{classes.BUILTIN}{base.__name__}":
            return value
        found = captures.child(frame, value, ("attr", "real"))
    assert isinstance(found, Number)
    return conv.convert(frame, found, kinds.strong(found.kind)) if meets_numpy else found


def right_goes_first(frame: Frame, a: Val, b: Val) -> bool:
    """Whether the class of the right operand is a subclass of the left's, and not the same."""
    if not isinstance(b, Struct | Member | Static):
        return False
    left, right = (protocols.class_of(frame, side) for side in (a, b))
    return left != right and protocols.inherits(frame, right, left)
