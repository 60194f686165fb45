"""Decides which updates need atomics: those whose elements are not provably their threads' own."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.access.forms import Form, Scope
from lanewise.analysis.access.hulls import summarise
from lanewise.analysis.sharing.combiners import combiner
from lanewise.analysis.sharing.meetings import Between, Meeting, Prover, places_of
from lanewise.analysis.sharing.program import Test, write_program
from lanewise.analysis.sharing.schedule import Schedule, can_split, schedule
from lanewise.analysis.sharing.segments import Segment, find_segments
from lanewise.analysis.sharing.updates import Update, find_updates
from lanewise.binding.sharing import judge
from lanewise.binding.sharing.hazards import PARAMETERS, SEVERAL, SHAPE, Hazard, Kind, Sharing
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, Var

# Every extent and integer of the launch that stands for the usual one.
_USUAL = 1024
# After so many tests, a meeting that is not ruled out is taken to happen in every launch.
_MAX_TESTS = 200


def hazard(kind: Kind, first: Op, second: Op, verbs: tuple[str, str] | None = None) -> Hazard:
    verbs = verbs or (_verb(first), _verb(second))
    return Hazard(int(kind), verbs[0], first.location, verbs[1], second.location)


def _verb(op: Op) -> str:
    return "reads" if op.code is ops.LOAD else "writes"


def _if_several(found: Hazard, meeting: Meeting) -> Test:
    return Test(found, meeting, judge.APPLIES, forms.word(SEVERAL))


class Ownership:
    def __init__(self, accesses: Accesses, prover: Prover) -> None:
        self.accesses, self.prover, self.pairs = accesses, prover, prover.pairs
        self.tests: list[Test] = []
        self.segments: dict[Segment, None] = {}
        self.schedules: dict[Update, Schedule] = {}  # an atomic one that has none is split
        self.levels: dict[Update, Sharing] = {}  # the least at which each one is atomic
        self.wide: list[Update] = []  # those that no atomic can do
        self.found = find_updates(accesses)
        guarding = [update for update in self.found if self._classify(update)]
        self._untangle()
        self.updates = {
            op: update for update in (*self.levels, *self.wide) for op in update.members
        }
        writers = (a for a in accesses.all if a.writes and (a.is_atomic or a.op in self.updates))
        # Stand-ins for the atomics and the stores of updates, each with those that it covers.
        self.writers = summarise(writers, self._role)
        for mine in self.writers:
            if not mine.is_atomic:
                self._test(mine)
        for update, level in self.levels.items():
            if level < Sharing.ALL:
                self._test_alignment(update)
        for update in guarding:
            self._test_guarded_store(update)

    def _classify(self, update: Update) -> bool:
        """Gives whether its test may guard another store."""
        if update.is_coupled:
            partners = [other for other in self.found if update.is_coupled_to(other)]
            self.wide += [update] * self._is_one_element(partners)
            return update in self.wide
        if not update.blockers and (made := schedule(self.accesses, update)):
            self.schedules[update], self.levels[update] = made, Sharing.ALL
        elif can_split(self.accesses, update):
            self.levels[update] = Sharing.ALL
        elif self._is_pure(update):
            self.wide.append(update)
        return True

    def _untangle(self) -> None:
        """Once a step is a loop that retries, no other update can begin in it and end outside."""
        control, begun = self.accesses.control, defaultdict[Op, list[Update]](list)
        for update in self.schedules:
            for op in {*update.loads, *update.dependants.users}.difference(update.stores):
                begun[op] += [update] * (not op.code.pure)
        for update, made in [*self.schedules.items()]:
            step = dict.fromkeys(inner for op in made.step for inner in control.inside(op))
            for other in dict.fromkeys(other for op in step for other in begun[op]):
                is_whole = all(op in step for op in (*other.loads, *other.stores))
                if not is_whole and {update, other} <= self.schedules.keys():
                    self._separate(update, other, is_inside=other.stores[-1] in step)

    def _separate(self, update: Update, other: Update, *, is_inside: bool) -> None:
        if split := next((u for u in (other, update) if can_split(self.accesses, u)), None):
            del self.schedules[split]
        elif not is_inside:
            del self.schedules[other], self.levels[other]
            self.wide.append(other)

    def _is_pure(self, update: Update) -> bool:
        """Whether only the thread's own memory changes on the way, as in a use of `lw.local`."""
        between = self.accesses.control.between(update.loads[0], update.stores[-1])
        changed = (op for op in between if op.code in ops.WRITES and op not in update.stores)
        return not any(self.accesses.of[op] for op in changed)

    def _is_one_element(self, updates: list[Update]) -> bool:
        """Whether they are the parts of a complex number, or the fields of a struct."""
        first, *others = (self.accesses.of[update.stores[0]][0] for update in updates)
        gaps = [(other.offset - first.offset).constant for other in others]
        if None in gaps or any(other.array is not first.array for other in others):
            return False
        if first.subscripts:
            return all(other.subscripts == first.subscripts for other in others)
        is_pair = gaps == [first.size] and first.op.operands[1].type.is_float
        return is_pair and first.op.location == others[0].op.location

    def meetings(self, a: Access, b: Access) -> Iterator[Meeting]:
        """The ways in which two threads may be at two accesses at once."""
        control, found = self.accesses.control, list[tuple[Between, Scope]]()
        if not self.accesses.module.group:
            found.append((Between.THREADS, Scope.LAUNCH))
        else:
            mine, theirs = control.phases[a.op], control.phases[b.op]
            barriers = {barrier for barrier, _ in mine}
            in_step = mine == theirs and len(barriers) == len(mine)
            if not barriers.isdisjoint(barrier for barrier, _ in theirs):
                found.append((Between.GROUP_MATES, Scope.ROUND if in_step else Scope.GROUP))
            found += [(Between.GROUPS, Scope.LAUNCH)] * (not a.is_shared)
        for between, shared in found:
            yield Meeting(a, b, between, shared, self.pairs.differ(places_of(a, between)))

    def is_wide(self, access: Access) -> bool:
        """Whether it is the store of an update that no atomic can do."""
        return not access.is_atomic and self.updates[access.op] not in self.levels

    def _role(self, access: Access) -> object:
        update = self.updates.get(access.op)
        return access.field, self.is_wide(access), update and update.changes_nothing

    def _test(self, mine: Access) -> None:
        """Against every update or atomic on its array, until one is met in every launch."""
        update = self.updates[mine.op]
        rivals = [
            x for x in self.writers if x.array is mine.array and not mine.is_in_other_field(x)
        ]
        others = (a for theirs in rivals for a in self.writers[theirs] if a.op not in update.stores)
        if update.changes_nothing and not any(others):
            return
        for meeting in (found for theirs in rivals for found in self.meetings(mine, theirs)):
            if not self.prover.never(meeting) and not self._in_own_segment(meeting):
                if self._add(meeting).want == judge.APPLIES:
                    return

    def _in_own_segment(self, meeting: Meeting) -> bool:
        theirs = dict(find_segments(self.accesses, meeting.second, self.pairs))
        for segment, ordered in find_segments(self.accesses, meeting.first, self.pairs):
            known = forms.both(meeting.known, ordered)
            if segment in theirs and self.prover.never(meeting._replace(known=known)):
                self.segments[segment] = None
                return True
        return False

    def _add(self, meeting: Meeting) -> Test:
        is_crowded = len(self.tests) >= _MAX_TESTS
        is_usual = is_crowded or self._is_usual(meeting)
        kind = Kind.USUAL_UPDATE if is_usual else Kind.UNPROVEN_UPDATE
        for update in (self.updates[access.op] for access in self.writers[meeting.first]):
            if update in self.levels:
                self.levels[update] = min(self.levels[update], kind.sharing)
            else:
                kind = Kind.WIDE_UPDATE
        found = hazard(kind, meeting.first.op, meeting.second.op, ("updates", "updates"))
        test = (
            _if_several(found, meeting) if is_crowded else self._possibly(found, meeting, is_usual)
        )
        self.tests.append(test)
        return test

    def _possibly(self, found: Hazard, meeting: Meeting, is_usual: bool) -> Test:
        """A meeting that only a launch of one thread avoids is not worth solving for."""
        a, b = meeting.first.offset, meeting.second.offset
        is_data = not (a.is_exact and b.is_exact) and any(map(self._is_looked_up, meeting[:2]))
        is_one_element = a.is_fixed and b.is_fixed and meeting.first.guard == forms.TRUE
        if is_usual and (is_data or is_one_element):
            return _if_several(found, meeting)
        return Test(found, meeting, judge.POSSIBLE)

    def _is_usual(self, meeting: Meeting) -> bool:
        """Whether threads along one axis meet, in an ordinary launch on ordinary arrays."""
        along = self.pairs.differ_in_one(places_of(meeting.first, meeting.between))
        is_exact = meeting.first.offset.is_exact and meeting.second.offset.is_exact
        found = hazard(Kind.USUAL_UPDATE, meeting.first.op, meeting.second.op)
        test = Test(
            found, meeting._replace(known=along), judge.CERTAIN if is_exact else judge.POSSIBLE
        )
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

    def _test_alignment(self, update: Update) -> None:
        """An atomic needs an aligned element, which a packed struct or a view of bytes may lack."""
        for access in (a for store in update.stores for a in self.accesses.of[store]):
            misaligned = forms.computed(judge.AND, self._low_bits(access), access.size - 1)
            if access.is_certain and access.size > 1 and misaligned != forms.ZERO:
                found = hazard(Kind.WIDE_UPDATE, access.op, access.op, ("updates", "updates"))
                when = forms.computed(judge.MIN, misaligned, forms.word(SEVERAL))
                meeting = Meeting(access, access, Between.ANY, Scope.LAUNCH, forms.TRUE)
                self.tests.append(Test(found, meeting, judge.APPLIES, when))

    def _low_bits(self, access: Access) -> Form:
        total = forms.ZERO if access.is_shared else self.accesses.indices.form(access.array)
        strides = self.accesses.arguments[access.array][1] if access.subscripts else []
        parts = [*map(self.accesses.indices.form, strides[1 + len(access.subscripts) :])]
        parts += [forms.number(access.field)] if parts else access.offset.coefficients().values()
        for part in parts:
            if any(factor % access.size for factor in part.terms.values()):
                total = forms.computed(judge.OR, total, part)
        return total

    def _test_guarded_store(self, update: Update) -> None:
        """As in an arg-max, where the store that follows a won test can land after a better one."""
        dependants, accesses = update.dependants, self.accesses
        if not any(map(dependants.decides, update.stores)) or self.is_fenced(*update.members[:2]):
            return
        stores = (op for op in dependants.decided_operations() if op.code is ops.STORE)
        others = [
            op
            for op in stores
            if accesses.of[op] and op not in update.stores and not self._is_flag(op, update)
        ]
        for mine in (a for store in update.stores for a in accesses.of[store]) if others else ():
            if not mine.offset.is_exact and not self._is_looked_up(mine):
                continue
            for meeting in self.meetings(mine, mine):
                if not self.prover.never(meeting) and not self._in_own_segment(meeting):
                    verbs = ("tests an element", "stores to it and here")
                    found = hazard(Kind.GUARDED_STORES, update.loads[0], others[0], verbs)
                    if mine.offset.is_exact:
                        self.tests.append(Test(found, meeting, judge.CERTAIN))
                    elif self._is_usual(meeting):
                        self.tests.append(self._possibly(found, meeting, is_usual=True))

    def _is_flag(self, store: Op, update: Update) -> bool:
        """Whether it does the same whichever thread wins the test."""
        if (other := self.updates.get(store)) and other.changes_nothing:
            return True
        found, scope = other and combiner(other), self.accesses.uniformity.scope
        values = [v for v, _ in found.operands] if found and found.name == "or" else []
        if any(scope(value) > Scope.LAUNCH for value in values or [store.operands[1]]):
            return False
        flags, keys = self.accesses.of[store], self.accesses.of[update.stores[0]]
        cleared = [flag for flag in flags if not other and not flag.offset.is_fixed]
        if any(_may_undo(flag, writer) for flag in cleared for writer in self.writers):
            return False
        return all(_follows(flag, key) for flag in flags for key in keys)

    def _is_looked_up(self, access: Access) -> bool:
        """Not so for a thread's own arithmetic, or for a counter, that is just too hard to read."""
        origins = self.accesses.control.flow.slice(access.op.operands[0])
        return any(map(_comes_from_data, origins))

    def is_fenced(self, a: Op, b: Op) -> bool:
        """Whether a fence after one, and a fence before the other, could order two accesses."""
        control = self.accesses.control

        def precedes(x: Op, y: Op) -> bool:
            in_a_loop = control.loops[x] and control.loops[x][:1] == control.loops[y][:1]
            return bool(in_a_loop) or control.position[x] < control.position[y]

        return any(
            any(precedes(x, fence) for fence in self._fences)
            and any(precedes(fence, y) for fence in self._fences)
            for x, y in ((a, b), (b, a))
        )

    @functools.cached_property
    def _fences(self) -> list[Op]:
        return [op for op in self.accesses.control.order if op.code is ops.FENCE]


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


def _comes_from_data(value: Value) -> bool:
    if isinstance(value, Var):
        return value.owner is not None and value not in value.owner.params
    return isinstance(value, Op) and value.code is ops.LOAD
