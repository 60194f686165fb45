"""Finds the pairs of accesses that are evidence of a conflict, if a launch makes them meet."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations_with_replacement

from lanewise.analysis.access.accesses import Access
from lanewise.analysis.access.control import Control, Guard, Test
from lanewise.analysis.access.forms import Scope
from lanewise.analysis.sharing import program
from lanewise.analysis.sharing.combiners import family
from lanewise.analysis.sharing.meetings import Between, Meeting, places_of
from lanewise.analysis.sharing.ownership import Ownership, hazard
from lanewise.analysis.sharing.peeling import Rounds, peeled
from lanewise.analysis.sharing.updates import Update
from lanewise.binding.sharing import judge
from lanewise.binding.sharing.hazards import Kind, Sharing
from lanewise.binding.sharing.messages import refusal
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, Var

# A kernel's first accesses and pairs are enough to show how it uses its arrays.
_MAX_ACCESSES, _MAX_TESTS = 48, 600


class Conflicts:
    def __init__(self, ownership: Ownership) -> None:
        self.ownership, self.prover = ownership, ownership.prover
        self.accesses, self.originals = peeled(ownership.accesses)
        self.control: Control = self.accesses.control
        self.tests: list[program.Test] = []
        self._rounds = Rounds(self.accesses)
        self._origins: dict[Op, set[ops.Opcode]] = {}

    def find(self) -> list[program.Test]:
        by_array: dict[Value, list[Access]] = defaultdict(list)
        for access in filter(self._is_evidence, self.accesses.all):
            by_array[access.array].append(access)
        arrays = [*map(self._sample, by_array.values())]
        written = [found for found in arrays if any(access.writes for access in found)]
        for found in written:
            for a, b in combinations_with_replacement(found, 2):
                self._add(a, b, may_be_apart=True)
        for mine, theirs in combinations_with_replacement(arrays, 2):
            if mine is not theirs and not (mine[0].is_shared or theirs[0].is_shared):
                for a, b in ((a, b) for a in mine for b in theirs if a.writes or b.writes):
                    self._add(*sorted((a, b), key=self._position), may_be_apart=False)
        return self.tests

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
        heard = (
            code.effect == "convergent" or code in ops.ATOMIC_ACCESSES
            for code in self._tested(access.op)
        )
        return not (self._synchronises and any(heard))

    @functools.cached_property
    def _synchronises(self) -> bool:
        codes = {op.code for op in self.control.order} - {ops.BARRIER}
        return any(code.effect == "convergent" or code in ops.ATOMIC_ACCESSES for code in codes)

    def _tested(self, op: Op) -> Iterator[ops.Opcode]:
        """The operations that the tests on the way to an access come from."""
        if op not in self._origins:
            tests = _tests(self.control.guards[op])
            values = {value for test in tests for value in self.control.flow.slice(test)}
            made = (value.owner if isinstance(value, Var) else value for value in values)
            self._origins[op] = {one.code for one in made if isinstance(one, Op)}
        yield from self._origins[op]

    def _add(self, a: Access, b: Access, *, may_be_apart: bool) -> None:
        if len(self.tests) > _MAX_TESTS or not self._clash(a, b):
            return
        for meeting, kind in self._meetings(a, b):
            if not self._agree_on_data(meeting) or not (a.domain[1] and b.domain[1]):
                continue
            found = hazard(kind, a.op, b.op)
            if kind is Kind.SHARED_BARRIER and self.prover.always(meeting):
                raise refusal(self.accesses.module.kernel.name, found, None)
            if may_be_apart and not self.prover.never(meeting):
                self.tests.append(program.Test(found, meeting, judge.CERTAIN))
            if not a.is_shared:
                self.tests.append(program.Test(found, meeting, judge.CERTAIN, judge.OVERLAPPING))

    def _clash(self, a: Access, b: Access) -> bool:
        """Whether it would matter if two threads made these accesses to one element."""
        if not (a.writes or b.writes) or (a.array is b.array and a.is_in_other_field(b)):
            return False
        if self.ownership.is_fenced(self.originals[a.op], self.originals[b.op]):
            return False
        mine, theirs = self._update(a), self._update(b)
        if mine and theirs:
            return self._updates_clash(mine, theirs) and a.writes is not b.writes
        if not (a.writes and b.writes) or mine or theirs:
            return True
        # Whichever thread stores last, the element has the value of some order of the threads.
        value, canonical = a.op.operands[1], self.accesses.numbering.canonical
        is_flag = self.accesses.uniformity.scope(value) is Scope.LAUNCH
        is_flag = is_flag and canonical(value) is canonical(b.op.operands[1])
        return not is_flag and (a.array, a.offset) != (b.array, b.offset)

    def _updates_clash(self, mine: Update, theirs: Update) -> bool:
        """Atomics interleave, which no order of threads explains if one's updates are tied."""
        ownership = self.ownership
        if mine is theirs:
            shared = (other for other, level in ownership.levels.items() if level < Sharing.ALL)
            return any(
                other is not mine
                and not other.changes_nothing
                and any(store.operands[1] in mine.dependants.values for store in other.stores)
                and all(a.offset.is_exact for a in ownership.accesses.of[other.stores[0]])
                for other in (shared if mine in ownership.levels else ())
            )
        if mine.changes_nothing or theirs.changes_nothing or family(mine) == family(theirs):
            return False
        first, second = sorted(
            (mine, theirs), key=lambda u: ownership.accesses.control.position[u.stores[0]]
        )
        return ownership.accesses.control.reaches(first.stores[0], second.stores[-1])

    def _meetings(self, a: Access, b: Access) -> Iterator[tuple[Meeting, Kind]]:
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


def _tests(guards: tuple[Guard, ...]) -> Iterator[Value]:
    for guard in guards:
        if isinstance(guard, Test):
            yield guard.value
        else:
            yield from (value for way in guard.ways for value in _tests(way))
