"""Finds the pairs of accesses that are evidence of a conflict, if a launch makes them meet."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement, islice

from lanewise.abi.sharing import judge
from lanewise.abi.sharing.hazards import Kind
from lanewise.abi.sharing.messages import refusal
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.access.control import Control, Guard, Test
from lanewise.analysis.access.forms import Scope
from lanewise.analysis.access.hulls import summarise
from lanewise.analysis.sharing import program
from lanewise.analysis.sharing.combiners import family
from lanewise.analysis.sharing.float_tests import outcomes
from lanewise.analysis.sharing.meetings import Between, Meeting, places_of
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.peeling import Rounds, peeled
from lanewise.analysis.sharing.program import hazard
from lanewise.analysis.sharing.updates import Update
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, Var

# A kernel's first accesses and pairs are enough to show how it uses its arrays.
_MAX_ACCESSES, _MAX_TESTS = 48, 600


class Conflicts:
    def __init__(self, ownership: Ownership) -> None:
        self.ownership, self.prover = ownership, ownership.prover
        self.accesses, self.originals = peeled(ownership.accesses)
        self.control: Control = self.accesses.control
        self._rounds, self._family = Rounds(self.accesses), functools.cache(family)
        self._origins: dict[Op, set[ops.Opcode]] = {}

    def find(self) -> list[program.Test]:
        by_array: dict[Value, list[Access]] = defaultdict(list)
        for access in filter(self._is_evidence, self.accesses.all):
            by_array[access.array].append(access)
        arrays = [*map(self._sample, by_array.values())]
        tests = [test for found in arrays for test in islice(self._within(found), _MAX_TESTS)]
        arguments = (access for found in arrays for access in found if not access.is_shared)
        return [*tests, *islice(self._overlapping(arguments), _MAX_TESTS)]

    def _within(self, found: list[Access]) -> Iterator[program.Test]:
        """The tests for one array that does not overlap itself."""
        for a, b in combinations_with_replacement(found, 2):
            for meeting, kind in self._meetings(a, b) if self._clash(a, b) else ():
                if kind is Kind.SHARED_BARRIER and self.prover.always(meeting):
                    raise refusal(self.accesses.module.kernel.name, hazard(kind, a.op, b.op), None)
                if not self.prover.never(meeting):
                    yield self._test(meeting, kind, judge.EVERY_LAUNCH)

    def _overlapping(self, accesses: Iterable[Access]) -> Iterator[program.Test]:
        covered = summarise(accesses, self._role, exactly=True)
        pairs = combinations_with_replacement(sorted(covered, key=self._position), 2)
        # Two arrays overlap more often than one overlaps itself.
        for a, b in sorted(pairs, key=lambda pair: pair[0].array is pair[1].array):
            if self._clash(covered[a][0], covered[b][-1]):
                for meeting, kind in self._meetings(a, b):
                    yield self._test(meeting, kind, judge.OVERLAPPING)

    def _test(self, meeting: Meeting, kind: Kind, when: int) -> program.Test:
        a, b = meeting.first, meeting.second
        known = forms.both(meeting.known, *outcomes(a), *outcomes(b))
        found = hazard(kind, a.op, b.op)
        return program.Test(found, meeting._replace(known=known), judge.CERTAIN, when)

    def _role(self, access: Access) -> object:
        """What is equal for accesses that clash with the same others, and are on one line."""
        op, update = access.op, self._update(access)
        kind = update and (update.changes_nothing, self._family(update))
        return op.code, op.location and op.location[:3], kind, self._flag(access)

    def _flag(self, access: Access) -> Value | None:
        """What it stores, if every thread stores the same."""
        value = access.op.operands[-1]
        is_flag = access.writes and self.accesses.agreement.scope(value) is Scope.LAUNCH
        return self.accesses.numbering.canonical(value) if is_flag else None

    def _position(self, access: Access) -> int:
        return self.control.position[access.op]

    def _sample(self, found: list[Access]) -> list[Access]:
        """Without repeats of one access between the same barriers and under the same tests."""
        distinct: dict[object, Access] = {}
        for access in found:
            phase = self.accesses.module.group and self.control.phases[access.op]
            stored = access.writes and access.op.operands[1]
            guards, update = self.control.guards[access.op], self._update(access)
            distinct.setdefault((access.offset, access.size, stored, guards, phase, update), access)
        loads = [access for access in distinct.values() if not access.writes][:_MAX_ACCESSES]
        stores = [access for access in distinct.values() if access.writes][:_MAX_ACCESSES]
        return sorted(loads + stores, key=self._position)

    def _update(self, access: Access) -> Update | None:
        return self.ownership.updates.get(self.originals[access.op])

    def _is_evidence(self, access: Access) -> bool:
        """Whether its index is known, and nothing that its thread heard from others guards it."""
        if access.is_atomic or not access.is_certain:
            return False
        if access.writes and (update := self._update(access)) and update.changes_nothing:
            return False
        if not access.offset.beyond(Scope.GROUP).is_exact or self._rounds.doubtful(access):
            return False
        return not (self._synchronises and any(map(_hears_others, self._tested(access.op))))

    @functools.cached_property
    def _synchronises(self) -> bool:
        codes = {op.code for op in self.control.order} - {ops.BARRIER}
        return any(map(_hears_others, codes))

    def _tested(self, op: Op) -> Iterator[ops.Opcode]:
        """The operations that the tests on the way to an access come from."""
        if op not in self._origins:
            tests = _tests(self.control.guards[op])
            values = {value for test in tests for value in self.control.flow.slice(test)}
            made = (value.owner if isinstance(value, Var) else value for value in values)
            self._origins[op] = {one.code for one in made if isinstance(one, Op)}
        yield from self._origins[op]

    def _clash(self, a: Access, b: Access) -> bool:
        """Whether it would matter if two threads made these accesses to one element."""
        if not (a.writes or b.writes) or (a.array is b.array and a.is_in_other_field(b)):
            return False
        if self.ownership.accesses.control.is_fenced(self.originals[a.op], self.originals[b.op]):
            return False
        mine, theirs = self._update(a), self._update(b)
        if mine and theirs:
            return a.writes is not b.writes and self._updates_clash(mine, theirs)
        if not (a.writes and b.writes) or mine or theirs:
            return True
        # Whichever thread stores last, the element has the value of some order of the threads.
        is_flag = self._flag(a) is not None and self._flag(a) is self._flag(b)
        return not is_flag and (a.array, a.offset) != (b.array, b.offset)

    def _updates_clash(self, mine: Update, theirs: Update) -> bool:
        """Atomics interleave, which no order of threads explains if one's updates are tied."""
        ownership = self.ownership
        if mine is theirs:
            return any(
                other is not mine
                and not other.changes_nothing
                and any(store.operands[1] in mine.dependants.values for store in other.stores)
                and all(a.offset.is_exact for a in ownership.accesses.of[other.stores[0]])
                for other in (ownership.shared if mine in ownership.levels else ())
            )
        is_idle = mine.changes_nothing or theirs.changes_nothing
        if is_idle or self._family(mine) == self._family(theirs):
            return False
        first, second = sorted(
            (mine, theirs), key=lambda u: ownership.accesses.control.position[u.stores[0]]
        )
        return ownership.accesses.control.reaches(first.stores[0], second.stores[-1])

    def _meetings(self, a: Access, b: Access) -> Iterator[tuple[Meeting, Kind]]:
        """Those that would be evidence."""
        found = self._all_meetings(a, b) if a.domain[1] and b.domain[1] else ()
        return ((meeting, kind) for meeting, kind in found if self._agree_on_data(meeting))

    def _all_meetings(self, a: Access, b: Access) -> Iterator[tuple[Meeting, Kind]]:
        def meeting(between: Between, shared: Scope) -> Meeting:
            return Meeting(a, b, between, shared, self.prover.pairs.differ(places_of(a, between)))

        if not self.accesses.module.group:
            yield meeting(Between.THREADS, Scope.LAUNCH), Kind.CONFLICT
            return
        if not a.is_shared:
            yield meeting(Between.GROUPS, Scope.LAUNCH), Kind.CONFLICT
        if any(
            op.code in (ops.BARRIER, ops.WARP_BARRIER) for op in self.control.between(a.op, b.op)
        ):
            return
        mates = meeting(Between.GROUP_MATES, Scope.GROUP)
        mine, theirs = self._update(a), self._update(b)
        if (mine and theirs) or all(ops.LOAD in self._tested(x.op) for x in (a, b)):
            yield mates, Kind.CONFLICT  # a barrier would not help, or the data may pick one thread
        else:
            yield mates, Kind.SHARED_BARRIER if a.is_shared else Kind.GLOBAL_BARRIER

    def _agree_on_data(self, meeting: Meeting) -> bool:
        """An offset from data is no evidence, unless it is the same in both and so cancels."""
        a, b = meeting.first, meeting.second
        mine, theirs = (
            {key: f for key, f in access.offset.terms.items() if not key[0].is_exact}
            for access in (a, b)
        )
        if a.array is not b.array:
            return not mine and not theirs
        return mine == theirs and all(variable.scope <= meeting.shared for variable, _ in mine)


def _hears_others(code: ops.Opcode) -> bool:
    return code.effect == "convergent" or code in ops.ATOMIC_ACCESSES


def _tests(guards: tuple[Guard, ...]) -> Iterator[Value]:
    for guard in guards:
        if isinstance(guard, Test):
            yield guard.value
        else:
            yield from (value for way in guard.ways for value in _tests(way))
