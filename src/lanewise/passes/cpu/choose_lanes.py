"""Pick how many threads run in one vector.

That is one, two or four registers' worth, since long chains of arithmetic wait on their own
latency. It is one lane for ragged rows, scattered atomics, and loops along a thread's own row that
LLVM can vectorise.
"""

import math
from collections import Counter

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow, defined_in, is_innermost, usual_loops
from lanewise.analysis.groups import WARP_SIZE, uses_warps
from lanewise.analysis.points_to import PointsTo, access_size
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.rows import RowLoop, find_row_loops
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.uses import Uses
from lanewise.analysis.waits import find_waits
from lanewise.analysis.windows import has_windows
from lanewise.ir import ops, types
from lanewise.ir.loops import counter_of, loop_variables
from lanewise.ir.nodes import TRUE, Module, Op, Region, Value, cost_of, find, made_by, walk
from lanewise.passes.context import Context
from lanewise.passes.utils.lane_counts import LONG_BODY, MAX_LANES, because, lanes_without_loops
from lanewise.passes.utils.local_arrays import MAX_THREAD_BYTES
from lanewise.passes.utils.rows import short_row

# Registers that a loop needs for constants and temporaries, on top of what it carries.
_TEMPORARIES = 4
# A gather takes about this many times as long as the scalar loads that it replaces, once the
# lanes that idle in a loop of uneven length are counted.
_RAGGED_GATHER = 6
# So many such loops take twice as long to compile for vectors, and gain next to nothing from them.
_MANY_RAGGED = 48
# About the cost of moving one lane of an atomic out of its vectors.
_LANE_TRANSFER = 4
# A compare-exchange costs as many atomics, with its load, and the lanes that lose and try again.
_RETRY = 8
# A loop that costs more than this gains nothing from a third and a fourth register.
_SHORT_LOOP = 64
# Bytes that are further apart than this are not read as whole vectors and then shuffled.
_INTERLEAVED = 8
# So many gathers and scatters of bytes take seconds to compile, as well as being slow.
_MANY_BYTES = 16
# As many as a sum of a row keeps.
_PARTIAL_SUMS = 8
# So many chains of arithmetic at once fill the processor's pipelines.
_CHAINS = 8
# A loop that costs no more than this fills or copies an array.
_ONLY_MOVES = 10
_REDUCTIONS = (ops.ADD, ops.MIN, ops.MAX, ops.AND, ops.OR, ops.XOR)


def choose_lanes(module: Module, context: Context) -> Module:
    if module.schedule.in_order:
        lanes = because(1, "its threads must run in order")
    elif module.group and uses_warps(module):
        lanes = because(min(WARP_SIZE, _covering(math.prod(module.group))), "a warp is one vector")
    elif module.find(ops.SLOT) and not (module.group or module.find(ops.INDEX)):
        lanes = because(1, "all of its threads would do the same, each with arrays of its own")
    else:
        lanes = (_for_group if module.group else _best)(module, context)
        size = sum(op.attr for op in module.find(ops.LOCAL))
        while lanes > 1 and size * lanes > MAX_THREAD_BYTES:
            lanes = because(lanes // 2, "a vector's local arrays must fit one thread's stack")
    return module.with_schedule(lanes=lanes)


def _covering(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _for_group(module: Module, context: Context) -> int:
    """The lanes for a group. Vectors that fit its rows need no masks, and keep indices linear."""
    assert module.group is not None
    width, length = context.machine.vector_bits // 32, module.group[-1]
    fitting = (n for n in (min(2 * width, WARP_SIZE), width, width // 2) if length % n == 0)
    lanes = next(fitting, min(width, _covering(math.prod(module.group))))
    return because(lanes, "they suit the shape of its group")


def _best(module: Module, context: Context) -> int:
    body, machine = module.kernel.body, context.machine
    width, flow = machine.vector_bits // 32, Flow(body)
    uniformity = Uniformity(body, vector_seed(module.rank, width), flow)
    loops = usual_loops(body)
    if module.schedule.folded_row:
        return because(width, "a whole row in each lane fills the registers")
    if any(op.code is ops.ATOMIC_LOAD for polls in find_waits(body).values() for op in polls):
        return because(width, "a thread that watches a flag may be waiting for its neighbour")
    if _mostly_scatters(body, uniformity):
        return because(1, "its atomics go a lane at a time, and there is little else")
    if module.uses_arrays and _mostly_moves_bytes(body, uniformity):
        return because(1, "its bytes would move a lane at a time, and there is little else")
    if short_row(module):
        return because(1, "its rows are too short to fill a vector")
    if not loops and not machine.has_masks and _mostly_stores_singly(body, uniformity, flow):
        return because(1, "its stores go a lane at a time, and there is little else")
    if not loops:
        return lanes_without_loops(body, uniformity, width)
    if has_windows(module):
        return because(width, "away from the edges, its slices have the same length")
    innermost = [*filter(is_innermost, loops)]
    ragged = sum(_walks_ragged_rows(loop, uniformity) for loop in innermost)
    if ragged == len(innermost):
        return because(1, "each thread walks a stretch of memory of its own length")
    if ragged >= max(_MANY_RAGGED, 2 * (len(innermost) - ragged)):
        return because(1, "most of its many loops walk memory for a length of each thread's own")
    rows = [*find_row_loops(body, uniformity, flow)]
    if len(rows) == len(innermost) and all(map(_suits_llvm, rows)) and any(r.own for r in rows):
        if not (module.uses_arrays and _mostly_straight(body, rows)):
            return because(1, "each thread's loop runs along its own row")
    longest = max(cost_of(loop.regions[0]) for loop in innermost)
    if longest > LONG_BODY // 2:
        busy = (loop.regions[0] for loop in innermost if cost_of(loop.regions[0]) > _ONLY_MOVES)
        if width > 4 and all(map(_is_wide_work_on_doubles, busy)):
            return because(width // 2, "one register of doubles keeps the processor busy")
        return because(width, "a long loop hides its own latency")
    if module.uses_arrays and module.find(ops.LOCAL, ops.SLOT):
        return because(width, "more would multiply the memory that its arrays take")
    ranges, addresses = Ranges(module, flow), Addresses(body, flow)
    pressure = max(_pressure(loop, uniformity, ranges, addresses) for loop in innermost)
    if module.uses_arrays and pressure >= _PARTIAL_SUMS:
        return because(width, "its loops have several totals, which hide each other's latency")
    is_short = longest <= _SHORT_LOOP and cost_of(body) <= LONG_BODY // 2
    choices = (4, 2) if is_short and not any(found.own for found in rows) else (2,)
    fitting = (n for n in choices if n * pressure + _TEMPORARIES <= machine.registers)
    lanes = min(next(fitting, 1) * width, MAX_LANES)
    return because(lanes, "its loops wait on their own latency, and the registers hold that many")


def _mostly_scatters(body: Region, uniformity: Uniformity) -> bool:
    """Whether there is little work but atomics, which are done a lane at a time."""
    scattered = sum(not uniformity.is_uniform(op.operands[0]) for op in find(body, ops.ATOMIC))
    scattered += _RETRY * len(find(body, ops.COMPARE_EXCHANGE))
    work = sum(
        op.code.cost
        for op in walk(body)
        if op.code.pure or op.code is ops.RANGE
        if op.code not in (ops.ADDRESS, ops.WITHIN) and uniformity.varies(op)
    )
    return scattered > 0 and work <= _LANE_TRANSFER * scattered


def _mostly_moves_bytes(body: Region, uniformity: Uniformity) -> bool:
    """Whether there is little work but gathers and scatters of 8 or 16 bits, which no CPU has."""

    def is_scattered(pointer: Value) -> bool:
        if pointer.type is not types.PRIVATE:
            stride = uniformity.stride(pointer)
            return stride is None or abs(stride) > _INTERLEAVED
        if address := made_by(pointer, ops.ADDRESS):  # the lanes' private arrays are interleaved
            base, *terms = address.operands
            return is_scattered(base) or not all(map(uniformity.is_uniform, terms))
        return not made_by(pointer, ops.LOCAL)

    narrow = (op for op in find(body, ops.LOAD, ops.STORE) if access_size(op) <= 2)
    count = sum(is_scattered(op.operands[0]) for op in narrow)
    pure = (op for op in walk(body) if op.code.pure and op.code is not ops.ADDRESS)
    work = cost_of([op for op in pure if uniformity.varies(op)])
    return count >= _MANY_BYTES and work <= 3 * _LANE_TRANSFER * count


def _mostly_stores_singly(body: Region, uniformity: Uniformity, flow: Flow) -> bool:
    """Whether there is little work but a store for each lane, as of some channels of a pixel."""
    stores = find(body, ops.STORE)
    spaced = [op for op in stores if abs(uniformity.stride(op.operands[0]) or 0) > access_size(op)]
    work = [op for op in walk(body) if op.code.pure and op.operands and uniformity.varies(op)]
    if cost_of(work) > _LANE_TRANSFER * len(spaced):
        return False
    points_to, covered = PointsTo(flow), Counter[tuple[object, int]]()
    for op in spaced:
        pointer = op.operands[0]
        covered[points_to.of(pointer), uniformity.stride(pointer) or 0] += access_size(op)
    return any(size < abs(stride) for (_, stride), size in covered.items())


def _mostly_straight(body: Region, rows: list[RowLoop]) -> bool:
    """Whether loops of known lengths have as much arithmetic around them, which needs lanes."""
    if any(found.counter.trip_count is None for found in rows):
        return False
    outside = {*walk(body)}.difference(walk([found.loop for found in rows]))
    arithmetic = sum(op.code.pure and op.type.is_float for op in outside)
    return arithmetic >= sum(found.counter.trip_count or 0 for found in rows)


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


def _is_wide_work_on_doubles(body: Region) -> bool:
    """Whether a loop's round is many short chains of doubles, as a row of a matrix product is."""
    work = [op for op in walk(body) if op.code.pure and op.type.is_float]
    if any(op.regions for op in body[2:]) or any(op.type.bits < 64 for op in work):
        return False
    ready = Counter[Value]()  # the cost of the longest chain that ends in each
    for op in work:
        ready[op] = op.code.cost + max(map(ready.__getitem__, op.operands), default=0)
    return cost_of(work) >= _CHAINS * max(ready.values(), default=1)


def _walks_ragged_rows(loop: Op, uniformity: Uniformity) -> bool:
    """Whether each thread mostly reads along a stretch of its own, of a length of its own."""
    if not (counter_of(loop) or loop.attr):
        return False
    inside = [*walk(loop.regions[0])]
    test = next((op.operands[0] for op in inside if op.code is ops.IF), TRUE)
    if uniformity.is_uniform(test) or any(map(uniformity.stride, loop_variables(loop))):
        return False
    gathers = sum(uniformity.varies(op.operands[0]) for op in find([loop], ops.LOAD, ops.STORE))
    arithmetic = sum(op.code.cost for op in inside if op.code.pure and op.type.is_float)
    return gathers * _RAGGED_GATHER > arithmetic


def _pressure(loop: Op, uniformity: Uniformity, ranges: Ranges, addresses: Addresses) -> float:
    """The vector registers that a loop keeps busy, at the hardware's width.

    What it only reads counts for half, since that can wait in memory at little cost.
    """
    inside, loads = defined_in(loop), find([loop], ops.LOAD)
    read = Uses(loop.regions[0]).values - inside
    if counter := counter_of(loop):  # which reads its start only once
        read = {*Uses(loop.regions[0][1:]).values, counter.stop, counter.step} - inside
    read.update(op for op in loads if addresses.is_invariant(op.operands[0], loop))
    # A result takes a register of its own, but a loop that waits on gathers has time for spills.
    waits = any(uniformity.varies(op.operands[0]) for op in loads)
    kept = () if waits or (loop, ops.EXIT) not in uniformity.reconvergence else loop.results

    def registers(value: Value) -> int:
        narrows = value.type.is_int and types.I32.holds(*ranges.of(value))
        if value.type is types.BOOL or not uniformity.varies(value):
            return 0
        return 1 if narrows or value.type.bits <= 32 else 2

    return sum(map(registers, (*loop_variables(loop), *kept))) + sum(map(registers, read)) / 2
