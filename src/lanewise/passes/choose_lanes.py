"""Pick how many threads run in one vector. The module does not change."""

from lanewise.analysis.flow import Flow, defined_in, find_counter
from lanewise.analysis.lanes import Lanes, vector_seed
from lanewise.analysis.ranges import Ranges
from lanewise.binding.reports import report
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Value, walk
from lanewise.passes.context import Context

MAX_LANES = 64
# The stack that the local arrays of one vector may take.
MAX_SCRATCH = 256 * 1024
# Registers that a loop needs for constants and temporaries, on top of what it carries.
_TEMPORARIES = 4
# A gather takes about this many times as long as the scalar loads that it replaces, once the
# lanes that idle in a loop of uneven length are counted.
_RAGGED_GATHER = 6
# A body that costs more than this has enough independent work to hide its own latency.
_LONG_BODY = 400


def choose_lanes(module: Module, context: Context) -> Module:
    local = [op for op in walk(module.kernel.body) if op.code is ops.LOCAL]
    size = sum(op.attr for op in local)
    if size > MAX_SCRATCH:
        complaint = f"the local arrays take {size:,} bytes, but a thread may have {MAX_SCRATCH:,}"
        raise CompileError(report(complaint, local[-1].location, "Pass a scratch array instead."))
    context.lanes = context.lanes or _best(module, context)
    while size * context.lanes > MAX_SCRATCH:
        context.lanes //= 2
    return module


def _best(module: Module, context: Context) -> int:
    body, machine = module.kernel.body, context.machine
    width, flow = machine.vector_bits // 32, Flow(body)
    lanes = Lanes(body, vector_seed(module.rank, width), flow)
    loops = [op for op in walk(body) if op.code is ops.LOOP]
    if not loops:
        sizes = [op.type.bits for op in walk(body) if lanes.varies(op) and op.type.kind in "iuf"]
        return 2 * width if sizes and max(sizes) <= 16 else width
    innermost = [op for op in loops if not any(i.code is ops.LOOP for i in walk(op.regions[0]))]
    if all(_walks_ragged_rows(loop, lanes, flow) for loop in innermost):
        return 1
    if sum(op.code.cost for op in walk(body)) > _LONG_BODY:
        return width
    ranges = Ranges(module, flow)
    pressure = max(_pressure(loop, lanes, ranges) for loop in innermost)
    return min(2 * width, MAX_LANES) if 2 * pressure + _TEMPORARIES <= machine.registers else width


def _walks_ragged_rows(loop: Op, lanes: Lanes, flow: Flow) -> bool:
    """Whether each thread mostly reads along a stretch of its own, of a length of its own."""
    counter = find_counter(loop, flow)
    if (
        counter is None
        or lanes.is_uniform(counter.guard.operands[0])
        or lanes.stride(counter.param)
    ):
        return False
    inside = [*walk(loop.regions[0])]
    gathers = sum(
        op.code in (ops.LOAD, ops.STORE) and lanes.varies(op.operands[0]) for op in inside
    )
    arithmetic = sum(op.code.cost for op in inside if op.code.pure and op.type.is_float)
    return gathers * _RAGGED_GATHER > arithmetic


def _pressure(loop: Op, lanes: Lanes, ranges: Ranges) -> int:
    """The vector registers that stay occupied through a loop, at the hardware's width."""
    inside = defined_in(loop)
    held: set[Value] = {*loop.params}
    held.update(v for op in walk(loop.regions[0]) for v in op.operands if v not in inside)

    def registers(value: Value) -> int:
        narrows = value.type.is_int and types.I32.holds(*ranges.of(value))
        return 0 if value.type is types.BOOL else 1 if narrows or value.type.bits <= 32 else 2

    return sum(registers(value) for value in held if lanes.varies(value))
