"""Finds a test of an element that guards both a store to it and another store.

As in an arg-max, the store that follows a won test can land after that of a better thread.
"""

from collections.abc import Iterator, Sequence

from lanewise.abi.sharing.hazards import Kind
from lanewise.abi.sharing.inspector import CERTAIN
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.access.forms import Form, Scope
from lanewise.analysis.flow import Flow
from lanewise.analysis.sharing.combiners import combiner
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.program import RuntimeTest, hazard
from lanewise.analysis.sharing.updates import Update
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, Var


def guarded_stores(ownership: Ownership) -> Iterator[RuntimeTest]:
    for update in ownership.strategies.found:
        if other := _other_store(ownership, update):
            yield from _tests(ownership, update, other)


def _other_store(ownership: Ownership, update: Update) -> Op | None:
    accesses, dependants = ownership.accesses, update.slice
    if accesses.control.is_fenced(*update.members[:2]):
        return None
    if _keeps_best(accesses, update):
        users = accesses.control.in_order(dependants.users)
        guarded = [*dependants.decided_operations(), *(op for op in users if _picks(update, op))]
    elif any(map(dependants.decides, update.stores)):
        is_exempt = _is_exchange(update) and update not in ownership.strategies.serial
        guarded = [] if is_exempt else dependants.decided_operations()
    else:
        return None
    stores = (op for op in guarded if op.code is ops.STORE and op not in update.stores)
    return next((op for op in stores if not _is_harmless(ownership, op, update)), None)


def _choice(flow: Flow, value: Value) -> tuple[Value | None, Sequence[Value]]:
    """The test of a conditional expression and its options, or just the options of an extreme."""
    match value:
        case Op(code=ops.SELECT, operands=[test, *options]):
            return test, options
        case Op(code=ops.MIN | ops.MAX):
            return None, value.operands
        case Var(owner=Op(code=ops.IF, operands=[test])):
            return test, flow.sources(value)
    return None, ()


def _keeps_best(accesses: Accesses, update: Update) -> bool:
    """Whether it chooses between the element and its thread's candidate, as `max` does."""
    test, options = _choice(accesses.control.flow, update.stores[0].operands[1])
    candidates = [value for value in options if value not in update.loads]
    if len(options) != 2 or len(candidates) != 1 or (test and test not in update.slice.values):
        return False
    is_loaded = any(candidates[0] in u.slice.values for u in (update, *update.partners))
    return not is_loaded and accesses.scopes.of(candidates[0]) > Scope.LAUNCH


def _picks(update: Update, op: Op) -> bool:
    """Whether a test of the element chooses what an operation stores."""
    test, _ = _choice(update.control.flow, op.operands[-1])
    return test in update.slice.values


def _is_exchange(update: Update) -> bool:
    """Whether it stores what a partner loaded, and a partner what it loaded, as a swap does."""

    def takes(one: Update, other: Update) -> bool:
        return any(store.operands[1] in other.slice.values for store in one.stores)

    partners = update.partners
    return any(takes(update, u) for u in partners) and any(takes(u, update) for u in partners)


def _tests(ownership: Ownership, update: Update, other: Op) -> Iterator[RuntimeTest]:
    found = hazard(Kind.GUARDED_STORES, update.loads[0], other)
    for key in (access for store in update.stores for access in ownership.accesses.of[store]):
        if key.offset.is_exact:
            yield from (RuntimeTest(found, one, CERTAIN) for one in ownership.unproven(key, key))
        elif key.is_looked_up:
            usual = filter(ownership.is_usual, ownership.unproven(key, key))
            yield from (ownership.usual_test(found, dependence) for dependence in usual)


def _is_harmless(ownership: Ownership, store: Op, update: Update) -> bool:
    """Whether a store does the same whichever thread wins the test, as one to a flag does."""
    accesses, own = ownership.accesses, ownership.updates.get(store)
    flags, keys = accesses.of[store], accesses.of[update.stores[0]]
    if not flags or (own and own.changes_nothing):
        return True
    found = own and combiner(own)
    values = [v for v, _ in found.operands] if found and found.name == "or" else store.operands[1:]
    if any(accesses.scopes.of(value) > Scope.LAUNCH for value in values):
        return False
    keyed = [flag for flag in flags if not own and not flag.offset.is_fixed]
    if any(_may_undo(flag, writer) for flag in keyed for writer in ownership.writers):
        return False
    return all(_follows(flag, key) for flag in flags for key in keys)


def _may_undo(store: Access, update: Access) -> bool:
    return store.array is update.array and not update.is_atomic and not store.is_apart_from(update)


def _follows(access: Access, key: Access) -> bool:
    """Whether threads that agree on the key's element agree on the access's."""
    known, looked_up = _varying(key), {v for v in key.offset.variables if not v.is_exact}
    return all(x in known or looked_up.issuperset(x.variables) for x in _varying(access))


def _varying(access: Access) -> list[Form]:
    """What differs between threads in each of its indices."""
    element = Form({key: f // access.size or f for key, f in access.offset.terms.items()})
    return [index.beyond(Scope.LAUNCH) for index in access.subscripts or [element]]
