"""Decides which updates need atomics: those whose elements are not provably their threads' own."""

import functools
from collections.abc import Iterator

from lanewise.abi.sharing import inspector
from lanewise.abi.sharing.hazards import PARAMETERS, SEVERAL, SHAPE, Hazard, Kind, Sharing
from lanewise.abi.sharing.inspector import APPLIES, CERTAIN, POSSIBLE
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.sharing.dependences import (
    Dependence,
    DependenceTester,
    unordered_dependences,
)
from lanewise.analysis.sharing.program import UPDATING, RuntimeTest, hazard, write_program
from lanewise.analysis.sharing.segments import Segment, find_segments
from lanewise.analysis.sharing.strategies import Strategies
from lanewise.analysis.sharing.summaries import summarise
from lanewise.analysis.sharing.updates import Update
from lanewise.ir.inputs import ArrayInput

# Every extent and integer of the sample launch on which a dependence counts as usual.
_USUAL = 1024
# After so many tests, a dependence that is not ruled out is taken to occur in every launch.
_MAX_TESTS = 200


class Ownership:
    def __init__(self, accesses: Accesses, tester: DependenceTester) -> None:
        self.accesses, self.tester, self.pairs = accesses, tester, tester.pairs
        self.strategies = Strategies(accesses)
        atomic, serial = self.strategies.atomic, self.strategies.serial
        self.updates = {op: update for update in (*atomic, *serial) for op in update.members}
        self.levels = dict.fromkeys(atomic, Sharing.ALL)  # the least at which each one is atomic
        self.tests: list[RuntimeTest] = []
        self.segments: dict[Segment, None] = {}
        writers = (a for a in accesses.all if a.writes and (a.is_atomic or a.op in self.updates))
        # Summaries of the atomics and the stores of updates, each with those that it covers.
        self.writers = summarise(writers, self._role)
        for mine in self.writers:
            if not mine.is_atomic:
                self._test(mine)

    @property
    def shared(self) -> list[Update]:
        """The updates that may be atomic though no arrays overlap."""
        return [update for update, level in self.levels.items() if level < Sharing.ALL]

    def is_serial(self, access: Access) -> bool:
        """Whether it is the store of an update that no atomic can do."""
        return not access.is_atomic and self.updates[access.op] not in self.levels

    def _role(self, access: Access) -> object:
        update = self.updates.get(access.op)
        return access.field, self.is_serial(access), update and update.changes_nothing

    def _test(self, mine: Access) -> None:
        """Test against the updates and atomics on its array until a dependence always holds."""
        update, nearby = self.updates[mine.op], (x for x in self.writers if x.array is mine.array)
        candidates = [theirs for theirs in nearby if not mine.is_in_other_field(theirs)]
        others = (
            a for other in candidates for a in self.writers[other] if a.op not in update.stores
        )
        if update.changes_nothing and not any(others):
            return
        for dependence in (found for theirs in candidates for found in self.unproven(mine, theirs)):
            self._add(dependence)
            if self.tests[-1].want == APPLIES:
                return

    def unproven(self, a: Access, b: Access) -> Iterator[Dependence]:
        """The dependences of two accesses that cannot be ruled out for every launch."""
        for dependence in unordered_dependences(a, b, self.pairs):
            if not self.tester.never(dependence) and not self._in_own_segment(dependence):
                yield dependence

    def _in_own_segment(self, dependence: Dependence) -> bool:
        theirs = dict(find_segments(self.accesses, dependence.second, self.pairs))
        for segment, ordered in find_segments(self.accesses, dependence.first, self.pairs):
            known = forms.both(dependence.known, ordered)
            if segment in theirs and self.tester.never(dependence._replace(known=known)):
                self.segments[segment] = None
                return True
        return False

    def _add(self, dependence: Dependence) -> None:
        mine, is_crowded = dependence.first, len(self.tests) >= _MAX_TESTS
        is_usual = is_crowded or self.is_usual(dependence)
        kind = Kind.USUAL_UPDATE if is_usual else Kind.UNPROVEN_UPDATE
        if self.is_serial(mine):
            kind = Kind.SERIAL_UPDATE
        else:
            for update in (self.updates[access.op] for access in self.writers[mine]):
                self.levels[update] = min(self.levels[update], kind.sharing)
        found = hazard(kind, mine.op, dependence.second.op, UPDATING)
        if is_crowded:
            self.tests.append(_if_several(found, dependence))
        elif is_usual:
            self.tests.append(self.usual_test(found, dependence))
        else:
            self.tests.append(RuntimeTest(found, dependence, POSSIBLE))

    def usual_test(self, found: Hazard, dependence: Dependence) -> RuntimeTest:
        """The test of a usual dependence. None is solved if only a lone thread avoids it."""
        a, b = dependence.first, dependence.second
        is_exact = a.offset.is_exact and b.offset.is_exact
        is_data = not is_exact and (a.is_looked_up or b.is_looked_up)
        if is_data or (a.offset.is_fixed and b.offset.is_fixed and a.predicate == forms.TRUE):
            return _if_several(found, dependence)
        return RuntimeTest(found, dependence, POSSIBLE)

    def is_usual(self, dependence: Dependence) -> bool:
        """Whether it occurs along one axis, in an ordinary launch on ordinary arrays."""
        a, b = dependence.first, dependence.second
        along = dependence._replace(known=self.pairs.differ_in_one(dependence.places))
        want = CERTAIN if a.offset.is_exact and b.offset.is_exact else POSSIBLE
        test = RuntimeTest(hazard(Kind.USUAL_UPDATE, a.op, b.op), along, want)
        program = write_program(self.accesses, [test]).program
        return not program or inspector.first_hazard_in_python(program, self._usual_words) == 0

    @functools.cached_property
    def _usual_words(self) -> list[int]:
        words = [1, 0, *[_USUAL] * (PARAMETERS - SHAPE)]
        for item in self.accesses.module.inputs:
            if isinstance(item, ArrayInput):
                strides = [item.itemsize * _USUAL ** min(axis, 3) for axis in range(item.rank)]
                words += [0, *[_USUAL] * item.rank, *reversed(strides)]
            else:
                words.append(_USUAL)
        return words


def _if_several(found: Hazard, dependence: Dependence) -> RuntimeTest:
    return RuntimeTest(found, dependence, APPLIES, forms.word(SEVERAL))
