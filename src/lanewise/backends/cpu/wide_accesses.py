"""Writes the accesses to a pixel's channels or a struct's fields as wide ones and shuffles."""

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

    def add(self, found: Iterable[WideAccess]) -> None:
        self.of.update((op, access) for access in found for op in access.offsets)

    def serves(self, op: Op) -> bool:
        vectors, access = self.vectors, self.of.get(op)
        if access is None or not access.is_block:
            return access is not None and vectors.mask is None and vectors.count > 1
        # The members' addresses have one form, so all give the same answer.
        fits = vectors.count >= access.width and op.operands[0] in vectors.offsets
        return fits and (op.code is ops.LOAD or vectors.mask is None)

    def _block(self, op: Op) -> tuple[Offsets, int]:
        access = self.of[op]
        return self.vectors.offsets[op.operands[0]], access.start - access.offsets[op]

    def _start(self, op: Op) -> str:
        access, pointer = self.of[op], self.vectors.scalar(op.operands[0])
        back = access.start - access.offsets[op]
        return self.writer.value(f"getelementptr i8, ptr {pointer}, i64 {back}")

    def load(self, op: Op) -> str:
        """Give one field. The first loads them all, as integers, since their types may differ."""
        vectors, access, bits = self.vectors, self.of[op], f"i{8 * op.type.size}"
        load = vectors.load_instruction(*access.offsets)
        if op is access.first and access.is_block:
            self._loaded[id(access)] = Blocks(vectors, op.type.size).load(*self._block(op), load)
        elif op is access.first:
            total = access.width * vectors.count
            wide = f"<{total} x {bits}>"
            run = self.writer.value(f"{load} {wide}, ptr {self._start(op)}, align 1")
            self._loaded[id(access)] = Transposer(vectors, op.type.size, access.width).to_fields(
                run
            )
        items = self._loaded[id(access)][(access.offsets[op] - access.start) // op.type.size]
        return self.writer.value(
            f"bitcast {vectors.wide(bits)} {items} to {vectors.type(op.type, True)}"
        )

    def store(self, op: Op, streams: str | None) -> None:
        vectors, access = self.vectors, self.of[op]
        if op is not [*access.offsets][-1]:
            return
        count, size = vectors.count, op.operands[1].type.size
        bits = f"i{8 * size}"
        fields = [
            self.writer.value(
                f"bitcast {vectors.type(v.type, True)} {vectors.vector(v)} to {vectors.wide(bits)}"
            )
            for v in (
                store.operands[1]
                for store in sorted(access.offsets, key=access.offsets.__getitem__)
            )
        ]
        if access.is_block:
            Blocks(vectors, size).store(*self._block(op), fields)
            return
        transposer, start = Transposer(vectors, size, access.width), self._start(op)
        if vectors.target.is_x86:
            pieces = transposer.to_pieces(fields)
            accesses.store_unmasked(vectors, start, pieces, bits, size, streams)
        else:
            run = transposer.to_run(fields)
            self.writer.do(f"store <{access.width * count} x {bits}> {run}, ptr {start}, align 1")
