"""Loads and stores a 16-byte block at each lane's own address, as a vector for each item."""

from lanewise.analysis.points_to import access_size, base_of
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.wide_accesses import BLOCK_BYTES
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import types
from lanewise.ir.nodes import Op, Value, Var, address_terms


def _gap(uniformity: Uniformity, pointer: Value) -> int | None:
    """The bytes from each lane's address to the next, if a fact about a stride has fixed them."""
    moving = [term for term in address_terms(pointer) if not all(map(uniformity.is_uniform, term))]
    if len(moving) != 1 or not uniformity.is_uniform(base_of(pointer)):
        return None
    ((index, stride),) = moving
    low, high = (stride.bounds if isinstance(stride, Var) else None) or (0, 1)
    return low * (uniformity.stride(index) or 0) if low == high else None


class Blocks:
    def __init__(self, vectors: Vectors, access: Op, shift: int) -> None:
        """`shift` is the distance in bytes from the access's address to its block."""
        self.vectors, self.at, self.shift = vectors, vectors.offsets[access.operands[0]], shift
        self.element, self.width = f"i{8 * access_size(access)}", BLOCK_BYTES // access_size(access)
        self.gap = _gap(vectors.uniformity, access.operands[0])
        self.type = f"<{self.width} x {self.element}>"

    def _pointers(self) -> list[str]:
        """Give each lane's address. A lane that is off takes that of one that is on."""
        vectors, writer, at, offsets = self.vectors, self.vectors.writer, self.at, self.at.vector
        own, wide = Arithmetic(vectors, at.type, False), vectors.type(at.type, True)
        if vectors.mask:
            first = vectors.extract(wide, offsets, vectors.first_lane())
            offsets = vectors.blend(wide, offsets, vectors.splat(own.text, first))
        base, unit = writer.offset(at.base, self.shift), f"i{8 * at.unit}"
        if self.gap and not vectors.mask:  # one register then serves every lane
            start = own.convert(vectors.extract(wide, offsets, 0), types.I64)
            base = writer.offset(base, start, unit)
            return [writer.offset(base, k * self.gap) for k in range(vectors.count)]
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
