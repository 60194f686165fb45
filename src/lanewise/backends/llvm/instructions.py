"""Writes pure operations as LLVM instructions. None may trap or give poison, for any operands."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

from lanewise.backends.llvm.spelling import suffix
from lanewise.backends.llvm.writer import Writer
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const
from lanewise.ir.types import Type

_INSTRUCTIONS = {
    ops.ADD: "add",
    ops.SUB: "sub",
    ops.MUL: "mul",
    ops.DIV: "div",
    ops.AND: "and",
    ops.OR: "or",
    ops.XOR: "xor",
}
_INTRINSICS = {
    ops.FMA: "fma",
    ops.SQRT: "sqrt",
    ops.FLOOR: "floor",
    ops.CEIL: "ceil",
    ops.TRUNC: "trunc",
    ops.RINT: "rint",
    ops.COPYSIGN: "copysign",
    ops.POPCOUNT: "ctpop",
    ops.CLZ: "ctlz",
    ops.CTZ: "cttz",
    ops.BIT_REVERSE: "bitreverse",
}
_MAY_GIVE_POISON = ("abs", "ctlz", "cttz")  # unless a last operand forbids it
# For floats, signed integers and unsigned integers.
_PREDICATES = {
    ops.EQ: ("oeq", "eq", "eq"),
    ops.NE: ("une", "ne", "ne"),
    ops.LT: ("olt", "slt", "ult"),
    ops.LE: ("ole", "sle", "ule"),
    ops.WITHIN: ("", "ult", "ult"),
}


class Instructions(ABC):
    """Instructions on one type, which LLVM spells as `text`."""

    def __init__(self, writer: Writer, type_: Type, text: str, flags: str = "") -> None:
        self.writer, self.value = writer, writer.value
        self.type, self.text, self.flags = type_, text, flags
        self.sign, self.extension = ("s", "sext") if type_.kind == "i" else ("u", "zext")

    @abstractmethod
    def of(self, type_: Type) -> Self: ...

    @abstractmethod
    def constant(self, value: float) -> str: ...

    @abstractmethod
    def convert_half(self, a: str, target: Self) -> str:
        """Convert between f32 and the bits of an f16, in either direction."""

    @abstractmethod
    def high_product(self, a: str, b: str) -> str: ...

    @abstractmethod
    def reciprocal_root(self, a: str) -> str: ...

    def binary(self, name: str, a: str, b: str) -> str:
        opcode = f"f{name} {self.flags}" if self.type.is_float else f"{name} "
        return self.value(f"{opcode}{self.text} {a}, {b}")

    def compare(self, code: ops.Opcode, a: str, b: str) -> str:
        real, signed, unsigned = _PREDICATES[code]
        whole = signed if self.sign == "s" else unsigned
        opcode = f"fcmp {real}" if self.type.is_float else f"icmp {whole}"
        return self.value(f"{opcode} {self.text} {a}, {b}")

    def select(self, condition: str, a: str, b: str) -> str:
        test = self.of(types.BOOL).text
        return self.value(f"select {test} {condition}, {self.text} {a}, {self.text} {b}")

    def intrinsic(self, name: str, *operands: str) -> str:
        """Call an LLVM intrinsic whose operands and result have this type."""
        symbol, arguments = f"@llvm.{name}.{suffix(self.text)}", [(self.text, x) for x in operands]
        arguments += [("i1", "false")] * (name in _MAY_GIVE_POISON)
        return self.writer.call(self.text, symbol, *arguments, flags=self.flags)

    def absolute(self, a: str) -> str:
        if self.type.is_float:
            return self.intrinsic("fabs", a)
        return self.intrinsic("abs", a) if self.sign == "s" else a

    def cast(self, name: str, a: str, target: Self) -> str:
        return self.value(f"{name} {self.text} {a} to {target.text}")

    def convert(self, a: str, type_: Type) -> str:
        source, target = self.type, self.of(type_)
        if types.F16 in (source, type_):
            return self.convert_half(a, target)
        if source.is_float and type_.is_int:
            return self._saturate(a, target)
        if type_.is_float and not source.is_float:
            return self.cast(f"{self.sign}itofp", a, target)
        if source.bits == type_.bits:
            return a
        if source.is_float:
            return self.cast("fpext" if source.bits < type_.bits else "fptrunc", a, target)
        return self.cast("trunc" if source.bits > type_.bits else self.extension, a, target)

    def _saturate(self, a: str, target: Self) -> str:
        """Convert a float to an integer, clamped. LLVM's own form is not vectorised on x86."""
        low, high = self.constant(target.type.low), target.type.high
        above = self.select(self.compare(ops.LT, low, a), a, low)
        if target.type.low:
            above = self.select(self.compare(ops.NE, a, a), self.constant(0), above)
        if target.type.bits < 32:
            top, words = self.constant(high), self.of(types.I32)
            clamped = self.select(self.compare(ops.LT, above, top), above, top)
            return words.cast("trunc", self.cast("fptosi", clamped, words), target)
        whole = self.cast(f"fpto{target.sign}i", above, target)
        fits = self.compare(ops.LT, above, self.constant(high + 1))
        return target.select(fits, whole, target.constant(high))

    def shift(self, a: str, count: str, *, left: bool) -> str:
        if not left and self.sign == "s":
            count = self.intrinsic("umin", count, self.constant(self.type.bits - 1))
            return self.binary("ashr", a, count)
        fits = self.compare(ops.WITHIN, count, self.constant(self.type.bits))
        return self.select(fits, self.binary("shl" if left else "lshr", a, count), self.constant(0))

    def floor_divide(self, a: str, b: str, known: bool) -> str:
        """Divide as `floordiv` does. `known` says that the divisor is a constant."""
        zero, one = self.constant(0), self.constant(1)
        # The divisors 0 and -1 are set aside, since the instruction traps on them.
        if self.sign == "s":
            special = self.compare(ops.WITHIN, self.binary("add", b, one), self.constant(2))
        else:
            special = self.compare(ops.EQ, b, zero)
        quotient = self.quotient(a, self.select(special, one, b), known)
        aside = self.select(self.compare(ops.EQ, b, zero), zero, self.binary("sub", zero, a))
        return self.select(special, aside, quotient)

    def quotient(self, a: str, divisor: str, known: bool) -> str:
        """Divide and round down, for a divisor that is neither 0 nor -1."""
        quotient = self.binary(f"{self.sign}div", a, divisor)
        if self.sign == "u":
            return quotient
        rest, truth, zero = self.binary("srem", a, divisor), self.of(types.BOOL), self.constant(0)
        opposite = self.compare(ops.LT, self.binary("xor", rest, divisor), zero)
        down = truth.binary("and", self.compare(ops.NE, rest, zero), opposite)
        return self.binary("add", quotient, truth.cast("sext", down, self))

    def modulo(self, a: str, b: str, known: bool) -> str:
        rest = self.binary("sub", a, self.binary("mul", self.floor_divide(a, b, known), b))
        return self.select(self.compare(ops.EQ, b, self.constant(0)), self.constant(0), rest)


Rule = Callable[..., str]

# Each rule takes the arithmetic of the last operand's type, the operation, and the operands.
RULES: dict[ops.Opcode, Rule] = {
    **dict.fromkeys(_INSTRUCTIONS, lambda m, op, a, b: m.binary(_INSTRUCTIONS[op.code], a, b)),
    **dict.fromkeys(_INTRINSICS, lambda m, op, *xs: m.intrinsic(_INTRINSICS[op.code], *xs)),
    **dict.fromkeys(_PREDICATES, lambda m, op, a, b: m.compare(op.code, a, b)),
    ops.FLOORDIV: lambda m, op, a, b: m.floor_divide(a, b, isinstance(op.operands[1], Const)),
    ops.MOD: lambda m, op, a, b: m.modulo(a, b, isinstance(op.operands[1], Const)),
    ops.MULHI: lambda m, op, a, b: m.high_product(a, b),
    ops.NEG: lambda m, op, a: (
        m.value(f"fneg {m.text} {a}") if m.type.is_float else m.binary("sub", m.constant(0), a)
    ),
    ops.ABS: lambda m, op, a: m.absolute(a),
    ops.MIN: lambda m, op, a, b: m.intrinsic(f"{m.sign}min", a, b),
    ops.MAX: lambda m, op, a, b: m.intrinsic(f"{m.sign}max", a, b),
    ops.RSQRT: lambda m, op, a: m.reciprocal_root(a),
    ops.NOT: lambda m, op, a: m.binary("xor", a, m.constant(-1)),
    ops.SHL: lambda m, op, a, b: m.shift(a, b, left=True),
    ops.SHR: lambda m, op, a, b: m.shift(a, b, left=False),
    ops.SELECT: lambda m, op, c, a, b: m.select(c, a, b),
    ops.CONVERT: lambda m, op, a: m.convert(a, op.type),
    ops.BITCAST: lambda m, op, a: m.cast("bitcast", a, m.of(op.type)),
}
