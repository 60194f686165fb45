"""Shuffles between consecutive structs in memory and a vector for each field.

On NEON, LLVM makes one shuffle into the instruction for this. On x86 it moves an item at a time, so
the shuffles here stay inside 128-bit blocks, or else move whole blocks.
"""

from collections.abc import Sequence

from lanewise.analysis.wide_accesses import BLOCK_BYTES
from lanewise.backends.cpu.vectors import Vectors


class Transposer:
    def __init__(self, vectors: Vectors, size: int, width: int, *, is_masked: bool) -> None:
        self.vectors, self.count, self.width = vectors, vectors.count, width
        self.element, self.total = f"i{8 * size}", width * vectors.count
        # AVX-512 can move any item anywhere. LLVM finds that itself, unless a mask is in the way.
        can_permute = is_masked and vectors.target.has("avx512vbmi" if size == 1 else "avx512bw")
        self.block = self.count if can_permute else min(BLOCK_BYTES // size, self.count)

    def _pick(self, sources: Sequence[str], wanted: Sequence[tuple[int, int]]) -> str:
        """For each lane, the item at a (source, lane)."""
        result, wide = "poison", self.vectors.wide(self.element)
        for number in dict.fromkeys(source for source, _ in wanted):
            picks = [self.count + at if own == number else k for k, (own, at) in enumerate(wanted)]
            result = self.vectors.shuffle(wide, result, sources[number], picks)
        return result

    def _in_run(self, part: int, lane: int) -> int:
        """Give the position in memory of a part's lane. Blocks go to the parts in rotation."""
        block, item = divmod(lane, self.block)
        return (block * self.width + part) * self.block + item

    def _in_parts(self, position: int) -> tuple[int, int]:
        number, item = divmod(position, self.block)
        return number % self.width, number // self.width * self.block + item

    def to_fields(self, run: str) -> list[str]:
        shuffle, lanes = self.vectors.shuffle, range(self.count)
        wide = f"<{self.total} x {self.element}>"
        fields = [range(field, self.total, self.width) for field in range(self.width)]
        if not self.vectors.target.is_x86:
            return [shuffle(wide, run, "poison", positions) for positions in fields]
        parts = [
            shuffle(wide, run, "poison", [self._in_run(part, k) for k in lanes])
            for part in range(self.width)
        ]
        return [self._pick(parts, [*map(self._in_parts, positions)]) for positions in fields]

    def to_pieces(self, fields: list[str]) -> list[str]:
        """Interleave the fields, and give the result a vector's length at a time."""
        lanes = range(self.count)
        parts = [
            self._pick(fields, [divmod(self._in_run(part, k), self.width)[::-1] for k in lanes])
            for part in range(self.width)
        ]
        starts = range(0, self.total, self.count)
        return [self._pick(parts, [self._in_parts(start + k) for k in lanes]) for start in starts]

    def to_run(self, fields: list[str]) -> str:
        half = 1 << (self.width - 1).bit_length() - 1
        padded = [*fields, *["poison"] * (2 * half - self.width)]
        low = self.vectors.join(self.element, padded[:half], self.count)
        high = self.vectors.join(self.element, padded[half:], self.count)
        order = [k % self.width * self.count + k // self.width for k in range(self.total)]
        return self.vectors.shuffle(f"<{half * self.count} x {self.element}>", low, high, order)
