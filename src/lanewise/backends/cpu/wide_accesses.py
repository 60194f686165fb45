"""Writes the accesses to a pixel's channels or a struct's fields as wide ones and shuffles."""

from collections.abc import Iterable

from lanewise.analysis.points_to import access_size
from lanewise.analysis.wide_accesses import WideAccess
from lanewise.backends.cpu import accesses
from lanewise.backends.cpu.blocks import Blocks
from lanewise.backends.cpu.masked_runs import MaskedRun
from lanewise.backends.cpu.transposes import Transposer
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.remarks import Kind, remark
from lanewise.passes.utils.costs import remark_on_gaps


class WideAccesses:
    def __init__(self, vectors: Vectors, found: Iterable[WideAccess]) -> None:
        self.vectors, self.writer = vectors, vectors.writer
        self.of = {op: access for access in found for op in access.offsets}
        self._loaded: dict[int, list[str]] = {}

    def serves(self, op: Op) -> bool:
        vectors, size = self.vectors, access_size(op)
        step, rest = divmod(vectors.uniformity.stride(op.operands[0]) or 0, size)
        is_strided = 1 < step <= accesses.MAX_SHUFFLED_STRIDE and not rest
        # A gather is shorter code, so an edge keeps it for the sizes that have one.
        is_masked_load = vectors.mask is not None and (size < 4 or not vectors.is_at_edge)
        if is_strided and vectors.target.has_masks and (is_masked_load or op.code is ops.STORE):
            self.of.setdefault(op, WideAccess(step, {op: 0}))  # one field of a record
        if not (access := self.of.get(op)) or not access.is_block:
            return access is not None
        # The members' addresses have one form, so all give the same answer.
        fits = vectors.count >= access.width and op.operands[0] in vectors.offsets
        return fits and (op.code is ops.LOAD or vectors.mask is None)

    def _remark(self, op: Op) -> None:
        access = self.of[op]
        if len(access.offsets) == 1:
            remark_on_gaps(op, self.vectors.uniformity, by_lane=False)
        else:
            kind = Kind.TRANSPOSED if access.is_block else Kind.INTERLEAVED
            remark(kind, op.location, op.code.name)

    def _is_masked(self, op: Op) -> bool:
        return self.vectors.mask is not None or not self.of[op].is_whole

    def _shift(self, op: Op) -> int:
        """The bytes from an access to the start of its record."""
        return self.of[op].start - self.of[op].offsets[op]

    def _transposer(self, op: Op) -> Transposer:
        size, width = access_size(op), self.of[op].width
        return Transposer(self.vectors, size, width, is_masked=self._is_masked(op))

    def load(self, op: Op) -> str:
        """Give one field. The first loads them all, as integers, since their types may differ."""
        self._remark(op)
        vectors, access, bits = self.vectors, self.of[op], f"i{8 * op.type.size}"
        load = vectors.load_instruction(*access.offsets)
        if op is access.first and access.is_block:
            self._loaded[id(access)] = Blocks(vectors, op, self._shift(op)).load(load)
        elif op is access.first:
            start = self.writer.offset(vectors.scalar(op.operands[0]), self._shift(op))
            if self._is_masked(op):
                run = MaskedRun(vectors, access, start).read()
            else:
                wide = f"<{access.width * vectors.count} x {bits}>"
                run = self.writer.value(f"{load} {wide}, ptr {start}, align 1")
            self._loaded[id(access)] = self._transposer(op).to_fields(run)
        items = self._loaded[id(access)][-self._shift(op) // op.type.size]
        wanted = vectors.type(op.type, True)
        return self.writer.value(f"bitcast {vectors.wide(bits)} {items} to {wanted}")

    def store(self, op: Op, streams: str | None) -> None:
        self._remark(op)
        vectors, access = self.vectors, self.of[op]
        if op is not [*access.offsets][-1]:
            return
        count, size = vectors.count, op.operands[1].type.size
        bits = f"i{8 * size}"
        fields = ["poison"] * access.width
        for position, store in access.fields.items():
            value = store.operands[1]
            typed = f"{vectors.type(value.type, True)} {vectors.vector(value)}"
            fields[position] = self.writer.value(f"bitcast {typed} to {vectors.wide(bits)}")
        if access.is_block:
            Blocks(vectors, op, self._shift(op)).store(fields)
            return
        transposer = self._transposer(op)
        start = self.writer.offset(vectors.scalar(op.operands[0]), self._shift(op))
        if self._is_masked(op):
            MaskedRun(vectors, access, start).write(transposer.to_pieces(fields), streams)
        elif vectors.target.is_x86:
            pieces = transposer.to_pieces(fields)
            accesses.store_unmasked(vectors, start, pieces, bits, size, streams)
        else:
            run = transposer.to_run(fields)
            self.writer.do(f"store <{access.width * count} x {bits}> {run}, ptr {start}, align 1")
