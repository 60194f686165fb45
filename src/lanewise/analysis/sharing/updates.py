"""Finds updates: loads and a store of one element, with only pure work between them."""

import functools
from collections import defaultdict
from collections.abc import Iterator, KeysView
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from lanewise.analysis.access.accesses import Accesses
from lanewise.analysis.access.control import Control
from lanewise.analysis.points_to import ORDERING
from lanewise.analysis.sharing.slices import Slice, forward_slice
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Op

# A store looks back for its loads until so many have proved to be those of earlier stores.
_MAX_CLOSED = 4


@dataclass(eq=False)
class Update:
    """A read-modify-write. It has several stores only if a thread can reach just one of them."""

    loads: list[Op]
    stores: list[Op]
    control: Control
    # The stores between them that may be to the same element, under another index.
    intervening: list[Op] = field(default_factory=list)
    # The updates that overlap it in time, and whose stores depend on what it loaded.
    feeds: list["Update"] = field(default_factory=list)

    @functools.cached_property
    def slice(self) -> Slice:
        loops = (set(self.control.loops[op]) for op in self.members)
        return forward_slice(self.control, self.loads, set.intersection(*loops))

    @property
    def members(self) -> list[Op]:
        return [*self.loads, *self.stores]

    @property
    def changes_nothing(self) -> bool:
        """Whether it stores what it loaded, as when a struct is written back with this field."""
        return all(store.operands[1] in self.loads for store in self.stores)

    @functools.cached_property
    def partners(self) -> list["Update"]:
        """The others that it feeds and that feed it, as the halves of a butterfly or a swap do."""
        return [other for other in self.fed if other is not self and self in other.fed]

    @functools.cached_property
    def fed(self) -> KeysView["Update"]:
        """The updates that it feeds, directly or not."""
        return closure(self.feeds, lambda update: update.feeds)


def find_updates(accesses: Accesses) -> list[Update]:
    control = accesses.control
    loads: dict[Any, list[Op]] = defaultdict(list)
    owners: dict[Op, Update] = {}
    for op in (op for op, found in accesses.of.items() if found):
        if op.code is ops.LOAD:
            loads[accesses.element(op), op.type.size].append(op)
        elif op.code is ops.STORE:
            earlier = loads[accesses.element(op), op.operands[1].type.size]
            if not (own := _open_loads(accesses, earlier, op)):
                continue
            # After a store that may be to the element, a fresh load begins a fresh update.
            own = [load for load in own if not any(_between(accesses, load, op))] or own
            update = Update(own, [op], control, [*_between(accesses, own[0], op)])
            for other in dict.fromkeys(owners[load] for load in own if load in owners):
                update.loads = control.in_order({*update.loads, *other.loads})
                update.stores[:0] = other.stores
                update.intervening += other.intervening
            owners |= dict.fromkeys(update.loads, update)
    updates = [*dict.fromkeys(owners.values())]
    spans = {u: (control.position[u.loads[0]], control.position[u.stores[-1]]) for u in updates}
    for update, (start, end) in spans.items():
        update.feeds = [
            other
            for other, (first, last) in spans.items()
            if other is not update and first < end and start < last
            if any(map(update.slice.affects, other.stores))
        ]
    return updates


def _between(accesses: Accesses, load: Op, store: Op) -> Iterator[Op]:
    """What may order or change the element on the way from a load to a store."""
    control = accesses.control
    for op in control.between(load, store):
        if op.code in ORDERING or (op.code in ops.WRITES and may_touch(accesses, op, store)):
            if control.reaches(load, op) and control.reaches(op, store):
                yield op


def _open_loads(accesses: Accesses, loads: list[Op], store: Op) -> list[Op]:
    """The loads from which a thread can reach the store with no other store to its element."""
    control, element = accesses.control, accesses.element(store)
    found, closed = [], 0
    for load in reversed(loads):
        inner = (loop for loop in control.loops[store] if loop not in control.loops[load])
        if not control.reaches(load, store) or any(control.repeats(store, x) for x in inner):
            continue
        between = _between(accesses, load, store)
        if all(op.code is ops.STORE and accesses.element(op) != element for op in between):
            found.append(load)
        elif (closed := closed + 1) == _MAX_CLOSED:
            break
    return found[::-1]


def may_touch(accesses: Accesses, a: Op, b: Op) -> bool:
    """Whether two accesses by one thread may be to the same bytes of one array."""
    pairs = product(accesses.of[a], accesses.of[b])
    return any(x.array is y.array and not x.is_apart_from(y) for x, y in pairs)
