"""Finds a launch whose last index only picks one of a few channels."""

from lanewise.abi.facts import MAX_CHANNELS
from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.points_to import accesses
from lanewise.ir.nodes import MAX_EXTENT, Module, Op


def short_row(module: Module) -> int | None:
    """The number of channels, if the last index picks one, so that most lanes would be off."""
    if module.rank == 1:
        return None
    addresses = Addresses(body := module.kernel.body)
    lengths = {op: _row_length(addresses, op, module.rank - 1) for op in accesses(module)}
    # Every thread makes an access outside any condition, so that bounds the launch's last extent.
    sure = [n for op in body if (n := lengths.get(op)) and n <= MAX_CHANNELS]
    likely = [n for n in lengths.values() if n]
    return min(sure or (likely if max(likely, default=0) <= MAX_CHANNELS else []), default=None)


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
    length, rest = divmod(abs(row), abs(stride.constant)) if row else (MAX_EXTENT, 0)
    return -(-length // abs(step.constant)) if length > abs(step.constant) and not rest else None
