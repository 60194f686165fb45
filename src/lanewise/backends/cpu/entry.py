"""Writes a kernel's entry function, which unpacks the arguments and runs a chunk of the launch."""

import math
from functools import partial, reduce
from typing import NamedTuple

from lanewise.abi.cpu_target import Target
from lanewise.abi.host_layout import Job
from lanewise.analysis.flow import Flow
from lanewise.analysis.interior import split_chunk
from lanewise.analysis.uniformity import Seed, Uniformity, vector_seed
from lanewise.backends.cpu.body import OUTER_ROUND, Body
from lanewise.backends.cpu.chunk_loops import each_row
from lanewise.backends.cpu.outlining import outline
from lanewise.backends.cpu.reporting import ReportWriter
from lanewise.backends.cpu.row_loops import RowLoops
from lanewise.backends.cpu.storage import stack_probes
from lanewise.backends.cpu.streaming import Traffic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.backends.llvm.writer import Writer
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, made_by, walk

# The placeholder for the entry's name, which is made from a hash of the text.
ENTRY = "@lanewise_kernel"


class KernelText(NamedTuple):
    text: str
    sites: list[Op]  # the checks and prints, by the number that their records carry


def write_kernel(module: Module, target: Target) -> KernelText:
    schedule = module.schedule
    writer, region, count = Writer(), module.kernel.body, schedule.lanes
    flow, chunk = Flow(region), split_chunk(region)
    uniformity = Uniformity(region, _seed(module), flow)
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
    traffic.mark_streaming_stores(shape[-1])
    body.emit(chunk.prologue)
    with body.copies.each_chunk(claims=not schedule.in_order) as ends:
        if module.group:
            _each_group(kernel, body, shape, *ends)
        else:
            rows = RowLoops(kernel, body, shape, is_one_unit=schedule.in_order)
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


def _seed(module: Module) -> Seed:
    """All that a thread computes when it is `alone` is uniform, and so is scalar code."""
    seed = vector_seed(module.rank, module.schedule.lanes)
    branches = (op for op in module.find(ops.IF) if made_by(op.operands[0], ops.ALONE))
    alone = {op for branch in branches for op in walk(branch.regions[0])}
    return lambda op: 0 if op in alone else seed(op)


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
