"""Writes `privatise`, by which a thread's updates need no locked instruction.

One thread of the launch takes the hold (see `launcher/exclusion.py`) and updates the arrays
themselves. Each other updates copies, keeps them for as many chunks as it can claim, and then takes
its turn at the hold to merge them. Where there is no hold to be had, it merges with atomics. Where
copies would not pay, several threads all use atomics. But if one core alone would be faster than
either, as with a light kernel on a large array, each thread just waits for the hold.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import NamedTuple

from lanewise.abi.host_layout import Job
from lanewise.backends.cpu.atomics import update_atomically, update_plainly
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.reporting import ReportWriter
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.ir import ops
from lanewise.ir.idioms import unsigned
from lanewise.ir.nodes import Const, Op, Value
from lanewise.ir.types import F64, I64
from lanewise.passes.utils.overlaps import MAX_COPIED_BYTES

# Filling and merging so many bytes of a copy takes as long as a locked instruction adds.
_BYTES_AN_UPDATE = 8
# The cycles of a locked update whose line may be on another core, and of each byte of a copy.
_LOCKED, _COPIED = 24.0, 0.25
# In arrays of more than so many bytes, an update waits so many cycles for memory.
_CACHED_BYTES, _MISSED = 32 << 20, 20.0
# Each copy has its own cache lines, and is whole vectors of so many elements.
_LINE, _LANES = 64, 8
# A vector's lanes that are off may lie so far beyond either end of an array.
_MARGIN = 256


class _Array(NamedTuple):
    base: Value
    identity: Value
    kind: str
    start: str  # its first byte
    place: str  # of its copy, in the block that holds them all
    size: str  # of its copy


class PrivateCopies:
    def __init__(self, vectors: Vectors, reporter: ReportWriter) -> None:
        self.vectors, self.writer, self.reporter = vectors, vectors.writer, reporter
        self.arrays: list[_Array] = []
        self.is_used = False

    def begin(self, op: Op) -> None:
        """Take the hold or make the copies, and point the arrays' parameters at whichever it is."""
        writer, i64, scalar = self.writer, self.writer.i64, self.vectors.scalar
        applies, updates, cycles, *described = op.operands
        total = str(_MARGIN)
        for number, kind in enumerate(op.attr.split()):
            base, low, high, identity = described[4 * number : 4 * number + 4]
            span = i64("sub", scalar(high), scalar(low))
            size = i64("and", i64("add", span, _LINE - 1), -_LINE)
            start = writer.offset(scalar(base), scalar(low))
            self.arrays.append(_Array(base, identity, kind, start, total, size))
            total = i64("add", total, i64("add", size, _MARGIN))
        count = writer.load("i64", writer.word("%job", Job.THREADS))
        self._is_alone = i64("icmp sle", count, 1)
        threads = writer.value(f"select i1 {self._is_alone}, i64 1, i64 {count}")
        repaid = i64(
            "icmp ule", i64("udiv", total, _BYTES_AN_UPDATE), self._share(updates, threads)
        )
        fits = i64("icmp ule", total, i64("udiv", MAX_COPIED_BYTES, threads))
        pays = reduce(partial(self._logic, "and"), (scalar(applies), repaid, fits))
        self._holds, self._block = writer.slot("i1"), writer.slot("ptr")
        writer.at_entry(f"store i1 false, ptr {self._holds}")
        writer.at_entry(f"store ptr null, ptr {self._block}")
        self.is_used, self.reporter.after_callback = True, self._renew
        if self.arrays and not isinstance(cycles, Const):
            is_faster = self._is_one_faster(scalar(cycles), scalar(updates), total, threads, pays)
            with writer.when(self._logic("and", scalar(applies), is_faster)):
                self._hold(waits=True)
        with writer.when(self._logic("or", self._is_alone, pays)):
            self._hold(waits=False)
        if self.arrays:
            with writer.when(self._logic("and", pays, writer.negate(self._is_holder()))):
                self._make_copies(total)
        self._is_copied = self._has_copies()
        for number, array in enumerate(self.arrays):
            copy = writer.offset(
                self._copy(array), i64("sub", 0, scalar(described[4 * number + 1]))
            )
            chosen = f"select i1 {self._is_copied}, ptr {copy}, ptr {scalar(array.base)}"
            self.vectors.names[array.base] = writer.value(chosen)

    def _is_one_faster(self, cycles: str, updates: str, size: str, threads: str, pays: str) -> str:
        """Test whether what sharing the work saves is less than what copies or locks add."""
        real, whole = (Arithmetic(self.vectors, type_, False) for type_ in (F64, I64))
        work, count, copied, cores = (
            whole.convert(number, F64) for number in (cycles, updates, size, threads)
        )
        copies = real.binary("mul", real.binary("mul", copied, cores), real.constant(_COPIED))
        locks = real.binary("div", real.binary("mul", count, real.constant(_LOCKED)), cores)
        misses = real.binary("mul", count, real.constant(_MISSED))
        is_large = whole.compare(ops.LT, whole.constant(_CACHED_BYTES), size)
        work = real.select(is_large, real.binary("add", work, misses), work)
        saved = real.binary("sub", work, real.binary("div", work, cores))
        is_less = real.compare(ops.LT, saved, real.select(pays, copies, locks))
        return self._logic("and", is_less, self.writer.negate(self._is_alone))

    def _share(self, updates: Value, threads: str) -> str:
        return self.writer.i64("udiv", self.vectors.scalar(updates), threads)

    def _logic(self, name: str, a: str, b: str) -> str:
        return self.writer.value(f"{name} i1 {a}, {b}")

    def _is_holder(self) -> str:
        return self.writer.load("i1", self._holds)

    def _has_copies(self) -> str:
        return self.writer.value(f"icmp ne ptr {self.writer.load('ptr', self._block)}, null")

    def _hold(self, *, waits: bool) -> None:
        answer = self.reporter.host(Job.HOLD, ("i64", str(int(waits))))
        self.writer.store("i1", self.writer.i64("icmp ne", answer, 0), self._holds)

    def _renew(self) -> None:
        with self.writer.when(self._is_holder()):
            self._hold(waits=False)

    def _copy(self, array: _Array) -> str:
        return self.writer.offset(self.writer.load("ptr", self._block), array.place)

    def _wide(self, array: _Array) -> Arithmetic:
        return Arithmetic(self.vectors.of_width(_LANES), array.identity.type, True)

    def _make_copies(self, total: str) -> None:
        writer = self.writer
        writer.store("ptr", block := writer.call("ptr", "@malloc", ("i64", total)), self._block)
        made = writer.fresh("made")
        with writer.when(writer.value(f"icmp eq ptr {block}, null")):
            self._hold(waits=True)
            writer.goto(made)
        for array in self.arrays:
            wide = self._wide(array)
            with writer.count(0, array.size, _LANES * wide.type.size) as offset:
                at = writer.offset(self._copy(array), offset)
                identity = wide.vectors.vector(array.identity)
                writer.do(f"store {wide.text} {identity}, ptr {at}, align 1")
        writer.enter(made)

    def needs_no_lock(self, bases: frozenset[Value]) -> str | None:
        """Write the test that an update of one of these arrays may be plain, if it ever may."""
        if not self.is_used:
            return None
        if bases and bases <= {array.base for array in self.arrays}:
            return self._logic("or", self._is_holder(), self._is_copied)
        return self._logic("and", self._is_holder(), self._is_alone)

    @contextmanager
    def each_chunk(self, *, claims: bool) -> Iterator[tuple[str, str]]:
        """Loop over the chunks that this call runs. Yield each one's range of units."""
        writer = self.writer
        if not (self.is_used and claims):
            yield "%begin", "%end"
            return
        chunk = writer.slot("[2 x i64]")
        ends = writer.word(chunk, 0), writer.word(chunk, 1)
        for value, place in zip(("%begin", "%end"), ends, strict=True):
            writer.store("i64", value, place)
        with writer.loop() as done:
            yield writer.load("i64", ends[0]), writer.load("i64", ends[1])
            claimed = self.reporter.host(Job.CLAIM, ("ptr", chunk))
            self._renew()
            writer.goto_if(writer.i64("icmp eq", claimed, 0), done)

    def end(self) -> None:
        """Merge the copies and give up the hold, however the thread has ended."""
        writer = self.writer
        if not self.is_used:
            return
        if self.arrays:
            with writer.when(self._has_copies()):
                self._hold(waits=True)
                for array in self.arrays:
                    self._merge(array)
                writer.call("void", "@free", ("ptr", writer.load("ptr", self._block)))
        with writer.when(self._is_holder()):
            self.reporter.host(Job.RELEASE)

    def _merge(self, array: _Array) -> None:
        """Apply the elements that have changed. The others may lie in the gaps of a view."""
        writer, wide = self.writer, self._wide(array)
        vectors, bits, element = wide.vectors, wide.of(unsigned(wide.type)), scalar_type(wide.type)
        with writer.count(0, array.size, _LANES * wide.type.size) as offset:
            source, target = (writer.offset(x, offset) for x in (self._copy(array), array.start))
            totals = writer.value(f"load {wide.text}, ptr {source}, align 1")
            now, was = (
                wide.cast("bitcast", x, bits) for x in (totals, vectors.vector(array.identity))
            )
            changed = bits.compare(ops.NE, now, was)
            vectors.mask, merged = vectors.masks.from_flags(changed), writer.fresh("merged")
            writer.goto_unless(vectors.masks.any(vectors.mask), merged)
            with writer.when(self._is_holder()):
                self._merge_plainly(array, source, target, totals, changed)
                writer.goto(merged)
            with vectors.each_lane() as (lane,):
                total = writer.load(element, writer.offset(source, lane, element))
                own = Arithmetic(vectors, wide.type, False)
                update_atomically(own, array.kind, writer.offset(target, lane, element), total)
            writer.enter(merged)

    def _merge_plainly(
        self, array: _Array, source: str, target: str, totals: str, changed: str
    ) -> None:
        """An element that has not changed is merged into its own copy, which takes no branch.

        Some processors take tens of cycles over a masked store.
        """
        writer, wide, after = self.writer, self._wide(array), self.writer.fresh("after")
        vectors, own = wide.vectors, Arithmetic(wide.vectors, wide.type, False)
        with writer.when(vectors.masks.all(vectors.masks.from_flags(changed))):
            update_plainly(wide, array.kind, target, totals)
            writer.goto(after)
        identity = Arithmetic(vectors, unsigned(own.type), False)
        was = own.cast("bitcast", vectors.scalar(array.identity), identity)
        for lane in range(_LANES):
            total = writer.load(own.text, writer.offset(source, lane, own.text))
            differs = identity.compare(ops.NE, own.cast("bitcast", total, identity), was)
            at = writer.value(
                f"select i1 {differs}, ptr {target}, ptr {source}, !unpredictable !{{}}"
            )
            update_plainly(own, array.kind, writer.offset(at, lane, own.text), total)
        writer.enter(after)
