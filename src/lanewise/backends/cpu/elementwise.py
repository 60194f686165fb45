"""Writes pure operations, on scalars or on vectors alike."""

from typing import Self

from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.instructions import RULES, Instructions
from lanewise.backends.llvm.writer import RARELY
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Op, Value
from lanewise.ir.types import Type

_FLAGS = {None: "", "fused": "contract ", "fast": "contract reassoc arcp afn nsz "}


class Arithmetic(Instructions):
    """Instructions on one type, at one width."""

    def __init__(
        self, vectors: Vectors, type_: Type, varying: bool, mode: str | None = None
    ) -> None:
        super().__init__(vectors.writer, type_, vectors.type(type_, varying), _FLAGS[mode])
        self.vectors, self.varying, self.mode = vectors, varying, mode

    def of(self, type_: Type) -> Self:
        return type(self)(self.vectors, type_, self.varying)

    def constant(self, value: float) -> str:
        return self.vectors.constant(self.type, value, self.varying)

    def convert_half(self, a: str, target: Self) -> str:
        half = self.vectors.wide("half") if self.varying else "half"
        if self.type is types.F16:
            real = self.value(f"bitcast {self.text} {a} to {half}")
            return self.value(f"fpext {half} {real} to {target.text}")
        real = self.value(f"fptrunc {self.text} {a} to {half}")
        return self.value(f"bitcast {half} {real} to {target.text}")

    def truncate(self, a: str, target: Self) -> str:
        """Convert floats that are in range. A lane that is off may not be, and gives no poison."""
        return self.value(f"freeze {target.text} {self.cast(f'fpto{target.sign}i', a, target)}")

    def quotient(self, a: str, divisor: str, known: bool) -> str:
        if not self.varying or known or self.type.bits > 32:
            return super().quotient(a, divisor, known)
        real = self.of(types.F64 if self.type.bits == 32 else types.F32)  # wide enough to be exact
        ratio = real.binary("div", self.convert(a, real.type), self.convert(divisor, real.type))
        whole = real.intrinsic("floor", ratio) if self.sign == "s" else ratio
        return real.cast(f"fpto{self.sign}i", whole, self)

    def modulo(self, a: str, b: str, known: bool) -> str:
        """One lane has an instruction for the remainder, which a positive divisor can use."""
        if self.varying or known or self.sign == "u":
            return super().modulo(a, b, known)
        writer, zero = self.writer, self.constant(0)
        result, after = writer.slot(self.text), writer.fresh("after")
        with writer.when(self.compare(ops.LE, b, zero), RARELY):
            writer.store(self.text, super().modulo(a, b, known), result)
            writer.goto(after)
        rest = self.binary("srem", a, b)
        sign = self.binary("ashr", rest, self.constant(self.type.bits - 1))
        writer.store(self.text, self.binary("add", rest, self.binary("and", sign, b)), result)
        writer.enter(after)
        return writer.load(self.text, result)

    def high_product(self, a: str, b: str) -> str:
        if self.type.bits == 64 and self.varying:
            return self._high_product_by_halves(a, b)
        element = f"i{2 * self.type.bits}"
        wide = self.vectors.wide(element) if self.varying else element
        x, y = (self.value(f"{self.extension} {self.text} {v} to {wide}") for v in (a, b))
        count = f"splat ({element} {self.type.bits})" if self.varying else self.type.bits
        high = self.value(f"lshr {wide} {self.value(f'mul {wide} {x}, {y}')}, {count}")
        return self.value(f"trunc {wide} {high} to {self.text}")

    def _high_product_by_halves(self, a: str, b: str) -> str:
        do, half, low = self.binary, self.constant(32), self.constant(0xFFFFFFFF)
        (a0, a1), (b0, b1) = ((do("and", v, low), do("lshr", v, half)) for v in (a, b))
        first = do("add", do("mul", a1, b0), do("lshr", do("mul", a0, b0), half))
        second = do("add", do("mul", a0, b1), do("and", first, low))
        high = do("mul", a1, b1)
        high = do("add", high, do("add", do("lshr", first, half), do("lshr", second, half)))
        for x, y in ((a, b), (b, a)) if self.sign == "s" else ():
            high = do("sub", high, do("and", do("ashr", x, self.constant(63)), y))
        return high

    def reciprocal_root(self, a: str) -> str:
        vectors, target = self.vectors, self.vectors.target
        width = 16 if target.has("avx512f") else 8 if target.has("avx") or target.has("avx2") else 4
        is_fast = self.mode == "fast" and self.type is types.F32 and target.is_x86
        if not (is_fast and self.varying and vectors.count >= width):
            return self.binary("div", self.constant(1), self.intrinsic("sqrt", a))
        part = f"<{width} x float>"
        name = {16: "avx512.rsqrt14.ps.512", 8: "avx.rsqrt.ps.256", 4: "sse.rsqrt.ps"}[width]
        extra = [(part, "zeroinitializer"), ("i16", "-1")] if width == 16 else []
        pieces = vectors.split(self.text, a, width)
        pieces = [vectors.writer.call(part, f"@llvm.x86.{name}", (part, p), *extra) for p in pieces]
        return vectors.join("float", pieces, width)


def emit(vectors: Vectors, op: Op) -> str:
    varying = vectors.uniformity.varies(op)
    mode = op.attr if op.code.attribute == "mode" else None
    arithmetic = Arithmetic(vectors, op.operands[-1].type, varying, mode)
    operands = [vectors.get(value, varying) for value in op.operands]
    if op.code is ops.SELECT and not varying and _tests_a_bit(op.operands[0]):
        condition, *arms = operands
        chosen = ", ".join(f"{arithmetic.text} {arm}" for arm in arms)
        return arithmetic.value(f"select i1 {condition}, {chosen}, !unpredictable !{{}}")
    return RULES[op.code](arithmetic, op, *operands)


def _tests_a_bit(value: Value, depth: int = 4) -> bool:
    """Whether a condition is made of single bits of data, as in a checksum.

    LLVM would make a choice on it into a branch, which no processor could predict.
    """
    if not (depth and isinstance(value, Op)):
        return False
    parts = [operand for operand in value.operands if not isinstance(operand, Const)]
    if value.code is ops.AND and isinstance(mask := value.operands[1], Const):
        return bool(value.type.is_int and mask.value.bit_count() == 1)
    is_logic = value.code in (ops.EQ, ops.NE, ops.XOR, ops.NOT, ops.CONVERT)
    return is_logic and all(_tests_a_bit(part, depth - 1) for part in parts)
