"""Finds the loads, or the stores, that between them cover each lane's record.

A record is a pixel's channels or a struct's fields: a few items of one size, with the lanes'
records side by side. One wide access and some shuffles then serve them all. Where each lane's
address is its own, a record is any block of 16 bytes that is read or written whole.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, walk

MAX_FIELDS = 8
BLOCK_BYTES, BLOCK_ITEM_SIZES = 16, (4, 8)
MayTouch = Callable[[Op, Op], bool]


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

    @property
    def fields(self) -> dict[int, Op]:
        """An access to each field that has one, by the field's position."""
        return {(at - self.start) // access_size(op): op for op, at in self.offsets.items()}

    @property
    def is_whole(self) -> bool:
        """Whether it needs no mask. Loads may skip a field, but not reach past their last."""
        is_load = self.first.code is ops.LOAD
        return self.width - 1 in self.fields if is_load else len(self.fields) == self.width


def find_wide_accesses(
    region: Region,
    uniformity: Uniformity,
    addresses: Addresses,
    *,
    in_step: bool = False,
    has_masks: bool = False,
) -> Iterator[WideAccess]:
    """Find each set whose loads can all be done at the first, or whose stores at the last.

    If `in_step`, as in a group, a lane may read what another has written. If `has_masks`, some
    fields of a record are enough, since a mask can leave out the others.
    """
    may_touch = addresses.may_alias if in_step else addresses.may_overlap
    for whole in (region, *(arm for op in walk(region) for arm in op.regions)):
        loads: list[WideAccess] = []
        arm = [op for op in whole if not op.code.pure]
        position = {op: k for k, op in enumerate(arm)}
        for record in _candidates(position, uniformity, addresses):
            is_load, used = record.first.code is ops.LOAD, len(record.fields)
            is_repeated = not is_load and used < len(record.offsets)
            if is_repeated or not (record.is_whole or (has_masks and used > 1)):
                continue
            first, last = position[record.first], position[[*record.offsets][-1]]
            if not _can_combine(arm[first:last], record, may_touch):
                continue
            if is_load:
                loads.append(record)
            elif any(_would_cross(position, record, other, may_touch) for other in loads):
                continue
            yield record


def _candidates(
    position: dict[Op, int], uniformity: Uniformity, addresses: Addresses
) -> list[WideAccess]:
    """A region's own accesses, grouped by their records. The loads come first."""
    groups: dict[tuple[object, ...], WideAccess] = {}
    blocks: dict[tuple[object, ...], dict[int, Op]] = {}
    for op in (op for op in position if op.code in (ops.LOAD, ops.STORE)):
        size, stride = access_size(op), uniformity.stride(op.operands[0])
        width, spare = divmod(stride or 0, size)
        if 1 < width <= MAX_FIELDS and not spare:
            at = addresses.of(op)
            key = (op.code, size, at.anchor, at.constant // (width * size), at.constant % size)
            groups.setdefault(key, WideAccess(width)).offsets[op] = at.constant
        elif stride is None and size in BLOCK_ITEM_SIZES:
            at = addresses.of(op)
            # `a[i, k]` and `a[i, k + 1]` in unrolled rounds must each get a block of their own.
            stream = (op.code, size, at.anchor, *(i for i, _ in at.terms if i.constant is None))
            blocks.setdefault(stream, {}).setdefault(at.constant, op)
    found = [*groups.values(), *(block for items in blocks.values() for block in _blocks(items))]
    # What is left may fill blocks with several indices, as the partial sums of a row do.
    taken, rest = {op for record in found for op in record.offsets}, dict[object, dict[int, Op]]()
    left = {op: stream[:3] for stream, items in blocks.items() for op in items.values()}
    repeats = Counter[object]()  # a second access to an element goes into another block
    for op in sorted(left.keys() - taken, key=position.__getitem__):
        offset = addresses.of(op).constant
        repeats[left[op], offset] += 1
        rest.setdefault((left[op], repeats[left[op], offset]), {})[offset] = op
    found += (block for items in rest.values() for block in _blocks(items))
    return sorted(found, key=lambda record: record.first.code is ops.STORE)


def _blocks(accesses: dict[int, Op]) -> Iterator[WideAccess]:
    """Of accesses by their offsets, in program order, the runs that fill a block."""
    left = dict(accesses)
    for start in sorted(accesses):
        wanted = range(start, start + BLOCK_BYTES, access_size(accesses[start]))
        if all(offset in left for offset in wanted):
            members = {op: offset for offset, op in left.items() if offset in wanted}
            left = {offset: op for offset, op in left.items() if op not in members}
            yield WideAccess(len(wanted), members, is_block=True)


def _would_cross(
    position: dict[Op, int], stores: WideAccess, loads: WideAccess, may_touch: MayTouch
) -> bool:
    """Whether a store that moves down and a load that moves up would change places."""
    if position[[*stores.offsets][-1]] < position[loads.first]:
        return False
    return any(
        position[store] < position[load] and may_touch(store, load)
        for store in stores.offsets
        for load in loads.offsets
    )


def _can_combine(span: Region, record: WideAccess, may_touch: MayTouch) -> bool:
    """Whether the accesses can move past the code from the first of them to the last."""
    members, inside = [*record.offsets], dict.fromkeys(walk(span))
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
            if (not loads or op.code is ops.STORE) and any(may_touch(op, one) for one in moved):
                return False
        elif op.code in (ops.CHECK, ops.UNREACHABLE):
            if loads:  # that may be what keeps a later load in bounds
                return False
        elif not (op.code.pure or op.regions or op.code in (ops.RARE, ops.RANGE)):
            return False
    return True
