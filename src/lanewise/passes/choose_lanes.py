"""Pick how many threads run in one vector. The module does not change."""

import math

from lanewise.analysis.flow import Flow, defined_in, find_counter
from lanewise.analysis.groups import WARP_SIZE, uses_warps
from lanewise.analysis.lanes import Lanes, vector_seed
from lanewise.analysis.ranges import Ranges
from lanewise.binding.arrays import MAX_CHANNELS
from lanewise.binding.reports import report
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Module, Op, Region, Value, address_terms, made_by, walk
from lanewise.passes.context import Context

# The stack that the local arrays of one vector may take.
MAX_SCRATCH = 256 * 1024
# Registers that a loop needs for constants and temporaries, on top of what it carries.
_TEMPORARIES = 4
# A gather takes about this many times as long as the scalar loads that it replaces, once the
# lanes that idle in a loop of uneven length are counted.
_RAGGED_GATHER = 6
# About the cost of moving one lane of an atomic out of its vectors.
_LANE_TRANSFER = 4
# A body that costs more than this has enough independent work to hide its own latency.
_LONG_BODY = 400


def choose_lanes(module: Module, context: Context) -> Module:
    local = [op for op in walk(module.kernel.body) if op.code is ops.LOCAL]
    size = sum(op.attr for op in local)
    if size > MAX_SCRATCH:
        complaint = f"the local arrays take {size:,} bytes, but a thread may have {MAX_SCRATCH:,}"
        raise CompileError(report(complaint, local[-1].location, "Pass a scratch array instead."))
    if module.group and uses_warps(module):
        context.lanes = min(WARP_SIZE, _covering(math.prod(module.group)))
        return module
    context.lanes = (_for_group if module.group else _best)(module, context)
    while size * context.lanes > MAX_SCRATCH:
        context.lanes //= 2
    return module


def _covering(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _for_group(module: Module, context: Context) -> int:
    """Vectors that fit the group's rows need no masks, and keep its indices linear."""
    assert module.group is not None
    width, length = context.machine.vector_bits // 32, module.group[-1]
    fitting = (n for n in (min(2 * width, WARP_SIZE), width, width // 2) if length % n == 0)
    return next(fitting, min(width, _covering(math.prod(module.group))))


def _best(module: Module, context: Context) -> int:
    body, machine = module.kernel.body, context.machine
    width, flow = machine.vector_bits // 32, Flow(body)
    lanes = Lanes(body, vector_seed(module.rank, width), flow)
    loops = [op for op in walk(body) if op.code is ops.LOOP]
    if _mostly_scatters(body, lanes) or _has_short_rows(module):
        return 1
    if not loops:
        sizes = [op.type.bits for op in walk(body) if lanes.varies(op) and op.type.kind in "iuf"]
        gathers = any(
            op.code in (ops.LOAD, ops.STORE) and lanes.varies(op.operands[0]) for op in walk(body)
        )
        # Two registers fill a cache line of a stream, and overlap a long chain's latencies.
        doubled = width < 16 or max(sizes, default=32) <= 16
        short = sum(op.code.cost for op in walk(body)) <= _LONG_BODY
        return 2 * width if doubled and short and not gathers else width
    innermost = [op for op in loops if not any(i.code is ops.LOOP for i in walk(op.regions[0]))]
    if all(_walks_ragged_rows(loop, lanes, flow) for loop in innermost):
        return 1
    if max(sum(op.code.cost for op in walk(loop.regions[0])) for loop in loops) > _LONG_BODY // 2:
        return width
    ranges = Ranges(module, flow)
    pressure = max(_pressure(loop, lanes, ranges) for loop in innermost)
    return 2 * width if 2 * pressure + _TEMPORARIES <= machine.registers else width


def _has_short_rows(module: Module) -> bool:
    """Whether the last index picks one of a few channels, so that most lanes would be off."""
    for op in module.kernel.body:
        if op.code is ops.ADDRESS:
            terms = dict(address_terms(op))
            for index, step in terms.items():
                last = made_by(index, ops.INDEX)
                if last and last.attr == module.rank - 1 and isinstance(step, Const):
                    outer = (
                        s for i, s in terms.items() if made_by(i, ops.INDEX) and i is not index
                    )
                    if any(
                        isinstance(s, Const) and step.value < s.value <= MAX_CHANNELS * step.value
                        for s in outer
                    ):
                        return True
    return False


def _mostly_scatters(body: Region, lanes: Lanes) -> bool:
    """An atomic is done a lane at a time, so vectors pay only if there is other work."""
    scattered = sum(
        op.code is ops.ATOMIC and not lanes.is_uniform(op.operands[0]) for op in walk(body)
    )
    work = sum(
        op.code.cost
        for op in walk(body)
        if op.code.pure and op.code not in (ops.ADDRESS, ops.WITHIN) and lanes.varies(op)
    )
    return scattered > 0 and work <= _LANE_TRANSFER * scattered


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
