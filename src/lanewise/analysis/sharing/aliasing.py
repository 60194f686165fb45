"""What becomes of updates when the arrays of a launch overlap each other, or themselves."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from lanewise.analysis.access import forms
from lanewise.analysis.access.forms import Scope
from lanewise.analysis.sharing.meetings import Between, Meeting
from lanewise.analysis.sharing.ownership import Ownership, hazard
from lanewise.analysis.sharing.program import Test
from lanewise.binding.sharing import judge
from lanewise.binding.sharing.hazards import Kind, Sharing

# More pairs than this are not solved for: any overlap is taken to make them meet.
_MAX_PAIRS = 200


def aliased_updates(ownership: Ownership) -> Iterator[Test]:
    accesses, updates = ownership.accesses, ownership.updates
    rivals = [
        access
        for access in accesses.all
        if access.writes and not access.is_shared and (access.is_atomic or access.op in updates)
    ]
    pairs = [*combinations_with_replacement(rivals, 2)]
    want = judge.POSSIBLE if len(pairs) <= _MAX_PAIRS else judge.APPLIES
    for a, b in pairs:
        involved = [updates[access.op] for access in (a, b) if not access.is_atomic]
        if not involved or (a.array is b.array and a.is_in_other_field(b)):
            continue
        is_wide = any(update not in ownership.levels for update in involved)
        kind = Kind.WIDE_UPDATE if is_wide else Kind.ALIASED_UPDATE
        for meeting in ownership.meetings(a, b):
            found = hazard(kind, a.op, b.op, ("updates", "updates"))
            yield Test(found, meeting, want, judge.OVERLAPPING)
    for update, made in ownership.schedules.items():
        yield from (
            Test(
                hazard(Kind.WIDE_UPDATE, mine.op, op, ("updates", "touches")),
                Meeting(mine, theirs, Between.ANY, Scope.LAUNCH, forms.TRUE),
                judge.POSSIBLE,
                judge.OVERLAPPING,
            )
            for mine in accesses.of[update.stores[0]]
            for op in (made.crossed if ownership.levels[update] < Sharing.ALL else ())
            for theirs in accesses.of[op]
            if theirs.array is not mine.array and not (mine.is_shared or theirs.is_shared)
        )
