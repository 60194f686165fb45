"""Loads and stores a 16-byte block at each lane's own address, as a vector for each item."""

from lanewise.analysis.wide_accesses import BLOCK_BYTES
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Offsets, Vectors
from lanewise.ir import types


class Blocks:
    def __init__(self, vectors: Vectors, size: int) -> None:
        self.vectors, self.value = vectors, vectors.writer.value
        self.element, self.width = f"i{8 * size}", BLOCK_BYTES // size
        self.type = f"<{self.width} x {self.element}>"

    def _pointers(self, at: Offsets, shift: int) -> list[str]:
        """Give each lane's address. A lane that is off takes that of one that is on."""
        vectors, value, offsets = self.vectors, self.value, at.vector
        own, wide = Arithmetic(vectors, at.type, False), vectors.type(at.type, True)
        if vectors.mask:
            first = value(f"extractelement {wide} {offsets}, i64 {vectors.first_lane()}")
            offsets = vectors.blend(wide, offsets, vectors.splat(own.text, first))
        base = value(f"getelementptr i8, ptr {at.base}, i64 {shift}")
        items = (value(f"extractelement {wide} {offsets}, i32 {k}") for k in range(vectors.count))
        return [
            value(f"getelementptr i{8 * at.unit}, ptr {base}, i64 {own.convert(item, types.I64)}")
            for item in items
        ]

    def _transposed(self, rows: list[str]) -> list[str]:
        """Transpose within each block, by zipping the two halves of the rows once for each bit."""
        vectors, width, half = self.vectors, self.width, self.width // 2
        lanes = range(vectors.count)
        low = [k - k % width + k % width // 2 + k % 2 * vectors.count for k in lanes]
        for _ in range(width.bit_length() - 1):
            rows = [
                vectors.shuffle(vectors.wide(self.element), a, b, [k + upper for k in low])
                for a, b in zip(rows[:half], rows[half:], strict=True)
                for upper in (0, half)
            ]
        return rows

    def load(self, at: Offsets, shift: int, instruction: str) -> list[str]:
        """Load a vector for each item. `shift` is the distance from the address to its block."""
        blocks = [
            self.value(f"{instruction} {self.type}, ptr {pointer}, align 1")
            for pointer in self._pointers(at, shift)
        ]
        rows = (blocks[k :: self.width] for k in range(self.width))
        return self._transposed([self.vectors.join(self.element, row, self.width) for row in rows])

    def store(self, at: Offsets, shift: int, items: list[str]) -> None:
        """Store a vector for each item. Every lane must be on."""
        vectors, width = self.vectors, self.width
        wide = vectors.wide(self.element)
        rows = [vectors.split(wide, row, width) for row in self._transposed(items)]
        for lane, pointer in enumerate(self._pointers(at, shift)):
            block = rows[lane % width][lane // width]
            vectors.writer.do(f"store {self.type} {block}, ptr {pointer}, align 1")
