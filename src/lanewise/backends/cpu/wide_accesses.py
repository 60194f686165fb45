"""Loads and stores of whole records, as wide accesses and shuffles."""

from collections.abc import Iterable

from lanewise.analysis.wide_accesses import WideAccess
from lanewise.backends.cpu import accesses
from lanewise.backends.cpu.blocks import Blocks
from lanewise.backends.cpu.transposes import Transposer
from lanewise.backends.cpu.vectors import Offsets, Vectors
from lanewise.ir import ops
from lanewise.ir.nodes import Op


class WideAccesses:
    def __init__(self, vectors: Vectors) -> None:
        self.vectors, self.writer = vectors, vectors.writer
        self.of: dict[Op, WideAccess] = {}
        self._loaded: dict[int, list[str]] = {}

    def add(self, records: Iterable[WideAccess]) -> None:
        self.of.update((op, record) for record in records for op in record.offsets)

    def serves(self, op: Op) -> bool:
        vectors, record = self.vectors, self.of.get(op)
        if record is None or not record.is_block:
            return record is not None and vectors.mask is None and vectors.count > 1
        # The members' addresses have one form, so all give the same answer.
        fits = vectors.count >= record.width and op.operands[0] in vectors.offsets
        return fits and (op.code is ops.LOAD or vectors.mask is None)

    def _block(self, op: Op) -> tuple[Offsets, int]:
        record = self.of[op]
        return self.vectors.offsets[op.operands[0]], record.start - record.offsets[op]

    def _start(self, op: Op) -> str:
        record, pointer = self.of[op], self.vectors.scalar(op.operands[0])
        back = record.start - record.offsets[op]
        return self.writer.value(f"getelementptr i8, ptr {pointer}, i64 {back}")

    def load(self, op: Op) -> str:
        """The items are moved as integers, since a record's fields need not share a type."""
        vectors, record, bits = self.vectors, self.of[op], f"i{8 * op.type.size}"
        load = vectors.load_instruction(*record.offsets)
        if op is record.first and record.is_block:
            self._loaded[id(record)] = Blocks(vectors, op.type.size).load(*self._block(op), load)
        elif op is record.first:
            total = record.width * vectors.count
            wide = f"<{total} x {bits}>"
            run = self.writer.value(f"{load} {wide}, ptr {self._start(op)}, align 1")
            self._loaded[id(record)] = Transposer(vectors, op.type.size, record.width).to_fields(
                run
            )
        items = self._loaded[id(record)][(record.offsets[op] - record.start) // op.type.size]
        return self.writer.value(
            f"bitcast {vectors.wide(bits)} {items} to {vectors.type(op.type, True)}"
        )

    def store(self, op: Op, streams: str | None) -> None:
        vectors, record = self.vectors, self.of[op]
        if op is not [*record.offsets][-1]:
            return
        count, size = vectors.count, op.operands[1].type.size
        bits = f"i{8 * size}"
        fields = [
            self.writer.value(
                f"bitcast {vectors.type(v.type, True)} {vectors.vector(v)} to {vectors.wide(bits)}"
            )
            for v in (
                store.operands[1]
                for store in sorted(record.offsets, key=record.offsets.__getitem__)
            )
        ]
        if record.is_block:
            Blocks(vectors, size).store(*self._block(op), fields)
            return
        transposer, start = Transposer(vectors, size, record.width), self._start(op)
        if vectors.target.is_x86:
            accesses.store_whole(vectors, start, transposer.to_pieces(fields), bits, size, streams)
        else:
            run = transposer.to_run(fields)
            self.writer.do(f"store <{record.width * count} x {bits}> {run}, ptr {start}, align 1")
