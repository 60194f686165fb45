"""Writes pure operations, within what every OpenCL driver must take."""

from typing import Self

from lanewise.backends.llvm.instructions import RULES, Instructions, Rule
from lanewise.backends.llvm.spelling import literal
from lanewise.backends.llvm.writer import Writer
from lanewise.backends.spirv import calls
from lanewise.ir import ops, types
from lanewise.ir.idioms import unsigned
from lanewise.ir.nodes import Op
from lanewise.ir.types import Type

_UNSIGNED = {8: "uchar", 16: "ushort", 32: "uint"}


class Arithmetic(Instructions):
    """Instructions with no fast-math flags, so that a driver neither contracts nor reassociates."""

    def __init__(self, writer: Writer, type_: Type, mode: str | None = None) -> None:
        super().__init__(writer, type_, calls.spell(type_))
        self.mode = mode

    def of(self, type_: Type) -> Self:
        return type(self)(self.writer, type_)

    def constant(self, value: float) -> str:
        return literal(self.type, value)

    def builtin(self, name: str, *operands: str) -> str:
        return calls.call(self.writer, self.text, name, *((self.type, x) for x in operands))

    def cast(self, name: str, a: str, target: Self) -> str:
        """Cast, with a call for `trunc`: LLVM 22 folds a `zext` of one into an invalid `and`."""
        if name != "trunc":
            return super().cast(name, a, target)
        function = f"convert_{_UNSIGNED[target.type.bits]}"
        return calls.call(self.writer, target.text, function, (unsigned(self.type), a))

    def convert_half(self, a: str, target: Self) -> str:
        """Convert through memory, since a device need not have registers of 16-bit floats."""
        writer, slot = self.writer, self.writer.slot("i16")
        place: list[calls.Argument] = [(types.U64, "0"), ((types.PRIVATE, types.F16), slot)]
        if self.type is types.F16:
            writer.store("i16", a, slot)
            return calls.call(writer, "float", "vload_half", *place)
        calls.call(writer, "void", "vstore_half_rte", (types.F32, a), *place)
        return writer.load("i16", slot)

    def high_product(self, a: str, b: str) -> str:
        return self.builtin("mul_hi", a, b)

    def reciprocal_root(self, a: str) -> str:
        if self.mode:
            return self.builtin("rsqrt", a)
        return self.binary("div", self.constant(1), self.intrinsic("sqrt", a))

    def trailing_zeros(self, a: str) -> str:
        """Count them with `popcount`, since OpenCL 1.2 has no `ctz`."""
        below = self.binary("add", a, self.constant(-1))
        zeros = self.binary("xor", a, self.constant(-1))
        return self.builtin("popcount", self.binary("and", below, zeros))

    def reverse_bits(self, a: str) -> str:
        """Reverse by shifts and masks, since SPIR-V's own instruction is for shaders."""
        do, bits = self.binary, self.type.bits
        for step in (1 << k for k in range(bits.bit_length() - 1)):
            low, count = self.constant(((1 << bits) - 1) // ((1 << step) + 1)), self.constant(step)
            a = do("or", do("shl", do("and", a, low), count), do("and", do("lshr", a, count), low))
        return a


ALL_RULES: dict[ops.Opcode, Rule] = {
    **RULES,
    ops.BIT_REVERSE: lambda m, op, *xs: m.reverse_bits(*xs),
    ops.POPCOUNT: lambda m, op, *xs: m.builtin("popcount", *xs),
    ops.CLZ: lambda m, op, *xs: m.builtin("clz", *xs),
    ops.CTZ: lambda m, op, *xs: m.trailing_zeros(*xs),
    ops.MATH: lambda m, op, *xs: m.builtin(op.attr, *xs),
}


def emit(writer: Writer, op: Op, *operands: str) -> str:
    mode = op.attr if op.code.attribute == "mode" else None
    return ALL_RULES[op.code](Arithmetic(writer, op.operands[-1].type, mode), op, *operands)
