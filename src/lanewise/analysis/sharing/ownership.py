"""Decides which updates need atomics: those whose elements are not provably their threads' own."""

import functools
from collections.abc import Iterator

from lanewise.abi.sharing import judge
from lanewise.abi.sharing.hazards import PARAMETERS, SEVERAL, SHAPE, Hazard, Kind, Sharing
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.access.hulls import summarise
from lanewise.analysis.sharing.meetings import Meeting, Prover, places_of, unordered_meetings
from lanewise.analysis.sharing.program import UPDATING, Test, hazard, write_program
from lanewise.analysis.sharing.segments import Segment, find_segments
from lanewise.analysis.sharing.strategies import Strategies
from lanewise.analysis.sharing.updates import Update

# Every extent and integer of the launch that stands for the usual one.
_USUAL = 1024
# After so many tests, a meeting that is not ruled out is taken to happen in every launch.
_MAX_TESTS = 200


class Ownership:
    def __init__(self, accesses: Accesses, prover: Prover) -> None:
        self.accesses, self.prover, self.pairs = accesses, prover, prover.pairs
        self.strategies = Strategies(accesses)
        atomic, wide = self.strategies.atomic, self.strategies.wide
        self.updates = {op: update for update in (*atomic, *wide) for op in update.members}
        self.levels = dict.fromkeys(atomic, Sharing.ALL)  # the least at which each one is atomic
        self.tests: list[Test] = []
        self.segments: dict[Segment, None] = {}
        writers = (a for a in accesses.all if a.writes and (a.is_atomic or a.op in self.updates))
        # Stand-ins for the atomics and the stores of updates, each with those that it covers.
        self.writers = summarise(writers, self._role)
        for mine in self.writers:
            if not mine.is_atomic:
                self._test(mine)

    @property
    def shared(self) -> list[Update]:
        """The updates that may be atomic though no arrays overlap."""
        return [update for update, level in self.levels.items() if level < Sharing.ALL]

    def is_wide(self, access: Access) -> bool:
        """Whether it is the store of an update that no atomic can do."""
        return not access.is_atomic and self.updates[access.op] not in self.levels

    def _role(self, access: Access) -> object:
        update = self.updates.get(access.op)
        return access.field, self.is_wide(access), update and update.changes_nothing

    def _test(self, mine: Access) -> None:
        """Against every update or atomic on its array, until one is met in every launch."""
        update, nearby = self.updates[mine.op], (x for x in self.writers if x.array is mine.array)
        rivals = [theirs for theirs in nearby if not mine.is_in_other_field(theirs)]
        others = (a for theirs in rivals for a in self.writers[theirs] if a.op not in update.stores)
        if update.changes_nothing and not any(others):
            return
        for meeting in (found for theirs in rivals for found in self.unproven(mine, theirs)):
            self._add(meeting)
            if self.tests[-1].want == judge.APPLIES:
                return

    def unproven(self, a: Access, b: Access) -> Iterator[Meeting]:
        """The meetings of two accesses that cannot be ruled out for every launch."""
        for meeting in unordered_meetings(a, b, self.pairs):
            if not self.prover.never(meeting) and not self._in_own_segment(meeting):
                yield meeting

    def _in_own_segment(self, meeting: Meeting) -> bool:
        theirs = dict(find_segments(self.accesses, meeting.second, self.pairs))
        for segment, ordered in find_segments(self.accesses, meeting.first, self.pairs):
            known = forms.both(meeting.known, ordered)
            if segment in theirs and self.prover.never(meeting._replace(known=known)):
                self.segments[segment] = None
                return True
        return False

    def _add(self, meeting: Meeting) -> None:
        mine, is_crowded = meeting.first, len(self.tests) >= _MAX_TESTS
        is_usual = is_crowded or self.is_usual(meeting)
        kind = Kind.USUAL_UPDATE if is_usual else Kind.UNPROVEN_UPDATE
        if self.is_wide(mine):
            kind = Kind.WIDE_UPDATE
        else:
            for update in (self.updates[access.op] for access in self.writers[mine]):
                self.levels[update] = min(self.levels[update], kind.sharing)
        found = hazard(kind, mine.op, meeting.second.op, UPDATING)
        if is_crowded:
            self.tests.append(_if_several(found, meeting))
        elif is_usual:
            self.tests.append(self.usual_test(found, meeting))
        else:
            self.tests.append(Test(found, meeting, judge.POSSIBLE))

    def usual_test(self, found: Hazard, meeting: Meeting) -> Test:
        """A usual meeting that only a launch of one thread avoids is not worth solving for."""
        a, b = meeting.first, meeting.second
        is_exact = a.offset.is_exact and b.offset.is_exact
        is_data = not is_exact and (a.is_looked_up or b.is_looked_up)
        if is_data or (a.offset.is_fixed and b.offset.is_fixed and a.guard == forms.TRUE):
            return _if_several(found, meeting)
        return Test(found, meeting, judge.POSSIBLE)

    def is_usual(self, meeting: Meeting) -> bool:
        """Whether threads along one axis meet, in an ordinary launch on ordinary arrays."""
        a, b = meeting.first, meeting.second
        along = meeting._replace(known=self.pairs.differ_in_one(places_of(a, meeting.between)))
        want = judge.CERTAIN if a.offset.is_exact and b.offset.is_exact else judge.POSSIBLE
        test = Test(hazard(Kind.USUAL_UPDATE, a.op, b.op), along, want)
        program = write_program(self.accesses, [test]).program
        return not program or judge.judge_in_python(program, self._usual_words) == 0

    @functools.cached_property
    def _usual_words(self) -> list[int]:
        words = [1, 0, *[_USUAL] * (PARAMETERS - SHAPE)]
        for item, _ in self.accesses.module.input_params():
            axes = range(item.rank or 0)[::-1]
            strides = [item.itemsize * _USUAL ** min(axis, 3) for axis in axes]
            words += [_USUAL] if item.rank is None else [0, *[_USUAL] * item.rank, *strides]
        return words


def _if_several(found: Hazard, meeting: Meeting) -> Test:
    return Test(found, meeting, judge.APPLIES, forms.word(SEVERAL))
