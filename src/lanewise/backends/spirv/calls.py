"""Calls built-in functions, which LLVM turns into SPIR-V instructions by their mangled names."""

from lanewise.backends.llvm.spelling import scalar_type
from lanewise.backends.llvm.writer import Writer
from lanewise.ir import types
from lanewise.ir.types import Type

SPACES = {types.PRIVATE: 0, types.GLOBAL: 1, types.CONSTANT: 2, types.SHARED: 3}
_CODES = {
    **dict(zip((types.I8, types.I16, types.I32, types.I64), "csil", strict=True)),
    **dict(zip((types.U8, types.U16, types.U32, types.U64), "htjm", strict=True)),
    types.BOOL: "b",
    types.F16: "Dh",
    types.F32: "f",
    types.F64: "d",
}

# An operand's type, or a pointer's space and element; then its value.
Argument = tuple[Type | tuple[Type, Type], str]


def spell(type_: Type) -> str:
    if type_ is types.VOID:
        return "void"
    return f"ptr addrspace({SPACES[type_]})" if type_.is_pointer else scalar_type(type_)


def _code(type_: Type | tuple[Type, Type]) -> str:
    if isinstance(type_, Type):
        return _CODES[type_]
    space, element = type_
    return f"P{f'U3AS{SPACES[space]}' if SPACES[space] else ''}{_CODES[element]}"


def call(writer: Writer, result: str, name: str, *arguments: Argument) -> str:
    symbol = f"@_Z{len(name)}{name}{''.join(_code(type_) for type_, _ in arguments)}"
    spelt = [(spell(t if isinstance(t, Type) else t[0]), value) for t, value in arguments]
    return writer.call(result, symbol, *spelt)
