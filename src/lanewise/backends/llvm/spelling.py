"""Spells the IR's types and constants in LLVM text."""

import struct
from collections.abc import Sequence

from lanewise.ir import types
from lanewise.ir.types import Type

_SUFFIXES = {"float": "f32", "double": "f64", "ptr": "p0"}


def scalar_type(type_: Type) -> str:
    """Spell a type. The 16-bit floats are held as their bits."""
    if type_.is_float and type_.bits > 16:
        return "float" if type_.bits == 32 else "double"
    return "ptr" if type_.is_pointer else f"i{type_.bits}"


def suffix(llvm_type: str) -> str:
    """Spell a type as the name of an intrinsic has it."""
    if not llvm_type.startswith("<"):
        return _SUFFIXES.get(llvm_type, llvm_type)
    count, _, element = llvm_type[1:-1].split()
    return f"v{count}{suffix(element)}"


def constant_array(element: Type, values: Sequence[float]) -> str:
    items = ", ".join(f"{scalar_type(element)} {literal(element, value)}" for value in values)
    return f"constant [{len(values)} x {scalar_type(element)}] [{items}]"


def literal(type_: Type, value: float) -> str:
    if type_ is types.BOOL:
        return "true" if value else "false"
    if type_.is_pointer:
        return "null"
    if type_ is types.F16:
        return str(struct.unpack("<h", struct.pack("<e", value))[0])
    if type_ is types.BF16:
        return str(struct.unpack("<hh", struct.pack("<f", value))[1])
    if type_.is_float:
        return "0x" + struct.pack(">d", value).hex()
    return str(types.integer(type_.bits, signed=True).wrap(int(value)))
