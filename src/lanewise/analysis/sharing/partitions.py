"""Partitions the operations around an update, so that it can be done as one step.

The step must hold all that leads from the loads to a store, and nothing that cannot be done twice.
What else uses the old value waits until after it, and the rest goes before.
"""

from typing import NamedTuple

from lanewise.analysis.access.accesses import Accesses
from lanewise.analysis.access.numbering import has_effect
from lanewise.analysis.sharing.updates import Update, may_touch
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value


class Partition(NamedTuple):
    """What runs before, in and after the step. It replaces those operations in `region`."""

    region: Region
    before: list[Op]
    step: list[Op]
    after: list[Op]
    is_observed: bool  # whether the old value has another use than to make the new one


def partition(accesses: Accesses, update: Update) -> Partition | None:
    control, dependants = accesses.control, update.slice
    # A use beyond the region of its loads and stores is made through a jump that leaves it.
    end = control.position[control.common_region(update.members)[-1]]
    users = [op for op in dependants.users if not op.code.pure and control.position[op] <= end]
    # Nothing can come between a loop and its `range`, so the whole loop counts as the user.
    users += [control.loops[op][-1] for op in users if op.code is ops.RANGE]
    region = control.common_region([*update.stores, *users])
    tops = {
        op: top
        for op in {*update.members, *users}
        for top in control.ancestors(op)
        if control.region[top] is region
    }
    # A load from further out comes in, with what is computed from it there.
    first = control.position[region[0]]
    values = (op for op in dependants.values if isinstance(op, Op))
    sunk = control.in_order(op for op in values if control.position[op] < first)
    if any(op.code is ops.LOAD and op not in update.loads for op in sunk):
        return None
    start = 0 if sunk else region.index(tops[update.loads[0]])
    items = [*sunk, *region[start : region.index(tops[update.stores[-1]]) + 1]]
    involved = {*tops.values(), *sunk, *(op for op in items if op in dependants.users)}
    needed = _needed(accesses, update, items, {tops[store] for store in update.stores})
    made = Partition(region, [], [], [], False)
    moved: set[Value] = set()
    has_begun = False
    for op in items:
        is_late = op in involved or (has_begun and not op.code.pure)
        if not is_late and all(moved.isdisjoint(inner.operands) for inner in control.inside(op)):
            made.before.append(op)
            continue
        (made.step if op in needed else made.after).append(op)
        moved.update((op, *op.results))
        has_begun |= not op.code.pure and op not in update.loads
    if not _is_sound(accesses, update, made):
        return None
    inside = {inner for op in made.step for inner in control.inside(op)}
    observed = not dependants.users <= inside or any(
        dependants.affects(op) for op in inside if has_effect(op) and op not in update.stores
    )
    return made._replace(is_observed=observed)


def can_split(accesses: Accesses, update: Update) -> bool:
    """Whether its value can be computed again at each store, and the addresses between too."""
    control, stores, users = accesses.control, update.stores, update.slice.users
    checks = [op for op in users if not op.code.pure and op not in stores]
    ordered = (
        (op, store) for op in update.intervening for store in stores if control.reaches(op, store)
    )
    return (
        users.issuperset(stores)
        and update.slice.values.isdisjoint(store.operands[0] for store in stores)
        and all(op.code is ops.CHECK for op in checks)
        and all(any(control.dominates(op, store) for store in stores) for op in checks)
        and all(control.dominates(op, store) for op, store in ordered)
        and len({*map(accesses.base, (*stores, *update.intervening))}) == 1
    )


def crossed(accesses: Accesses, update: Update, made: Partition | None) -> list[Op]:
    """The accesses to other arrays that it moves past, which must not overlap it."""
    control = accesses.control
    late = {inner for op in (made.after if made else ()) for inner in control.inside(op)}
    arrays = {access.array for access in accesses.of[update.stores[0]]}
    return [
        op
        for op in control.between(update.loads[0], update.stores[-1])
        if op.code in ops.WRITES or op in late
        if any(access.array not in arrays for access in accesses.of.get(op, ()))
    ]


def _needed(accesses: Accesses, update: Update, items: list[Op], storing: set[Op]) -> set[Op]:
    """The stores, the loads, what may fail or leave before a store, and all their operands."""
    control, needed, wanted = accesses.control, set[Op](), set[Value](update.loads)
    for op in reversed(items):
        inside = control.inside(op)
        is_wanted = op in storing or any(v in wanted for v in (*inside, *op.results))
        if is_wanted or op.code is ops.CHECK or control.escapes.get(op):
            needed.add(op)
            wanted.update(Uses([op]).values)
    return needed


def _is_sound(accesses: Accesses, update: Update, made: Partition) -> bool:
    control = accesses.control
    step = [inner for op in made.step for inner in control.inside(op)]
    effects = [op for op in step if has_effect(op) and op not in update.stores]
    if any(control.reaches(op, store) for op in effects for store in update.stores):
        return False
    loops = {loop for store in update.stores for loop in control.loops[store]}.intersection(step)
    for op in (*effects, *update.stores):
        if any(control.repeats(op, loop) for loop in loops.intersection(control.loops[op])):
            return False
    if any(op.code.effect == "convergent" for op in step):
        return False
    for early in (inner for op in made.after for inner in control.inside(op)):
        if early.code is not ops.LOAD and not has_effect(early):
            continue
        for late in (op for op in step if control.position[op] > control.position[early]):
            if not _may_pass(accesses, early, late, step):
                return False
    return True


def _may_pass(accesses: Accesses, early: Op, late: Op, step: list[Op]) -> bool:
    """Whether an operation of the step can be done ahead of an earlier load or effect."""
    if late.code.attribute == "target":
        return late.attr in step or not has_effect(early)
    if late.code is not ops.LOAD and not has_effect(late):
        return True
    if early not in accesses.of or late not in accesses.of:  # such as a print
        return late in accesses.of or early in accesses.of
    if early.code is late.code is ops.LOAD:
        return True
    if not accesses.of[early] and not accesses.of[late]:  # a thread's own memory
        return not accesses.points_to.may_alias(early.operands[0], late.operands[0])
    return not may_touch(accesses, early, late)
