"""The types of IR values. Each exists once, so compare them with `is`."""

import math
import struct


class Type:
    """A scalar or a pointer. `kind` is "b", "i", "u", "f", "p", or "v" for no value."""

    __slots__ = ("bits", "high", "is_float", "is_int", "is_pointer", "kind", "low", "name", "size")

    def __init__(self, name: str, kind: str, bits: int) -> None:
        self.name, self.kind, self.bits = name, kind, bits
        self.size = (bits + 7) // 8
        self.is_int, self.is_float, self.is_pointer = kind in "iu", kind == "f", kind == "p"
        self.low = -(1 << bits - 1) if kind == "i" else 0
        self.high = self.low + (1 << bits) - 1
        BY_NAME[name] = self

    def __repr__(self) -> str:
        return self.name

    def wrap(self, number: int) -> int:
        """The integer of this type that equals `number` modulo its width."""
        return (number - self.low) % (1 << self.bits) + self.low

    def holds(self, low: int, high: int) -> bool:
        return self.low <= low and high <= self.high

    def round(self, number: float) -> float:
        """The nearest float of this type."""
        if self.bits == 64 or not math.isfinite(number):
            return number
        code = "e" if self is F16 else "f"
        try:
            packed = struct.pack("<" + code, number)
        except OverflowError:
            return math.copysign(math.inf, number)
        if self is BF16:
            bits = int.from_bytes(packed, "little")
            packed = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).to_bytes(4, "little")
        return float(struct.unpack("<" + code, packed)[0])


BY_NAME: dict[str, Type] = {}

VOID = Type("void", "v", 0)
BOOL = Type("bool", "b", 1)
I8, I16, I32, I64 = (Type(f"i{bits}", "i", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type(f"u{bits}", "u", bits) for bits in (8, 16, 32, 64))
# The 16-bit floats are only stored, selected and converted; their arithmetic is done in f32.
F16, BF16 = Type("f16", "f", 16), Type("bf16", "f", 16)
F32, F64 = Type("f32", "f", 32), Type("f64", "f", 64)
# Python's float: f64 where the device has it, else f32. A pass settles that for each target.
FLOAT = Type("float", "f", 64)

# Pointers, by address space. They count in bytes.
GLOBAL, SHARED, PRIVATE, CONSTANT = (
    Type(space, "p", 64) for space in ("global", "shared", "private", "constant")
)
# A pointer into any of them, where paths meet. It lasts until calls are inlined.
GENERIC = Type("generic", "p", 64)


def integer(bits: int, *, signed: bool) -> Type:
    return BY_NAME[f"{'i' if signed else 'u'}{bits}"]
