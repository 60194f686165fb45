"""Writes a kernel's entry function, which unpacks the arguments and runs a chunk of the launch."""

import math
from functools import partial, reduce
from typing import NamedTuple

from lanewise.abi.cpu_target import Target
from lanewise.abi.host_layout import Job
from lanewise.analysis.flow import Flow
from lanewise.analysis.interior import find_split, split_chunk
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.backends.cpu.body import OUTER_ROUND, Body
from lanewise.backends.cpu.chunk_loops import MultiStride, each_row, each_stretch, smin
from lanewise.backends.cpu.outlining import outline
from lanewise.backends.cpu.reporting import ReportWriter
from lanewise.backends.cpu.storage import stack_probes
from lanewise.backends.cpu.streaming import Traffic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.backends.llvm.writer import Writer
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Region, made_by, walk
from lanewise.ir.remarks import collecting
from lanewise.ir.schedule import Schedule

# The placeholder for the entry's name, which is made from a hash of the text.
ENTRY = "@lanewise_kernel"

# A loop that only accumulates fits in one line of code, and takes a fifth longer across two.
_LINE = 64


class KernelText(NamedTuple):
    text: str
    sites: list[Op]  # the checks and prints, by the number that their records carry


def write_kernel(module: Module, target: Target) -> KernelText:
    schedule = module.schedule
    writer, region, count = Writer(), module.kernel.body, schedule.lanes
    flow, chunk = Flow(region), split_chunk(region)
    uniformity = Uniformity(region, vector_seed(module.rank, count), flow)
    vectors = Vectors(writer, target, count, uniformity)
    vectors.storage.clears_all = schedule.clears_stack
    words = max((len(op.operands) for op in walk(region) if op.code is ops.PRINT), default=0)
    reporter = ReportWriter(vectors, words, writer.fresh("done"))
    body = Body(module, vectors, reporter, flow)
    if count == 1:
        # At level 3, which scalar code gets, LLVM would copy a loop for each two checks of one
        # index, to compare their bounds outside it. With rows of 16 arrays, that takes seconds.
        writer.loop_options.append('!"llvm.loop.unswitch.injection.disable"')
    _unpack(module, vectors)
    reporter.axes = schedule.axes or range(module.rank + bool(schedule.folded_row))
    shape = [writer.load("i64", writer.word("%job", Job.SHAPE + axis)) for axis in reporter.axes]
    if schedule.folded_row:
        body.position[ops.ROW_LENGTH, None] = shape.pop()
        reporter.carried_indices = module.rank + 1
    elif schedule.block_rows > 1:
        reporter.carried_indices = module.rank
    body.position |= {(ops.GRID_SIZE, axis): extent for axis, extent in enumerate(shape)}
    if schedule.in_order:
        _claim_whole_launch(module, writer, shape, reporter.done)
    kernel = module.with_body(chunk.body)
    traffic = Traffic(kernel, body, reduce(partial(writer.i64, "mul"), shape))
    traffic.mark_streaming_stores()
    body.emit(chunk.prologue)
    with body.copies.each_chunk(claims=not schedule.in_order) as ends:
        if module.group:
            _each_group(kernel, body, shape, *ends)
        else:
            rows = _RowLoops(kernel, body, shape, is_one_unit=schedule.in_order)
            rows.write(schedule, None if schedule.in_order else traffic.multi_stride(), *ends)
    vectors.mask = None
    body.emit(chunk.epilogue)
    writer.enter(reporter.done)
    if body.streams and target.is_x86:
        writer.call("void", "@llvm.x86.sse.sfence")
    body.copies.end()
    body.heap.release()
    vectors.storage.release()
    writer.do("ret void")
    reporter.finish()
    bits = target.vector_bits
    width = f'"min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
    units = "i64 %first, i64 %last" if schedule.in_order else "i64 %begin, i64 %end"
    parameters = f"ptr noalias readonly %arguments, ptr %job, {units}"
    attributes = f"nounwind {width} {stack_probes(target.triple)}"
    writer.finish(ENTRY, f"void {ENTRY}({parameters}) {attributes}")
    return KernelText(outline(writer.text(), ENTRY, attributes), reporter.sites)


def _claim_whole_launch(module: Module, writer: Writer, shape: list[str], done: str) -> None:
    """Give the whole launch to whichever thread of the pool gets the first unit."""
    writer.goto_if(writer.i64("icmp ne", "%first", 0), done)
    threads = reduce(partial(writer.i64, "mul"), shape)
    writer.do("%begin = add i64 0, 0")
    writer.do(f"%end = udiv i64 {threads}, {math.prod(module.group or ())}")


def _unpack(module: Module, vectors: Vectors) -> None:
    """Load the parameters, which the launcher has widened to i64s and doubles."""
    writer = vectors.writer
    for position, param in enumerate(module.kernel.params):
        held = "ptr" if param.type.is_pointer else "double" if param.type.is_float else "i64"
        value = writer.load(held, writer.word("%arguments", position))
        if param.type.bits < 64:
            narrow = "fptrunc" if param.type.is_float else "trunc"
            value = writer.value(f"{narrow} {held} {value} to {scalar_type(param.type)}")
        vectors.names[param] = value


def _each_group(module: Module, body: Body, shape: list[str], begin: str, end: str) -> None:
    """Write the loop over a chunk's groups. After barrier fission, the body runs a whole group."""
    writer, pairs = body.vectors.writer, zip(shape, module.group or (), strict=True)
    body.reporter.carried_indices = module.rank
    counts = [writer.i64("udiv", extent, size) for extent, size in pairs]
    with each_row(writer, counts, begin, end) as (outer, *ids), writer.count(*ids) as inner:
        body.position |= {(ops.GROUP_ID, axis): at for axis, at in enumerate([*outer, inner])}
        body.control.run_vector(None, module.kernel.body, None)
        body.reporter.poll(OUTER_ROUND)


class _RowLoops:
    """Runs a kernel without groups, a vector at a time along each row of the launch."""

    def __init__(self, module: Module, body: Body, shape: list[str], *, is_one_unit: bool) -> None:
        self.body, self.shape = body, shape
        self.vectors, self.writer = body.vectors, body.vectors.writer
        self.region, self.axis, self.count = module.kernel.body, module.rank - 1, body.vectors.count
        self.column = self.writer.slot("i64")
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
        with writer.loop() as done:
            is_inside = i64("icmp sge", writer.load("i64", self.column), low)
            with writer.when(is_inside), writer.loop(self.align) as edge:
                self._step(split, interior, last, edge, is_whole=True)
            self.vectors.is_at_edge = True
            with collecting(None):  # few threads run an edge
                self._step(split, general, stop, done, is_whole=False)

    def _step(self, split: Op | None, region: Region, end: str, done: str, is_whole: bool) -> None:
        """Run one vector, or leave for `done`.

        A whole vector may start at `end` at the latest. Any other has its lanes from `end` on off.
        """
        writer, vectors = self.writer, self.vectors
        at = self.body.position[ops.INDEX, self.axis] = writer.load("i64", self.column)
        writer.goto_unless(writer.i64("icmp sle" if is_whole else "icmp slt", at, end), done)
        writer.store("i64", writer.i64("add nsw", at, self.count), self.column)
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
