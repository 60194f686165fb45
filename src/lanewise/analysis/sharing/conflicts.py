"""Finds the dependences that are conflicts, if a launch is sure to have them."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement, islice

from lanewise.abi.sharing import inspector
from lanewise.abi.sharing.hazards import Kind, float_word
from lanewise.abi.sharing.messages import refusal
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.access.control import Branch, Control, Path
from lanewise.analysis.access.forms import Condition, Form, Scope
from lanewise.analysis.sharing import program
from lanewise.analysis.sharing.combiners import commuting_class
from lanewise.analysis.sharing.dependences import Dependence, dependence_in
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.peeling import TripCounts, peeled
from lanewise.analysis.sharing.program import hazard
from lanewise.analysis.sharing.summaries import summarise
from lanewise.analysis.sharing.updates import Update
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Value, Var

# A kernel's first accesses and pairs are enough to show how it uses its arrays.
_MAX_ACCESSES, _MAX_TESTS = 48, 600


class Conflicts:
    def __init__(self, ownership: Ownership) -> None:
        self.ownership, self.tester = ownership, ownership.tester
        self.accesses, self.originals = peeled(ownership.accesses)
        self.control: Control = self.accesses.control
        self._trips, self._class = TripCounts(self.accesses), functools.cache(commuting_class)
        self._tested = functools.cache(self._find_tested)

    def find(self) -> list[program.RuntimeTest]:
        by_array: dict[Value, list[Access]] = defaultdict(list)
        for access in filter(self._is_decidable, self.accesses.all):
            by_array[access.array].append(access)
        arrays = [*map(self._sample, by_array.values())]
        tests = [test for found in arrays for test in islice(self._within(found), _MAX_TESTS)]
        arguments = (access for found in arrays for access in found if not access.is_shared)
        return [*tests, *islice(self._overlapping(arguments), _MAX_TESTS)]

    def _within(self, found: list[Access]) -> Iterator[program.RuntimeTest]:
        """The tests for one array that does not overlap itself."""
        for a, b in combinations_with_replacement(found, 2):
            for dependence, kind in self._dependences(a, b) if self._would_conflict(a, b) else ():
                if kind is Kind.SHARED_BARRIER and self.tester.always(dependence):
                    raise refusal(self.accesses.module.kernel.name, hazard(kind, a.op, b.op), None)
                if not self.tester.never(dependence):
                    yield self._test(dependence, kind, inspector.EVERY_LAUNCH)

    def _overlapping(self, accesses: Iterable[Access]) -> Iterator[program.RuntimeTest]:
        covered = summarise(accesses, self._role, exactly=True)
        pairs = combinations_with_replacement(sorted(covered, key=self._position), 2)
        # Two arrays overlap more often than one overlaps itself.
        for a, b in sorted(pairs, key=lambda pair: pair[0].array is pair[1].array):
            if self._would_conflict(covered[a][0], covered[b][-1]):
                for dependence, kind in self._dependences(a, b):
                    yield self._test(dependence, kind, inspector.OVERLAPPING)

    def _test(self, dependence: Dependence, kind: Kind, when: int) -> program.RuntimeTest:
        a, b = dependence.first, dependence.second
        known = forms.both(dependence.known, *_float_tests(a), *_float_tests(b))
        found = hazard(kind, a.op, b.op)
        return program.RuntimeTest(found, dependence._replace(known=known), inspector.CERTAIN, when)

    def _role(self, access: Access) -> object:
        """A key that is equal for accesses on one line that conflict with the same others."""
        op, update = access.op, self._update(access)
        kind = update and (update.changes_nothing, self._class(update))
        return op.code, op.location and op.location[:3], kind, self._flag(access)

    def _flag(self, access: Access) -> Value | None:
        """What it stores, if every thread stores the same."""
        value = access.op.operands[-1]
        is_flag = access.writes and self.accesses.scopes.of(value) is Scope.LAUNCH
        return self.accesses.numbering.canonical(value) if is_flag else None

    def _position(self, access: Access) -> int:
        return self.control.position[access.op]

    def _sample(self, found: list[Access]) -> list[Access]:
        """The first accesses, without repeats in one phase and under one predicate."""
        distinct: dict[object, Access] = {}
        for access in found:
            phase = self.accesses.module.group and self.control.phases[access.op]
            stored = access.writes and access.op.operands[1]
            predicates, update = self.control.predicates[access.op], self._update(access)
            key = access.offset, access.size, stored, predicates, phase, update
            distinct.setdefault(key, access)
        loads = [access for access in distinct.values() if not access.writes][:_MAX_ACCESSES]
        stores = [access for access in distinct.values() if access.writes][:_MAX_ACCESSES]
        return sorted(loads + stores, key=self._position)

    def _update(self, access: Access) -> Update | None:
        return self.ownership.updates.get(self.originals[access.op])

    def _is_decidable(self, access: Access) -> bool:
        """Whether its index is known, and its predicate uses nothing from other threads."""
        if access.is_atomic or not access.is_certain:
            return False
        if access.writes and (update := self._update(access)) and update.changes_nothing:
            return False
        if not access.offset.beyond(Scope.GROUP).is_exact or self._trips.uncounted(access):
            return False
        return not (self._synchronises and any(map(_communicates, self._tested(access.op))))

    @functools.cached_property
    def _synchronises(self) -> bool:
        codes = {op.code for op in self.control.order} - {ops.BARRIER}
        return any(map(_communicates, codes))

    def _find_tested(self, op: Op) -> set[ops.Opcode]:
        """The operations that the tests on the way to an access come from."""
        tests = _tests(self.control.predicates[op])
        values = {value for test in tests for value in self.control.flow.slice(test)}
        made = (value.owner if isinstance(value, Var) else value for value in values)
        return {one.code for one in made if isinstance(one, Op)}

    def _would_conflict(self, a: Access, b: Access) -> bool:
        """Whether it would matter if two threads made these accesses to one element."""
        if not (a.writes or b.writes) or (a.array is b.array and a.is_in_other_field(b)):
            return False
        if self.ownership.accesses.control.is_fenced(self.originals[a.op], self.originals[b.op]):
            return False
        mine, theirs = self._update(a), self._update(b)
        if mine and theirs:
            return a.writes is not b.writes and self._updates_conflict(mine, theirs)
        if not (a.writes and b.writes) or mine or theirs:
            return True
        # Whichever thread stores last, the element has the value of some order of the threads.
        is_flag = self._flag(a) is not None and self._flag(a) is self._flag(b)
        return not is_flag and (a.array, a.offset) != (b.array, b.offset)

    def _updates_conflict(self, mine: Update, theirs: Update) -> bool:
        """Whether interleaved atomics could give a result that no order of the threads does."""
        ownership = self.ownership
        if mine is theirs:
            return any(
                other is not mine
                and not other.changes_nothing
                and any(store.operands[1] in mine.slice.values for store in other.stores)
                and all(a.offset.is_exact for a in ownership.accesses.of[other.stores[0]])
                for other in (ownership.shared if mine in ownership.levels else ())
            )
        is_silent = mine.changes_nothing or theirs.changes_nothing
        if is_silent or self._class(mine) == self._class(theirs):
            return False
        first, second = sorted(
            (mine, theirs), key=lambda u: ownership.accesses.control.position[u.stores[0]]
        )
        return ownership.accesses.control.reaches(first.stores[0], second.stores[-1])

    def _dependences(self, a: Access, b: Access) -> Iterator[tuple[Dependence, Kind]]:
        """The dependences of two accesses that can be decided exactly."""
        found = self._all_dependences(a, b) if a.domain[1] and b.domain[1] else ()
        return ((dependence, kind) for dependence, kind in found if self._agree_on_data(dependence))

    def _all_dependences(self, a: Access, b: Access) -> Iterator[tuple[Dependence, Kind]]:
        group, pairs = self.accesses.module.group, self.tester.pairs
        if not (group and a.is_shared):
            yield dependence_in(Scope.LAUNCH, a, b, pairs), Kind.CONFLICT
        barriers = (ops.BARRIER, ops.WARP_BARRIER)
        if not group or any(op.code in barriers for op in self.control.between(a.op, b.op)):
            return
        mates = dependence_in(Scope.GROUP, a, b, pairs)
        mine, theirs = self._update(a), self._update(b)
        if (mine and theirs) or all(ops.LOAD in self._tested(x.op) for x in (a, b)):
            yield mates, Kind.CONFLICT  # a barrier would not help, or the data may pick one thread
        else:
            yield mates, Kind.SHARED_BARRIER if a.is_shared else Kind.GLOBAL_BARRIER

    def _agree_on_data(self, dependence: Dependence) -> bool:
        """Whether any offset that comes from data is the same in both accesses, and so cancels."""
        a, b = dependence.first, dependence.second
        mine, theirs = (
            {key: f for key, f in access.offset.terms.items() if not key[0].is_exact}
            for access in (a, b)
        )
        if a.array is not b.array:
            return not mine and not theirs
        return mine == theirs and all(variable.scope <= dependence.shared for variable, _ in mine)


def _communicates(code: ops.Opcode) -> bool:
    return code.effect == "convergent" or code in ops.ATOMIC_ACCESSES


def _tests(predicates: Path) -> Iterator[Value]:
    for predicate in predicates:
        if isinstance(predicate, Branch):
            yield predicate.value
        else:
            yield from (value for path in predicate.paths for value in _tests(path))


def _float_tests(access: Access) -> Iterator[Condition]:
    """That each test like `rate > 0` on the way to an access goes as the launch's floats decide.

    This only rules conflicts out. It proves no ownership, since a GPU may round a float first.
    """
    words = access.source.indices.words
    for variable in forms.closure(c.form for c in forms.constraints(access.predicate)):
        test = variable.value
        if isinstance(test, Op) and test.code in ops.COMPARISONS:
            a, b = (_float_bits(operand, words) for operand in test.operands)
            if a and b:
                yield forms.equal(forms.of(variable), _compare_floats(test.code, a, b))


def _float_bits(value: Value, words: dict[Var, int]) -> Form | None:
    if not value.type.is_float:
        return None
    if isinstance(value, Const):
        return forms.number(float_word(value.value))
    return forms.word(words[value]) if value in words else None


def _compare_floats(code: ops.Opcode, a: Form, b: Form) -> Form:
    if code in (ops.LT, ops.LE):
        return forms.computed(inspector.FLOAT_LT if code is ops.LT else inspector.FLOAT_LE, a, b)
    is_equal = _compare_floats(ops.LE, a, b) * _compare_floats(ops.LE, b, a)
    return is_equal if code is ops.EQ else forms.number(1) - is_equal
