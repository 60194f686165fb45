"""Recognises the updates that one of the IR's atomics does as they stand."""

from typing import NamedTuple

from lanewise.analysis.sharing.updates import Update
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, made_by


class Combiner(NamedTuple):
    """An operator that combines the element with each operand, or its negation, in any order."""

    name: str
    operands: list[tuple[Value, bool]]


def combiner(update: Update) -> Combiner | None:
    (store, *others), dependants = update.stores, update.slice
    if others or dependants.decides(store) or store.operands[0] in dependants.values:
        return None
    value = store.operands[1]
    if value not in dependants.values:
        return Combiner("exchange", [(value, False)])
    found = Combiner("", [])
    # Integers can be regrouped. A float keeps the order of its own thread's operations.
    while value not in update.loads and (value.type.is_int or not found.name):
        name, old, operand = _split(value, dependants.values)
        if not name or found.name not in ("", name) or operand in dependants.values:
            return None
        found.operands.append((operand, made_by(value, ops.SUB) is not None))
        found, value = found._replace(name=name), old
    return found if value in update.loads and found.name else None


def _split(value: Value, dependent: set[Value]) -> tuple[str, Value, Value]:
    """An operation's name, and its operands with the old value first."""
    if isinstance(value, Op) and value.code is ops.SUB:
        return "add", value.operands[0], value.operands[1]
    if isinstance(value, Op) and value.code.name in ops.ATOMICS:
        a, b = value.operands
        return (value.code.name, a, b) if a in dependent else (value.code.name, b, a)
    return "", value, value


def commuting_class(update: Update) -> object:
    """A key that is equal for updates which commute, but for rounding."""
    if (found := combiner(update)) and found.name != "exchange":
        return found.name
    product = made_by(update.stores[0].operands[1], ops.MUL)
    if product and sum(v in update.slice.values for v in product.operands) == 1:
        if any(v in update.loads for v in product.operands):
            return "mul"
    return _extreme(update) or update


def _extreme(update: Update) -> str | None:
    """Recognise `if v > a[j]: a[j] = v`, and `max(a[j], v)` of floats, as "min" or "max"."""
    tests = [op for op in update.slice.users if op.code in (ops.LT, ops.LE)]
    if len(tests) != 1 or len(update.stores) > 1:
        return None
    (test,), stored = tests, update.stores[0].operands[1]
    is_old_less = test.operands[0] in update.loads
    other = test.operands[is_old_less]
    if select := made_by(stored, ops.SELECT):
        if select.operands[0] is not test or other not in select.operands:
            return None
        return "max" if is_old_less is (select.operands[1] is other) else "min"
    predicates = update.control.predicates[update.stores[0]]
    outcomes = [outcome for outcome in (True, False) if (test, outcome) in predicates]
    return ("max" if is_old_less is outcomes[0] else "min") if outcomes else None
