"""The real scalar types of the language, and NumPy 2's rules for combining them."""

from typing import Any

from lanewise.ir import types
from lanewise.language.scalars import scalar_class, scalar_name

BY_NAME: dict[str, "Kind"] = {}


class Kind:
    """A real scalar type. A weak one is Python's `int` or `float`, and adapts to what it meets."""

    __slots__ = ("is_float", "is_half", "is_int", "name", "type", "weak")

    def __init__(self, name: str, type_: types.Type, *, weak: bool = False) -> None:
        self.name, self.type, self.weak = name, type_, weak
        self.is_int, self.is_float = type_.is_int, type_.is_float
        self.is_half = type_.is_float and type_.bits == 16
        BY_NAME[name] = self

    def __repr__(self) -> str:
        return self.name

    @property
    def cls(self) -> Any:
        return bool if self is BOOL else scalar_class(self.name)


for _type in types.BY_NAME.values():
    Kind(_type.name, _type, weak=_type is types.FLOAT)
INT = Kind("int", types.I64, weak=True)
BOOL, FLOAT, I64, U64, F16, BF16, F32, F64 = (
    BY_NAME[name] for name in ("bool", "float", "i64", "u64", "f16", "bf16", "f32", "f64")
)

# Each complex type, by the kind of its parts.
COMPLEX_NAMES = {FLOAT: "complex", F32: "c64", F64: "c128"}
COMPLEX_PARTS = {name: kind for kind, name in COMPLEX_NAMES.items()}


def of_class(cls: object) -> Kind | None:
    return BY_NAME.get(scalar_name(cls) or "")


def strong(kind: Kind) -> Kind:
    """The NumPy type that a Python number becomes when nothing else decides."""
    return I64 if kind is INT else F64 if kind is FLOAT else kind


def float_for(kind: Kind) -> Kind:
    """The smallest float that NumPy deems to hold a kind."""
    if kind.is_float:
        return strong(kind)
    return F16 if kind.type.bits <= 8 else F32 if kind.type.bits == 16 else F64


def promote(a: Kind, b: Kind) -> Kind | None:
    """The kind of `a + b`. None for `u64` with a signed type, which NumPy would make a float."""
    a, b = INT if a is BOOL else a, INT if b is BOOL else b
    if a is b:
        return a
    if a.weak and b.weak:
        return FLOAT
    if a.weak or b.weak:
        weak, typed = (a, b) if a.weak else (b, a)
        return F64 if weak is FLOAT and typed.is_int else typed
    if a.is_float or b.is_float:
        if BF16 in (a, b) and min(a.type.bits, b.type.bits) == 8:
            return BF16
        a, b = float_for(a), float_for(b)
        return a if a is b else F32 if a.type.bits == b.type.bits else _wider(a, b)
    if a.type.kind == b.type.kind:
        return _wider(a, b)
    signed, unsigned = (a, b) if a.type.kind == "i" else (b, a)
    bits = max(signed.type.bits, 2 * unsigned.type.bits)
    return BY_NAME.get(f"i{bits}")


def _wider(a: Kind, b: Kind) -> Kind:
    return a if a.type.bits > b.type.bits else b
