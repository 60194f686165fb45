"""Finds the rows that passes reshape: short ones of a launch, and those that a loop walks."""

from lanewise.abi.facts import EXTENT_LIMIT, MAX_CHANNELS
from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow, is_innermost
from lanewise.analysis.points_to import access_size, accesses
from lanewise.analysis.rows import RowLoop, find_row_loops
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.wide_accesses import BLOCK_ITEM_SIZES
from lanewise.ir import ops
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Const, Module, Op, address_terms, cost_of, find
from lanewise.ir.types import GLOBAL

# A round that costs more than this hides its gathers, and is slow to compile four times.
_MAX_COST = 64


def short_row(module: Module) -> int | None:
    """The number of channels, if the last index picks one, so that most lanes would be off."""
    every = accesses(module) if module.rank > 1 else []
    if not any(map(_has_constant_strides, every)):
        return None
    addresses = Addresses(body := module.kernel.body)
    lengths = {op: _row_length(addresses, op, module.rank - 1) for op in every}
    # Every thread makes an access outside any condition, so that bounds the launch's last extent.
    sure = [n for op in body if (n := lengths.get(op)) and n <= MAX_CHANNELS]
    likely = [n for n in lengths.values() if n]
    return min(sure or (likely if max(likely, default=0) <= MAX_CHANNELS else []), default=None)


def _has_constant_strides(access: Op) -> bool:
    """A quick test that spares most kernels the analysis: a short row has two such strides."""
    return sum(isinstance(stride, Const) for _, stride in address_terms(access.operands[0])) > 1


def _row_length(addresses: Addresses, access: Op, axis: int) -> int | None:
    """The items in a row, if the last index runs along one and the index before it picks which."""
    terms = addresses.of(access).terms
    moving = [(index, stride) for index, stride in terms if addresses.strides(index, axis)]
    rows = [s for i, s in terms if addresses.strides(i, axis - 1) and (i, s) not in moving]
    if len(moving) != 1 or len(rows) != 1:
        return None
    (index, stride), row = moving[0], rows[0].constant
    step = addresses.stride(index, axis)
    if not (step and step.constant and stride.constant):
        return None
    length, rest = divmod(abs(row), abs(stride.constant)) if row else (EXTENT_LIMIT, 0)
    return -(-length // abs(step.constant)) if length > abs(step.constant) and not rest else None


def blockable_loops(module: Module) -> dict[Op, RowLoop]:
    """The loops along a thread's own row that are worth running several rounds at once."""
    if module.schedule.lanes == 1 or module.group or not module.find(ops.LOOP):
        return {}
    flow = Flow(body := module.kernel.body)
    rows = find_row_loops(body, Uniformity.in_vector(module, flow), flow)
    return {found.loop: found for found in rows if is_blockable(found)}


def is_blockable(found: RowLoop) -> bool:
    has_blocks = all(access_size(op) in BLOCK_ITEM_SIZES for op in found.own)
    return bool(found.own) and has_blocks and cost_of(found.loop.regions[0]) <= _MAX_COST


def maps_known_row(loop: Op) -> bool:
    """Whether a loop of a known length stores to an argument, and carries nothing."""
    counter = counter_of(loop)
    if not (counter and counter.trip_count and is_innermost(loop)) or loop.params:
        return False
    return any(op.operands[0].type is GLOBAL for op in find([loop], ops.STORE))
