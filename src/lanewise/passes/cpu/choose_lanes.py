"""Pick how many threads run in one vector.

That is one, two or four registers' worth, since long chains of arithmetic wait on their own
latency. It is one lane for ragged rows, scattered atomics, and loops along a thread's own row that
LLVM can vectorise.
"""

import math
from collections import Counter

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow, defined_in, is_innermost
from lanewise.analysis.groups import WARP_SIZE, uses_warps
from lanewise.analysis.interior import usual_path
from lanewise.analysis.points_to import PointsTo, access_size, accesses
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.rows import RowLoop, find_row_loops
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.uses import Uses
from lanewise.analysis.waits import find_waits
from lanewise.ir import ops, types
from lanewise.ir.loops import counter_of, loop_variables
from lanewise.ir.nodes import (
    TRUE,
    Module,
    Op,
    Region,
    Value,
    cost_of,
    walk,
)
from lanewise.ir.remarks import Kind, remark
from lanewise.passes.common.local_arrays import MAX_THREAD_BYTES
from lanewise.passes.context import Context
from lanewise.passes.cpu.fold_rows import short_row

# Registers that a loop needs for constants and temporaries, on top of what it carries.
_TEMPORARIES = 4
# A gather takes about this many times as long as the scalar loads that it replaces, once the
# lanes that idle in a loop of uneven length are counted.
_RAGGED_GATHER = 6
# About the cost of moving one lane of an atomic out of its vectors.
_LANE_TRANSFER = 4
# A compare-exchange costs as many atomics, with its load, and the lanes that lose and try again.
_RETRY = 8
# A body that costs more than this has enough independent work to hide its own latency.
_LONG_BODY = 400
# A body that costs this much waits on its own chains of arithmetic more than on memory.
_BUSY_BODY = 32
# A loop that costs more than this gains nothing from a third and a fourth register.
_SHORT_LOOP = 64
# Records of more bytes than this fill the registers at the hardware's own width.
_WIDE_RECORD = 12
_REDUCTIONS = (ops.ADD, ops.MIN, ops.MAX, ops.AND, ops.OR, ops.XOR)
_MAX_LANES = 32
# Enough rows to use all of the cache lines that the first of them brings in.
_TILE_ROWS = 32
_CACHE_LINE = 64


def choose_lanes(module: Module, context: Context) -> Module:
    if module.schedule.in_order:
        lanes = _because(1, "its threads must run in order")
    elif module.group and uses_warps(module):
        lanes = _because(min(WARP_SIZE, _covering(math.prod(module.group))), "a warp is one vector")
    else:
        lanes = (_for_group if module.group else _best)(module, context)
        size = sum(op.attr for op in walk(module.kernel.body) if op.code is ops.LOCAL)
        while lanes > 1 and size * lanes > MAX_THREAD_BYTES:
            lanes = _because(lanes // 2, "a vector's local arrays must fit one thread's stack")
    return module.with_schedule(lanes=lanes)


def _because(lanes: int, reason: str) -> int:
    remark(Kind.LANES, None, reason)
    return lanes


def _covering(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _for_group(module: Module, context: Context) -> int:
    """The lanes for a group. Vectors that fit its rows need no masks, and keep indices linear."""
    assert module.group is not None
    width, length = context.machine.vector_bits // 32, module.group[-1]
    fitting = (n for n in (min(2 * width, WARP_SIZE), width, width // 2) if length % n == 0)
    lanes = next(fitting, min(width, _covering(math.prod(module.group))))
    return _because(lanes, "they suit the shape of its group")


def _best(module: Module, context: Context) -> int:
    body, machine = module.kernel.body, context.machine
    width, flow = machine.vector_bits // 32, Flow(body)
    uniformity = Uniformity(body, vector_seed(module.rank, width), flow)
    loops = [op for op in walk(body) if op.code is ops.LOOP]
    if module.schedule.folded_row:
        return _because(width, "a whole row in each lane fills the registers")
    if any(op.code is ops.ATOMIC_LOAD for polls in find_waits(body).values() for op in polls):
        return _because(width, "a thread that watches a flag may be waiting for its neighbour")
    if _mostly_scatters(body, uniformity):
        return _because(1, "its atomics go a lane at a time, and there is little else")
    if short_row(module):
        return _because(1, "its rows are too short to fill a vector")
    if not loops and not machine.has_masks and _mostly_stores_singly(body, uniformity, flow):
        return _because(1, "its stores go a lane at a time, and there is little else")
    if not loops:
        return _without_loops(body, uniformity, width)
    innermost = [*filter(is_innermost, loops)]
    if all(_walks_ragged_rows(loop, uniformity) for loop in innermost):
        return _because(1, "each thread walks a stretch of memory of its own length")
    rows = [*find_row_loops(body, uniformity, flow)]
    if len(rows) == len(innermost) and all(map(_suits_llvm, rows)):
        return _because(1, "each thread's loop runs along its own row")
    longest = max(cost_of(loop.regions[0]) for loop in innermost)
    if longest > _LONG_BODY // 2:
        return _because(width, "a long loop hides its own latency")
    ranges, addresses = Ranges(module, flow), Addresses(body, flow)
    pressure = max(_pressure(loop, uniformity, ranges, addresses) for loop in innermost)
    is_short = longest <= _SHORT_LOOP and cost_of(body) <= _LONG_BODY // 2
    choices = (4, 2) if is_short and not rows else (2,)
    fitting = (n for n in choices if n * pressure + _TEMPORARIES <= machine.registers)
    lanes = min(next(fitting, 1) * width, _MAX_LANES)
    return _because(lanes, "its loops wait on their own latency, and the registers hold that many")


def _without_loops(body: Region, uniformity: Uniformity, width: int) -> int:
    accesses = [op for op in walk(body) if op.code in (ops.LOAD, ops.STORE)]
    if cost_of(body) > _LONG_BODY:
        return _because(width, "a long body hides its own latency")
    moving = [op for op in accesses if uniformity.stride(op.operands[0])]
    sizes = [access_size(op) for op in moving]
    if scattered := [op for op in accesses if uniformity.varies(op.operands[0])]:
        is_lookup = all(op.code is ops.LOAD and access_size(op) < 4 for op in scattered)
        if is_lookup and len(scattered) == 1:
            return _because(min(4 * width, _MAX_LANES), "it looks up small elements in one table")
        return _because(width, "more would not speed up its gathers or scatters")
    if max(sizes, default=4) == 1:
        return _because(min(4 * width, _MAX_LANES), "its elements are bytes")
    if any(abs(uniformity.stride(op.operands[0]) or 0) > _WIDE_RECORD for op in moving):
        return _because(width, "its wide elements fill the registers")
    floats = [
        op for op in walk(body) if op.code.pure and op.type.is_float and uniformity.varies(op)
    ]
    if cost_of(floats) >= _BUSY_BODY:
        lanes = min((2 if any(op.type.bits == 64 for op in floats) else 4) * width, _MAX_LANES)
        return _because(lanes, "its chains of arithmetic wait on their own latency")
    # Two registers also overlap a long chain's latencies.
    is_double = 8 not in sizes and (width < 16 or max(sizes, default=4) <= 2)
    return _because(width * (1 + is_double), "they fill a cache line of each stream")


def fit_interior(module: Module, context: Context) -> Module:
    """Look again at what most threads run, now that its clamps are gone and its rows unrolled."""
    if module.group or module.schedule.in_order:
        return module
    body, width = module.kernel.body, context.machine.vector_bits // 32
    usual, uniformity = (
        usual_path(body),
        Uniformity(body, vector_seed(module.rank, module.schedule.lanes)),
    )
    is_plain = not any(op.code in (ops.LOOP, ops.ATOMIC) for op in walk(usual))
    is_plain = is_plain and not any(op.code is ops.LOCAL for op in walk(body))
    if is_plain and module.schedule.lanes > 1 and usual is not body:
        module = module.with_schedule(lanes=_without_loops(usual, uniformity, width))
    addresses, every = Addresses(body), accesses(module.with_body(usual)) if module.rank > 1 else []
    for access in every:
        if (axis := _column_axis(addresses, access, module.rank)) is not None:
            remark(Kind.TILES, None, _TILE_ROWS)
            return module.with_schedule(tile_rows=_TILE_ROWS, tile_axis=axis)
    return module


def _column_axis(addresses: Addresses, access: Op, rank: int) -> int | None:
    """The outer axis along which an access finds its neighbours in memory, as in a transpose."""
    offset = addresses.of(access).offset

    def gap(axis: int) -> float:
        strides = (stride.constant for stride in addresses.strides(offset, axis))
        return min((math.inf if s is None else abs(s) for s in strides), default=0)

    if access.operands[0].type is not types.GLOBAL or (across := gap(rank - 1)) < _CACHE_LINE:
        return None
    return min((axis for axis in range(rank - 1) if 0 < gap(axis) < across), key=gap, default=None)


def _mostly_scatters(body: Region, uniformity: Uniformity) -> bool:
    """Whether there is little work but atomics, which are done a lane at a time."""
    scattered = sum(
        op.code is ops.ATOMIC and not uniformity.is_uniform(op.operands[0]) for op in walk(body)
    )
    scattered += _RETRY * sum(op.code is ops.COMPARE_EXCHANGE for op in walk(body))
    work = sum(
        op.code.cost
        for op in walk(body)
        if op.code.pure or op.code is ops.RANGE
        if op.code not in (ops.ADDRESS, ops.WITHIN) and uniformity.varies(op)
    )
    return scattered > 0 and work <= _LANE_TRANSFER * scattered


def _mostly_stores_singly(body: Region, uniformity: Uniformity, flow: Flow) -> bool:
    """Whether there is little work but a store for each lane, as of some channels of a pixel."""
    every = [*walk(body)]
    spaced = [
        op
        for op in every
        if op.code is ops.STORE and abs(uniformity.stride(op.operands[0]) or 0) > access_size(op)
    ]
    work = cost_of([op for op in every if op.code.pure and op.operands and uniformity.varies(op)])
    if work > _LANE_TRANSFER * len(spaced):
        return False
    points_to, covered = PointsTo(flow), Counter[tuple[object, int]]()
    for op in spaced:
        pointer = op.operands[0]
        covered[points_to.of(pointer), uniformity.stride(pointer) or 0] += access_size(op)
    return any(size < abs(stride) for (_, stride), size in covered.items())


def _suits_llvm(found: RowLoop) -> bool:
    """Whether LLVM can vectorise the loop along the row, which beats any transposing."""
    body = found.counter.body
    if found.others or any(op.regions or op.code is ops.MATH for op in body):
        return False
    uses = Uses(body)
    for param, following in zip(found.loop.params, body[-1].operands, strict=True):
        if not isinstance(following, Op) or [*uses.users(param)] != [following]:
            return False
        is_exact = param.type.is_int and following.code in _REDUCTIONS
        is_fast = (following.code, following.attr) == (ops.ADD, "fast")
        if uses.count(following) > 1 or not (is_exact or is_fast):
            return False
    return True


def _walks_ragged_rows(loop: Op, uniformity: Uniformity) -> bool:
    """Whether each thread mostly reads along a stretch of its own, of a length of its own."""
    if not (counter_of(loop) or loop.attr):
        return False
    inside = [*walk(loop.regions[0])]
    test = next((op.operands[0] for op in inside if op.code is ops.IF), TRUE)
    if uniformity.is_uniform(test) or any(map(uniformity.stride, loop_variables(loop))):
        return False
    gathers = sum(
        op.code in (ops.LOAD, ops.STORE) and uniformity.varies(op.operands[0]) for op in inside
    )
    arithmetic = sum(op.code.cost for op in inside if op.code.pure and op.type.is_float)
    return gathers * _RAGGED_GATHER > arithmetic


def _pressure(loop: Op, uniformity: Uniformity, ranges: Ranges, addresses: Addresses) -> float:
    """The vector registers that a loop keeps busy, at the hardware's width.

    What it only reads counts for half, since that can wait in memory at little cost.
    """
    inside = defined_in(loop)
    every = [*walk(loop.regions[0])]
    read = Uses(loop.regions[0]).values - inside
    if counter := counter_of(loop):  # which reads its start only once
        read = {*Uses(loop.regions[0][1:]).values, counter.stop, counter.step} - inside
    loads = (op for op in every if op.code is ops.LOAD)
    read.update(op for op in loads if addresses.is_invariant(op.operands[0], loop))
    # A result takes a register of its own, but a loop that waits on gathers has time for spills.
    waits = any(op.code is ops.LOAD and uniformity.varies(op.operands[0]) for op in every)
    kept = () if waits or (loop, ops.EXIT) not in uniformity.reconvergence else loop.results

    def registers(value: Value) -> int:
        narrows = value.type.is_int and types.I32.holds(*ranges.of(value))
        if value.type is types.BOOL or not uniformity.varies(value):
            return 0
        return 1 if narrows or value.type.bits <= 32 else 2

    return sum(map(registers, (*loop_variables(loop), *kept))) + sum(map(registers, read)) / 2
