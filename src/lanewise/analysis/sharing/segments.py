"""Finds segments such as `range(p[i], p[i + 1])`, which are disjoint if `p` never falls."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.access.control import Branch
from lanewise.analysis.access.forms import Condition, Form, Variable
from lanewise.analysis.sharing.dependences import ThreadPairs
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, Var, address_terms, i64, made_by


class Segment(NamedTuple):
    """Two loads of neighbouring offsets. Each thread that passes `tests` must check their order."""

    start: Op
    stop: Op
    tests: tuple[Branch, ...]


def find_segments(
    accesses: Accesses, access: Access, pairs: ThreadPairs
) -> Iterator[tuple[Segment, Condition]]:
    """Each segment that an access may keep to, and what its check implies for two threads."""
    used = [access.offset, *(c.form for c in forms.constraints(access.predicate))]
    threads = accesses.indices.threads
    loaded = {
        variable: found
        for variable in forms.closure(used)
        if isinstance(variable.value, Op) and variable.value.code is ops.LOAD
        for found in accesses.of[variable.value]
        if found.is_certain and found.subscripts and found.array not in accesses.numbering.written
        if not found.spread
        if _is_known_at_entry(accesses, found.op.operands[0]) and _has_unit_steps(accesses, found)
    }
    for (low, start), (high, stop) in permutations(loaded.items(), 2):
        if start.array is not stop.array or len(start.subscripts) > 1 or start.field != stop.field:
            continue
        (at,), (following,) = start.subscripts, stop.subscripts
        row = at.beyond(forms.Scope.LAUNCH)
        if (following - at).constant == 1 and row in (*threads.indices, *threads.groups):
            if (at - row).is_fixed and start.op.type is stop.op.type:
                tests = _tests(accesses, start.op, stop.op, row)
                yield Segment(start.op, stop.op, tests), _ordered(low, high, at, pairs)


def _has_unit_steps(accesses: Accesses, access: Access) -> bool:
    address = made_by(access.op.operands[0], ops.ADDRESS)
    units = (*accesses.arguments[access.array].strides[-1:], i64(1))
    return address is not None and all(step in units for _, step in address_terms(address))


def _is_known_at_entry(accesses: Accesses, value: Value) -> bool:
    return all(
        part.code.pure if isinstance(part, Op) else not (isinstance(part, Var) and part.owner)
        for part in accesses.control.flow.slice(value)
    )


def _tests(accesses: Accesses, start: Op, stop: Op, row: Form) -> tuple[Branch, ...]:
    """The branches that leave a range of rows without gaps, since a skipped row may hide a fall."""
    predicates = accesses.control.predicates
    common = [one for one in predicates[start] if one in predicates[stop]]

    def is_range(condition: Condition) -> bool:
        if isinstance(condition, forms.All):
            return all(map(is_range, condition.parts))
        if not isinstance(condition, forms.Constraint):
            return False
        return any((condition.form - row * sign).is_fixed for sign in (-1, 0, 1))

    return tuple(
        test
        for test in common
        if isinstance(test, Branch) and _is_known_at_entry(accesses, test.value)
        if is_range(accesses.indices.condition(*test))
    )


def _ordered(low: Variable, high: Variable, at: Form, pairs: ThreadPairs) -> Condition:
    start, stop, second = forms.of(low), forms.of(high), pairs.second
    same = (forms.equal(x, second(x)) for x in (at, start, stop))
    return forms.either(
        forms.both(*same),
        forms.both(forms.below(at, second(at)), forms.at_most(stop, second(start))),
        forms.both(forms.below(second(at), at), forms.at_most(second(stop), start)),
    )
