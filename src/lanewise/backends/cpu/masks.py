"""Writes masks, which say which lanes are on, in the form that suits the processor.

With mask registers, a mask is LLVM's vector of i1, here called flags. Without them, LLVM packs
flags into bytes wherever they cross a branch, and unpacks them for every blend. So there a mask is
a vector of i32 that are 0 or -1, passed through an empty `asm` so that LLVM cannot narrow it again.
"""

from typing import TYPE_CHECKING

from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value

if TYPE_CHECKING:
    from lanewise.backends.cpu.vectors import Vectors

# How deep into `a and b or c` the conditions are combined as masks, not as flags.
_LOGIC_DEPTH = 4
_PURE = "nounwind willreturn memory(none)"


class Masks:
    def __init__(self, vectors: "Vectors") -> None:
        self.vectors, self.value, target = vectors, vectors.writer.value, vectors.target
        self.in_words = target.is_x86 and not target.has_masks and vectors.count >= 4
        self.flags_type = vectors.wide("i1")
        self.type = vectors.wide("i32") if self.in_words else self.flags_type
        self.full = "splat (i32 -1)" if self.in_words else "splat (i1 true)"
        self.width = min(target.vector_bits // 32, vectors.count)

    def from_flags(self, flags: str) -> str:
        if not self.in_words:
            return flags
        part = f"<{self.width} x i32>"
        words = self.value(f"sext {self.flags_type} {flags} to {self.type}")
        pieces = self.vectors.split(self.type, words, self.width)
        hidden = [self.value(f'call {part} asm "", "=x,0"({part} {p}) {_PURE}') for p in pieces]
        return self.vectors.join("i32", hidden, self.width)

    def flags(self, mask: str) -> str:
        if self.in_words:
            return self.value(f"icmp slt {self.type} {mask}, zeroinitializer")
        return mask

    def of(self, condition: Value, depth: int = _LOGIC_DEPTH) -> str:
        """The lanes, on or not, in which an IR condition holds."""
        vectors = self.vectors
        if self.in_words and vectors.uniformity.is_uniform(condition):
            return vectors.splat("i32", self.value(f"sext i1 {vectors.scalar(condition)} to i32"))
        if self.in_words and depth and isinstance(condition, Op):
            if condition.code in (ops.AND, ops.OR, ops.NOT):
                first, *second = (self.of(part, depth - 1) for part in condition.operands)
                name = condition.code.name
                return self.combine(name, first, *second) if second else self.invert(first)
        return self.from_flags(vectors.vector(condition))

    def failing(self, condition: Value) -> str:
        """The lanes that are on, and in which an IR condition does not hold."""
        return self.vectors.restrict(self.invert(self.of(condition)))

    def combine(self, name: str, a: str, b: str) -> str:
        return self.value(f"{name} {self.type} {a}, {b}")

    def invert(self, mask: str) -> str:
        return self.combine("xor", mask, self.full)

    def bits(self, mask: str) -> str:
        """A mask as an i64."""
        count = self.vectors.count
        bits = self.value(f"bitcast {self.flags_type} {self.flags(mask)} to i{count}")
        return bits if count == 64 else self.value(f"zext i{count} {bits} to i64")

    def any(self, mask: str) -> str:
        if not self.in_words:
            return self.value(f"icmp ne i64 {self.bits(mask)}, 0")
        part = f"<{self.width} x i32>"
        total, *rest = self.vectors.split(self.type, mask, self.width)
        for piece in rest:
            total = self.value(f"or {part} {total}, {piece}")
        signs = self.value(f"icmp slt {part} {total}, zeroinitializer")
        bits = self.value(f"bitcast <{self.width} x i1> {signs} to i{self.width}")
        return self.value(f"icmp ne i{self.width} {bits}, 0")

    def all(self, mask: str) -> str:
        return self.vectors.writer.negate(self.any(self.invert(mask)))
