"""Loads and stores a run of the lanes' records, less the lanes that are off and unused fields."""

from collections.abc import Iterator

from lanewise.analysis.points_to import access_size
from lanewise.analysis.wide_accesses import WideAccess
from lanewise.backends.cpu.accesses import Operand, VectorAccess, store_unmasked
from lanewise.backends.cpu.prefetches import prefetch
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import types


class MaskedRun(VectorAccess):
    def __init__(self, vectors: Vectors, access: WideAccess, start: str) -> None:
        first, self.access, self.start = access.first, access, start
        bits = types.integer(8 * access_size(first), signed=False)
        load = vectors.load_instruction(*access.offsets)
        super().__init__(vectors, first.operands[0], bits, load)
        self.items = access.width * vectors.count
        self.run = f"<{self.items} x {self.element}>"
        # Zen 5 does not prefetch a stream of masked accesses, and takes four times as long over it.
        if self.pointer.type is types.GLOBAL and not vectors.is_at_edge:
            prefetch(vectors, first, access.width)

    def _pieces(self) -> Iterator[tuple[Operand, Operand]]:
        """The pointer and the mask of each vector in the run."""
        vectors, width, fields = self.vectors, self.access.width, self.access.fields
        count, lanes = vectors.count, vectors.mask or vectors.masks.full
        owners = [k // width if k % width in fields else count for k in range(self.items)]
        for k in range(0, self.items, count):
            at, own = self.writer.offset(self.start, k, self.element), owners[k : k + count]
            mask = vectors.shuffle(vectors.masks.type, lanes, "zeroinitializer", own)
            yield ("ptr align 1", at), self.flags(mask)

    def _copy_records(self, source: str, target: str) -> None:
        value, size = self.writer.value, self.access.width * self.size
        with self.vectors.each_lane() as (lane,):
            old, new = (self.writer.offset(run, lane, f"[{size} x i8]") for run in (source, target))
            record = value(f"{self.load} i{8 * size}, ptr {old}, align 1")
            self.writer.do(f"store i{8 * size} {record}, ptr {new}, align 1")

    def read(self) -> str:
        vectors, writer, width = self.vectors, self.writer, self.access.width
        if not vectors.target.has_masks:  # read a run whole if it is in one page, or else copy it
            held, fits = writer.slot(self.run), self.is_within_page(self.start, self.items)
            with writer.when(writer.negate(fits)):
                self._copy_records(self.start, held)
            source = writer.value(f"select i1 {fits}, ptr {self.start}, ptr {held}")
            run = writer.value(f"{self.load} {self.run}, ptr {source}, align 1")
            return writer.value(f"freeze {self.run} {run}")
        pieces = [self.masked_load("load", *piece) for piece in self._pieces()]
        pieces += ["poison"] * ((1 << (width - 1).bit_length()) - width)
        padded = f"<{len(pieces) * vectors.count} x {self.element}>"
        run = writer.value(f"freeze {padded} {vectors.join(self.element, pieces, vectors.count)}")
        return vectors.shuffle(padded, run, "poison", range(self.items))

    def write(self, pieces: list[str], streams: str | None) -> None:
        vectors = self.vectors

        def whole() -> None:
            store_unmasked(vectors, self.start, pieces, self.element, self.size, streams)

        def part() -> None:
            if self.lacks_masks:
                held = self.writer.slot(self.run)
                store_unmasked(vectors, held, pieces, self.element, self.size, None)
                self._copy_records(held, self.start)
                return
            for value, piece in zip(pieces, self._pieces(), strict=True):
                self.masked_store("store", self.wide, value, *piece)

        self.full_or_masked(vectors.mask or vectors.masks.full, whole, part)
