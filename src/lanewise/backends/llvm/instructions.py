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
    ops.BIT_REVERSE: "bitreverse",
}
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
        self.sign = "s" if type_.kind == "i" else "u"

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
        return self.value(
            f"{f'f{name} {self.flags}' if self.type.is_float else f'{name} '}{self.text} {a}, {b}"
        )

    def compare(self, code: ops.Opcode, a: str, b: str) -> str:
        predicate = _PREDICATES[code][0 if self.type.is_float else 1 if self.sign == "s" else 2]
        return self.value(
            f"{'f' if self.type.is_float else 'i'}cmp {predicate} {self.text} {a}, {b}"
        )

    def select(self, condition: str, a: str, b: str) -> str:
        test = self.of(types.BOOL).text
        return self.value(f"select {test} {condition}, {self.text} {a}, {self.text} {b}")

    def intrinsic(self, name: str, *operands: str) -> str:
        arguments = [(self.text, operand) for operand in operands]
        return self.writer.call(
            self.text, f"@llvm.{name}.{suffix(self.text)}", *arguments, flags=self.flags
        )

    def without_poison(self, name: str, a: str) -> str:
        """Call an intrinsic whose last operand can forbid poison, and forbid it."""
        return self.writer.call(
            self.text, f"@llvm.{name}.{suffix(self.text)}", (self.text, a), ("i1", "false")
        )

    def absolute(self, a: str) -> str:
        if self.type.is_float:
            return self.intrinsic("fabs", a)
        return self.without_poison("abs", a) if self.sign == "s" else a

    def leading_zeros(self, a: str) -> str:
        return self.without_poison("ctlz", a)

    def trailing_zeros(self, a: str) -> str:
        return self.without_poison("cttz", a)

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
        return self.cast(
            "trunc" if source.bits > type_.bits else "sext" if self.sign == "s" else "zext",
            a,
            target,
        )

    def _saturate(self, a: str, target: Self) -> str:
        """Convert a float to an integer, clamped. LLVM's own form is not vectorised on x86."""
        low, high = target.type.low, target.type.high
        above = self.select(self.compare(ops.LT, self.constant(low), a), a, self.constant(low))
        if low:
            above = self.select(self.compare(ops.NE, a, a), self.constant(0), above)
        if target.type.bits < 32:
            clamped = self.select(
                self.compare(ops.LT, above, self.constant(high)), above, self.constant(high)
            )
            return self.of(types.I32).cast(
                "trunc", self.cast("fptosi", clamped, self.of(types.I32)), target
            )
        whole = self.cast(f"fpto{target.sign}i", above, target)
        return target.select(
            self.compare(ops.LT, above, self.constant(high + 1)), whole, target.constant(high)
        )

    def shift(self, a: str, count: str, *, left: bool) -> str:
        if not left and self.sign == "s":
            return self.binary(
                "ashr", a, self.intrinsic("umin", count, self.constant(self.type.bits - 1))
            )
        fits = self.compare(ops.WITHIN, count, self.constant(self.type.bits))
        return self.select(fits, self.binary("shl" if left else "lshr", a, count), self.constant(0))

    def floor_divide(self, a: str, b: str, known: bool) -> str:
        """Divide as `floordiv` does. `known` says that the divisor is a constant."""
        zero, one, signed = self.constant(0), self.constant(1), self.sign == "s"
        # The divisors 0 and -1 are set aside, since the instruction traps on them.
        special = (
            self.compare(ops.WITHIN, self.binary("add", b, one), self.constant(2))
            if signed
            else self.compare(ops.EQ, b, zero)
        )
        quotient = self.quotient(a, self.select(special, one, b), known)
        return self.select(
            special,
            self.select(self.compare(ops.EQ, b, zero), zero, self.binary("sub", zero, a)),
            quotient,
        )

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
    ops.CLZ: lambda m, op, a: m.leading_zeros(a),
    ops.CTZ: lambda m, op, a: m.trailing_zeros(a),
    ops.SELECT: lambda m, op, c, a, b: m.select(c, a, b),
    ops.CONVERT: lambda m, op, a: m.convert(a, op.type),
    ops.BITCAST: lambda m, op, a: m.cast("bitcast", a, m.of(op.type)),
}
