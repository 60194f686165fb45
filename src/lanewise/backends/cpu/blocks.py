"""Loads and stores a 16-byte block at each lane's own address, as a vector for each item."""

from lanewise.analysis.points_to import access_size
from lanewise.analysis.wide_accesses import BLOCK_BYTES
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import types
from lanewise.ir.nodes import Op


class Blocks:
    def __init__(self, vectors: Vectors, access: Op, shift: int) -> None:
        """`shift` is the distance in bytes from the access's address to its block."""
        self.vectors, self.at, self.shift = vectors, vectors.offsets[access.operands[0]], shift
        self.element, self.width = f"i{8 * access_size(access)}", BLOCK_BYTES // access_size(access)
        self.type = f"<{self.width} x {self.element}>"

    def _pointers(self) -> list[str]:
        """Give each lane's address. A lane that is off takes that of one that is on."""
        vectors, writer, at, offsets = self.vectors, self.vectors.writer, self.at, self.at.vector
        own, wide = Arithmetic(vectors, at.type, False), vectors.type(at.type, True)
        if vectors.mask:
            first = vectors.extract(wide, offsets, vectors.first_lane())
            offsets = vectors.blend(wide, offsets, vectors.splat(own.text, first))
        base, unit = writer.offset(at.base, self.shift), f"i{8 * at.unit}"
        items = (vectors.extract(wide, offsets, k) for k in range(vectors.count))
        return [writer.offset(base, own.convert(item, types.I64), unit) for item in items]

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

    def load(self, instruction: str) -> list[str]:
        """Load a vector for each item."""
        load = f"{instruction} {self.type}"
        blocks = [self.vectors.writer.value(f"{load}, ptr {p}, align 1") for p in self._pointers()]
        rows = (blocks[k :: self.width] for k in range(self.width))
        return self._transposed([self.vectors.join(self.element, row, self.width) for row in rows])

    def store(self, items: list[str]) -> None:
        """Store a vector for each item. Every lane must be on."""
        vectors, width = self.vectors, self.width
        wide = vectors.wide(self.element)
        rows = [vectors.split(wide, row, width) for row in self._transposed(items)]
        for lane, pointer in enumerate(self._pointers()):
            block = rows[lane % width][lane // width]
            vectors.writer.do(f"store {self.type} {block}, ptr {pointer}, align 1")
