"""Plans streaming stores and multi-striding, for a launch that is too large for the caches.

A light kernel then stores its write-only outputs around the caches, and works on several parts of
its range by turns, since a core fetches ahead only so far in each stream.
"""

from collections.abc import Iterator
from itertools import combinations

from lanewise.analysis.flow import outward_jumps
from lanewise.analysis.interior import usual_path
from lanewise.analysis.points_to import access_size, accesses
from lanewise.backends.cpu.body import Body
from lanewise.backends.cpu.chunk_loops import MultiStride
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Region, Value, walk

# A launch that moves this many bytes has flushed the last-level cache of most CPUs by its end, so
# reading an output's lines in before overwriting them only wastes bandwidth.
LARGE_LAUNCH = 48 << 20
# A row's ends may take ordinary stores, and a line with both kinds is slow. So a row must have so
# many bytes: if each begins at the same place in a line, and if not.
_EVEN_ROW, _LONG_ROW = 256, 4096
_LINE = 64
# A core fetches ahead only so far in each stream, and needs about this many to use its bandwidth.
_STREAMS = 4
# Longer stretches than this, in bytes of one stream, lose most of the gain.
_STRETCH_BYTES = 512
# A body that costs more than this for each byte is not waiting for memory.
_BOUND_BY_MEMORY = 5


def _once_a_thread(region: Region) -> list[Op]:
    arms = (arm for op in region if op.code is not ops.LOOP for arm in op.regions)
    nested = [store for arm in arms for store in _once_a_thread(arm)]
    return [op for op in region if op.code is ops.STORE] + nested


def _is_privatised(op: Op) -> bool:
    """Whether this is the branch between an update's private form and its shared one."""
    arm = op.regions[0] if op.code is ops.IF else []
    return any(item.code is ops.ATOMIC and item.operands[0].type is types.PRIVATE for item in arm)


class Traffic:
    """The arrays that a kernel accesses in step with its threads, and the bytes that it moves."""

    def __init__(self, module: Module, body: Body, threads: str) -> None:
        self.module, self.body, self.points_to = module, body, body.addresses.points_to
        self.uniformity = body.vectors.uniformity
        self.moved: dict[frozenset[Value], int] = {}  # bytes for each thread
        for op in accesses(module):
            if stride := self._stride(op):
                self.moved[self.points_to.of(op.operands[0])] = min(abs(stride), 64)
        self.usual = [*walk(usual_path(module.kernel.body))]
        updates = {*walk([op for op in self.usual if op.code is ops.ATOMIC or _is_privatised(op)])}
        cost = sum(op.code.cost for op in self.usual if op not in updates)
        moved = sum(self.moved.values())
        self.is_light = cost <= _BOUND_BY_MEMORY * moved
        self.large = body.vectors.writer.i64("icmp sge", threads, LARGE_LAUNCH // max(moved, 1))

    def _stride(self, access: Op) -> int | None:
        pointer = access.operands[0]
        return self.uniformity.stride(pointer) if pointer.type is types.GLOBAL else None

    def mark_streaming_stores(self, width: str) -> None:
        """Mark the stores that ask to stream, and those that fill a large write-only array.

        `width` is the number of threads in a row of the launch.
        """
        body, points_to, read = self.body, self.points_to, set[Value]()
        writer = body.vectors.writer
        for op in accesses(self.module):
            if op.code is not ops.STORE:
                read |= points_to.of(op.operands[0])
            elif op.attr:
                body.streams[op] = "true"
        # Arm's cores find such streams by themselves. A slow kernel leaves lines half written.
        if not body.vectors.target.is_x86 or not self.is_light:
            return
        read |= self._revisited()
        for op in _once_a_thread(self.module.kernel.body):
            pointer, value = op.operands
            whole_lines = body.vectors.count * value.type.size >= 32
            is_output = pointer.type is types.GLOBAL and read.isdisjoint(points_to.of(pointer))
            if is_output and whole_lines:
                is_long = self._is_long(op, width)
                body.streams.setdefault(op, writer.value(f"and i1 {self.large}, {is_long}"))

    def _is_long(self, store: Op, width: str) -> str:
        vectors, size = self.body.vectors, access_size(store)
        writer, i64, arrays = vectors.writer, vectors.writer.i64, self.module.arrays()
        row = spread = i64("mul", width, size)
        bases = self.points_to.of(store.operands[0])
        strides = (s for base, array in arrays.items() if base in bases for s in array.strides)
        for stride in map(vectors.scalar, strides):
            is_item = i64("icmp eq", stride, size)
            spread = i64("or", spread, writer.value(f"select i1 {is_item}, i64 0, i64 {stride}"))
        is_even = i64("icmp eq", i64("and", spread, _LINE - 1), 0)
        least = writer.value(f"select i1 {is_even}, i64 {_EVEN_ROW}, i64 {_LONG_ROW}")
        return i64("icmp sge", row, least)

    def _revisited(self) -> set[Value]:
        """The arrays that most threads may not store to exactly once.

        Their lines would take both kinds of store, which is many times slower than either.
        """
        stores = [op for op in self.usual if op.code is ops.STORE]
        sure = {*self._by_every_lane(usual_path(self.module.kernel.body))}
        bad = [op for op in stores if op not in sure]
        bad += (a for a, b in combinations(stores, 2) if self.body.addresses.distance(a, b) == 0)
        return {base for op in bad for base in self.points_to.of(op.operands[0])}

    def _by_every_lane(self, region: Region) -> Iterator[Op]:
        """The operations outside loops that all of a vector's lanes run, or none."""
        for op in region:
            yield op
            if op.regions and op.code is not ops.LOOP and not self.uniformity.divergent_branch(op):
                for arm in op.regions:
                    yield from self._by_every_lane(arm)
            leaving = outward_jumps([op]) if op.regions else []
            if any((jump.attr, jump.code) in self.uniformity.reconvergence for jump in leaving):
                return

    def multi_stride(self) -> MultiStride | None:
        """Plan multi-striding, if the kernel is light and reads few streams."""
        loads = (op for op in self.usual if op.code is ops.LOAD and self._stride(op))
        streams = {self.body.addresses.of(op).anchor for op in loads}
        # `unmasked` merges a row's total at each change of row, and strides would add changes.
        is_unsuited = any(op.code in (ops.LOOP, ops.UNMASKED) for op in self.usual)
        if is_unsuited or not self.is_light or not 0 < len(streams) < _STREAMS:
            return None
        vector_bytes = self.body.vectors.count * max(self.moved.values())
        parts = -(-_STREAMS // len(streams))
        return MultiStride(parts, max(_STRETCH_BYTES // vector_bytes, 2), self._may_stride())

    def _may_stride(self) -> str:
        """Only if the outputs that stream are aligned, or each stretch would end within a line."""
        vectors, test = self.body.vectors, self.large
        streamed = {base for op in self.body.streams for base in self.points_to.of(op.operands[0])}
        for base in (param for param in self.module.kernel.params if param in streamed):
            address = vectors.writer.value(f"ptrtoint ptr {vectors.scalar(base)} to i64")
            misfit = vectors.writer.i64("and", address, _LINE - 1)
            test = vectors.writer.value(
                f"and i1 {test}, {vectors.writer.i64('icmp eq', misfit, 0)}"
            )
        return test
