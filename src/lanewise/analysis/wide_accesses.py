"""Finds the loads, or the stores, that between them cover all of each lane's record.

A record is a pixel's channels or a struct's fields: a few items of one size, with the lanes'
records side by side. One wide access and some shuffles then serve them all. Where each lane's
address is its own, a record is any block of 16 bytes that is read or written whole.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from lanewise.analysis.points_to import PointsTo, access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Region, Value, made_by, walk

MAX_FIELDS = 8
BLOCK_BYTES, BLOCK_ITEM_SIZES = 16, (4, 8)
MayAlias = Callable[[Value, Value], bool]


@dataclass
class WideAccess:
    width: int  # in items
    offsets: dict[Op, int] = field(default_factory=dict)  # of each access, in bytes
    is_block: bool = False

    @property
    def first(self) -> Op:
        return next(iter(self.offsets))

    @property
    def start(self) -> int:
        return min(self.offsets.values())


def _place(pointer: Value) -> tuple[tuple[Value, ...], int]:
    """An address without its constant, and that constant."""
    address = made_by(pointer, ops.ADDRESS)
    if address is None:
        return (pointer,), 0
    *rest, index, stride = address.operands
    if isinstance(index, Const) and isinstance(stride, Const):
        return tuple(rest), index.value * stride.value
    return tuple(address.operands), 0


def find_wide_accesses(
    region: Region,
    uniformity: Uniformity,
    points_to: PointsTo,
    *,
    disjoint: bool,
    in_step: bool = False,
) -> Iterator[WideAccess]:
    """The loads of one can all be done at the first, and the stores at the last.

    If `disjoint`, no array that is written overlaps another. If `in_step`, as in a group, a lane
    may read what another has written.
    """

    def may_alias(a: Value, b: Value) -> bool:
        return (
            not points_to.of(a).isdisjoint(points_to.of(b))
            if disjoint
            else points_to.may_alias(a, b)
        )

    groups: dict[tuple[object, ...], WideAccess] = {}
    blocks: dict[tuple[object, ...], dict[int, Op]] = {}
    for op in region:
        for arm in op.regions:
            yield from find_wide_accesses(
                arm, uniformity, points_to, disjoint=disjoint, in_step=in_step
            )
        if op.code in (ops.LOAD, ops.STORE):
            width, rest = divmod(uniformity.stride(op.operands[0]) or 0, access_size(op))
            if 1 < width <= MAX_FIELDS and not rest:
                base, offset = _place(op.operands[0])
                key = (op.code, access_size(op), base, offset // (width * access_size(op)))
                groups.setdefault(key, WideAccess(width)).offsets[op] = offset
            elif uniformity.varies(op.operands[0]) and access_size(op) in BLOCK_ITEM_SIZES:
                base, offset = _place(op.operands[0])
                blocks.setdefault((op.code, access_size(op), base), {}).setdefault(offset, op)
    loads: list[WideAccess] = []
    found = [*groups.values(), *(block for items in blocks.values() for block in _blocks(items))]
    for record in sorted(found, key=lambda r: r.first.code is ops.STORE):
        first, offsets = record.first, sorted(record.offsets.values())
        whole = range(
            offsets[0], offsets[0] + record.width * access_size(first), access_size(first)
        )
        if first.code is ops.STORE:
            fits = offsets == [*whole]
        else:
            fits = offsets[-1] == whole[-1] and {*offsets} <= {*whole}
        if not fits or not _can_combine(region, record, may_alias, in_step):
            continue
        if first.code is ops.LOAD:
            loads.append(record)
        elif any(_would_cross(region, record, other, may_alias, in_step) for other in loads):
            continue
        yield record


def _blocks(accesses: dict[int, Op]) -> Iterator[WideAccess]:
    """Of accesses by their offsets, in program order, the runs that fill a block."""
    left = dict(accesses)
    for start in sorted(accesses):
        wanted = range(start, start + BLOCK_BYTES, access_size(accesses[start]))
        if all(offset in left for offset in wanted):
            members = {op: offset for offset, op in left.items() if offset in wanted}
            left = {offset: op for offset, op in left.items() if op not in members}
            yield WideAccess(len(wanted), members, is_block=True)


def _may_touch(a: Op, b: Op, may_alias: MayAlias, in_step: bool) -> bool:
    if not may_alias(a.operands[0], b.operands[0]):
        return False
    (base, at), (other, other_at) = _place(a.operands[0]), _place(b.operands[0])
    return in_step or base != other or -access_size(a) < at - other_at < access_size(b)


def _would_cross(
    region: Region, stores: WideAccess, loads: WideAccess, may_alias: MayAlias, in_step: bool
) -> bool:
    """Whether a store that moves down and a load that moves up would change places."""
    if region.index([*stores.offsets][-1]) < region.index(loads.first):
        return False
    return any(
        region.index(store) < region.index(load) and _may_touch(store, load, may_alias, in_step)
        for store in stores.offsets
        for load in loads.offsets
    )


def _can_combine(region: Region, record: WideAccess, may_alias: MayAlias, in_step: bool) -> bool:
    members = [*record.offsets]
    between = region[region.index(members[0]) : region.index(members[-1])]
    inside = [*walk(between)]
    loads, passed = members[0].code is ops.LOAD, set[Op]()
    for op in inside:
        if op in record.offsets:
            passed.add(op)
        elif op.code.attribute == "target":
            if op.attr not in inside:
                return False
        elif op.code in (ops.LOAD, ops.STORE):
            # Loads move up past it, and stores move down.
            moved = (member for member in members if (member in passed) != loads)
            if (not loads or op.code is ops.STORE) and any(
                _may_touch(op, member, may_alias, in_step) for member in moved
            ):
                return False
        elif not (op.code.pure or op.regions or op.code in (ops.RARE, ops.UNREACHABLE)):
            # A check may be what keeps a later load in bounds.
            if loads or op.code is not ops.CHECK:
                return False
        if loads and op.code is ops.UNREACHABLE:
            return False
    return True
