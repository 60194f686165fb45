"""Writes the loops of a kernel without groups, which run a vector at a time along each row."""

from functools import reduce

from lanewise.analysis.interior import find_split, split_chunk
from lanewise.backends.cpu.body import OUTER_ROUND, Body
from lanewise.backends.cpu.chunk_loops import MultiStride, each_row, each_stretch, smin
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Region, made_by, walk
from lanewise.ir.remarks import collecting
from lanewise.ir.schedule import Schedule

# A loop that only accumulates fits in one line of code, and takes a fifth longer across two.
_LINE = 64
# A vector at an edge takes about as long as one scalar thread for so many of its lanes.
_SCALARS_A_VECTOR = 4


class RowLoops:
    def __init__(self, module: Module, body: Body, shape: list[str], *, is_one_unit: bool) -> None:
        self.body, self.shape = body, shape
        self.vectors, self.writer = body.vectors, body.vectors.writer
        self.region, self.axis, self.count = module.kernel.body, module.rank - 1, body.vectors.count
        self.column = self.writer.slot("i64")
        self.has_scalar_copy = bool(module.find(ops.ALONE))
        self.align = _LINE if split_chunk(body.module.kernel.body).epilogue else 0
        self.polls = is_one_unit or any(op.code is ops.LOOP for op in walk(self.region))

    def write(self, schedule: Schedule, strides: MultiStride | None, begin: str, end: str) -> None:
        """Write the loops, for units of work that are one vector in each row of a tile."""
        writer, i64, (*units, width) = self.writer, self.writer.i64, self.shape
        together, axis = schedule.tile_rows, schedule.tile_axis
        if together > 1:
            units[axis] = i64("udiv", i64("add", units[axis], together - 1), together)
        if (block := schedule.block_rows) > 1:
            units[-1] = i64("udiv", i64("add", units[-1], block - 1), block)
        units.append(i64("udiv", i64("add", width, self.count - 1), self.count))
        with (
            each_stretch(writer, strides if together == 1 else None, begin, end) as stretch,
            each_row(writer, units, *stretch) as (outer, first, last),
        ):
            start = i64("mul", first, self.count)
            stop = smin(writer, i64("mul", last, self.count), width)
            if together == 1:
                self._row(outer, start, stop)
                return
            top = i64("mul", outer[axis], together)
            bottom = smin(writer, i64("add", top, together), self.shape[axis])
            with writer.count(start, stop, together) as left, writer.count(top, bottom) as row:
                right = smin(writer, i64("add", left, together), stop)
                self._row([*outer[:axis], row, *outer[axis + 1 :]], left, right)

    def _row(self, outer: list[str], start: str, stop: str) -> None:
        writer, i64, position = self.writer, self.writer.i64, self.body.position
        position |= {(ops.INDEX, axis): index for axis, index in enumerate(outer)}
        column = (ops.INDEX, self.axis)
        self.body.reporter.indices = lambda lane: [*outer, i64("add", position[column], lane)]
        writer.store("i64", start, self.column)
        if (split := find_split(self.region)) is None:
            with writer.loop() as done:
                self._step(None, self.region, stop, done, is_whole=False)
            return
        test = made_by(split.operands[0], ops.INTERIOR)
        assert test is not None
        self.body.emit(self.region[: self.region.index(test)])
        (low, high), (interior, general) = map(self.vectors.scalar, test.operands), split.regions
        last = i64("sub", smin(writer, high, stop), self.count)
        repeats, again = self._repeats(low, high, start, stop, last), writer.fresh("again")
        with writer.loop() as done:
            at = writer.load("i64", self.column)
            with writer.when(i64("icmp sge", at, low)):
                end = self._until_aligned(repeats, at, last) if repeats else last
                with writer.loop(self.align) as edge:
                    self._step(split, interior, end, edge, is_whole=True)
                if repeats:
                    self._step_back(repeats, last, again)
            self.vectors.is_at_edge = True
            if repeats and self.has_scalar_copy:
                self.body.position[ops.ALONE, None] = self._is_alone(repeats, low, stop)
            with collecting(None):  # few threads run an edge
                self._step(split, general, stop, done, is_whole=False)
            if repeats:
                writer.enter(again)

    def _repeats(self, low: str, high: str, start: str, stop: str, last: str) -> str | None:
        """Test whether vectors may overlap in this row, and gain by it. `last` may begin one."""
        i64, marks = self.writer.i64, [op for op in self.region if op.code is ops.MAY_REPEAT]
        if not marks:
            return None
        tests = [i64("icmp sge", last, first) for first in (low, start)]
        if not self.has_scalar_copy:  # a vector at the edge would take what is left over as well
            tests.append(i64("icmp sge", high, stop))
        allowed = self.vectors.scalar(marks[0].operands[0])
        return reduce(lambda a, b: self.writer.value(f"and i1 {a}, {b}"), tests, allowed)

    def _is_alone(self, repeats: str, low: str, stop: str) -> str:
        """Test whether so few threads are left at this edge that a vector would be slower."""
        value, i64, at = self.writer.value, self.writer.i64, self.writer.load("i64", self.column)
        end = value(f"select i1 {i64('icmp slt', at, low)}, i64 {low}, i64 {stop}")
        are_few = i64("icmp sle", i64("sub", end, at), max(self.count // _SCALARS_A_VECTOR, 2))
        return value(f"and i1 {repeats}, {are_few}")

    def _until_aligned(self, repeats: str, at: str, last: str) -> str:
        """Where the interior's vectors must pause: after one, if a scalar edge ended askew."""
        if not self.has_scalar_copy:
            return last
        value, i64 = self.writer.value, self.writer.i64
        is_askew = i64("icmp ne", i64("and", at, self.count - 1), 0)
        pauses = value(f"and i1 {repeats}, {is_askew}")
        return value(f"select i1 {pauses}, i64 {smin(self.writer, at, last)}, i64 {last}")

    def _step_back(self, repeats: str, last: str, again: str) -> None:
        """If some of the interior is left, go back to the aligned vector or the last one."""
        writer, i64, at = self.writer, self.writer.i64, self.writer.load("i64", self.column)
        is_left = i64("icmp slt", at, i64("add", last, self.count))
        with writer.when(writer.value(f"and i1 {repeats}, {is_left}")):
            is_late, aligned = i64("icmp sgt", at, last), i64("and", at, -self.count)
            back = writer.value(f"select i1 {is_late}, i64 {last}, i64 {aligned}")
            writer.store("i64", back, self.column)
            writer.goto(again)

    def _step(self, split: Op | None, region: Region, end: str, done: str, is_whole: bool) -> None:
        """Run one vector, or leave for `done`.

        A whole vector may start at `end` at the latest. Any other has its lanes from `end` on off.
        """
        writer, vectors = self.writer, self.vectors
        at = self.body.position[ops.INDEX, self.axis] = writer.load("i64", self.column)
        writer.goto_unless(writer.i64("icmp sle" if is_whole else "icmp slt", at, end), done)
        count = str(self.count)
        if not is_whole and (is_alone := self.body.position.get((ops.ALONE, None))):
            count = writer.value(f"select i1 {is_alone}, i64 1, i64 {count}")
        writer.store("i64", writer.i64("add nsw", at, count), self.column)
        mask = None
        if not is_whole and self.count > 1:
            left = smin(writer, writer.i64("sub", end, at), str(self.count))
            limit = vectors.splat("i32", writer.value(f"trunc i64 {left} to i32"))
            numbers = vectors.sequence(types.I32, range(self.count))
            flags = writer.value(f"icmp slt {vectors.wide('i32')} {numbers}, {limit}")
            mask = vectors.masks.from_flags(flags)
        self.body.control.run_vector(split, region, mask)
        if self.polls:
            self.body.reporter.poll(OUTER_ROUND)
