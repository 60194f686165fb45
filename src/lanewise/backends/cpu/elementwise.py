"""Pure operations, on scalars or on vectors alike. None may trap or give poison in any lane."""

from collections.abc import Callable

from lanewise.backends.cpu.vectors import Vectors, suffix
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Op
from lanewise.ir.types import Type

_FLAGS = {None: "", "fused": "contract ", "fast": "contract reassoc arcp afn nsz "}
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


class Arithmetic:
    """Instructions on one type, at one width."""

    def __init__(
        self, vectors: Vectors, type_: Type, varying: bool, mode: str | None = None
    ) -> None:
        self.vectors, self.type, self.varying = vectors, type_, varying
        self.value, self.text = vectors.writer.value, vectors.type(type_, varying)
        self.flags, self.mode = _FLAGS[mode], mode
        self.sign = "s" if type_.kind == "i" else "u"

    def of(self, type_: Type) -> "Arithmetic":
        return Arithmetic(self.vectors, type_, self.varying)

    def constant(self, value: float) -> str:
        return self.vectors.constant(self.type, value, self.varying)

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
        test = self.vectors.type(types.BOOL, self.varying)
        return self.value(f"select {test} {condition}, {self.text} {a}, {self.text} {b}")

    def intrinsic(self, name: str, *operands: str) -> str:
        return self.vectors.intrinsic(name, self.text, *operands, flags=self.flags)

    def defined(self, name: str, a: str) -> str:
        """An intrinsic whose last operand asks for no poison."""
        return self.vectors.writer.call(
            self.text, f"@llvm.{name}.{suffix(self.text)}", (self.text, a), ("i1", "false")
        )

    def cast(self, name: str, a: str, target: "Arithmetic") -> str:
        return self.value(f"{name} {self.text} {a} to {target.text}")

    def convert(self, a: str, type_: Type) -> str:
        source, target = self.type, self.of(type_)
        if types.F16 in (source, type_):
            half = self.vectors.wide("half") if self.varying else "half"
            if source is types.F16:
                real = self.value(f"bitcast {self.text} {a} to {half}")
                return self.value(f"fpext {half} {real} to {target.text}")
            real = self.value(f"fptrunc {self.text} {a} to {half}")
            return self.value(f"bitcast {half} {real} to {target.text}")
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

    def _saturate(self, a: str, target: "Arithmetic") -> str:
        """LLVM's own saturating conversion is not vectorised on x86."""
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
        zero, one, signed = self.constant(0), self.constant(1), self.sign == "s"
        # The divisors 0 and -1 are set aside, since the instruction traps on them.
        special = (
            self.compare(ops.WITHIN, self.binary("add", b, one), self.constant(2))
            if signed
            else self.compare(ops.EQ, b, zero)
        )
        divisor = self.select(special, one, b)
        if self.varying and not known and self.type.bits <= 32:
            real = self.of(
                types.F64 if self.type.bits == 32 else types.F32
            )  # wide enough to be exact
            ratio = real.binary("div", self.convert(a, real.type), self.convert(divisor, real.type))
            quotient = real.cast(
                f"fpto{self.sign}i", real.intrinsic("floor", ratio) if signed else ratio, self
            )
        else:
            quotient = self.binary(f"{self.sign}div", a, divisor)
            if signed:
                rest, truth = self.binary("srem", a, divisor), self.of(types.BOOL)
                opposite = self.compare(ops.LT, self.binary("xor", rest, divisor), zero)
                down = truth.binary("and", self.compare(ops.NE, rest, zero), opposite)
                quotient = self.binary("add", quotient, truth.cast("sext", down, self))
        return self.select(
            special,
            self.select(self.compare(ops.EQ, b, zero), zero, self.binary("sub", zero, a)),
            quotient,
        )

    def modulo(self, a: str, b: str, known: bool) -> str:
        rest = self.binary("sub", a, self.binary("mul", self.floor_divide(a, b, known), b))
        return self.select(self.compare(ops.EQ, b, self.constant(0)), self.constant(0), rest)

    def high_product(self, a: str, b: str) -> str:
        if self.type.bits == 64 and self.varying:
            return self._high_product_by_halves(a, b)
        element = f"i{2 * self.type.bits}"
        wide = self.vectors.wide(element) if self.varying else element
        extend = "sext" if self.sign == "s" else "zext"
        x, y = (self.value(f"{extend} {self.text} {v} to {wide}") for v in (a, b))
        count = f"splat ({element} {self.type.bits})" if self.varying else self.type.bits
        high = self.value(f"lshr {wide} {self.value(f'mul {wide} {x}, {y}')}, {count}")
        return self.value(f"trunc {wide} {high} to {self.text}")

    def _high_product_by_halves(self, a: str, b: str) -> str:
        do, half, low = self.binary, self.constant(32), self.constant(0xFFFFFFFF)
        (a0, a1), (b0, b1) = ((do("and", v, low), do("lshr", v, half)) for v in (a, b))
        first = do("add", do("mul", a1, b0), do("lshr", do("mul", a0, b0), half))
        second = do("add", do("mul", a0, b1), do("and", first, low))
        high = do(
            "add", do("mul", a1, b1), do("add", do("lshr", first, half), do("lshr", second, half))
        )
        for x, y in ((a, b), (b, a)) if self.sign == "s" else ():
            high = do("sub", high, do("and", do("ashr", x, self.constant(63)), y))
        return high

    def reciprocal_root(self, a: str) -> str:
        vectors, target = self.vectors, self.vectors.target
        width = 16 if target.has("avx512f") else 8 if target.has("avx") or target.has("avx2") else 4
        if (
            not (self.mode == "fast" and self.type is types.F32 and self.varying and target.is_x86)
            or vectors.count < width
        ):
            return self.binary("div", self.constant(1), self.intrinsic("sqrt", a))
        part = f"<{width} x float>"
        name = {16: "avx512.rsqrt14.ps.512", 8: "avx.rsqrt.ps.256", 4: "sse.rsqrt.ps"}[width]
        extra = [(part, "zeroinitializer"), ("i16", "-1")] if width == 16 else []
        pieces = vectors.split(self.text, a, width)
        pieces = [vectors.writer.call(part, f"@llvm.x86.{name}", (part, p), *extra) for p in pieces]
        return vectors.join("float", pieces, width)


Rule = Callable[..., str]

# Each rule takes the arithmetic of the last operand's type, the operation, and the operands.
_RULES: dict[ops.Opcode, Rule] = {
    **dict.fromkeys(_INSTRUCTIONS, lambda m, op, a, b: m.binary(_INSTRUCTIONS[op.code], a, b)),
    **dict.fromkeys(_INTRINSICS, lambda m, op, *xs: m.intrinsic(_INTRINSICS[op.code], *xs)),
    **dict.fromkeys(_PREDICATES, lambda m, op, a, b: m.compare(op.code, a, b)),
    ops.FLOORDIV: lambda m, op, a, b: m.floor_divide(a, b, isinstance(op.operands[1], Const)),
    ops.MOD: lambda m, op, a, b: m.modulo(a, b, isinstance(op.operands[1], Const)),
    ops.MULHI: lambda m, op, a, b: m.high_product(a, b),
    ops.NEG: lambda m, op, a: (
        m.value(f"fneg {m.text} {a}") if m.type.is_float else m.binary("sub", m.constant(0), a)
    ),
    ops.ABS: lambda m, op, a: (
        m.intrinsic("fabs", a) if m.type.is_float else m.defined("abs", a) if m.sign == "s" else a
    ),
    ops.MIN: lambda m, op, a, b: m.intrinsic(f"{m.sign}min", a, b),
    ops.MAX: lambda m, op, a, b: m.intrinsic(f"{m.sign}max", a, b),
    ops.RSQRT: lambda m, op, a: m.reciprocal_root(a),
    ops.NOT: lambda m, op, a: m.binary("xor", a, m.constant(-1)),
    ops.SHL: lambda m, op, a, b: m.shift(a, b, left=True),
    ops.SHR: lambda m, op, a, b: m.shift(a, b, left=False),
    ops.CLZ: lambda m, op, a: m.defined("ctlz", a),
    ops.CTZ: lambda m, op, a: m.defined("cttz", a),
    ops.SELECT: lambda m, op, c, a, b: m.select(c, a, b),
    ops.CONVERT: lambda m, op, a: m.convert(a, op.type),
    ops.BITCAST: lambda m, op, a: m.cast("bitcast", a, m.of(op.type)),
}
CODES = frozenset(_RULES)


def emit(vectors: Vectors, op: Op) -> str:
    varying = vectors.lanes.varies(op)
    mode = op.attr if op.code.attribute == "mode" else None
    arithmetic = Arithmetic(vectors, op.operands[-1].type, varying, mode)
    return _RULES[op.code](arithmetic, op, *(vectors.get(value, varying) for value in op.operands))
