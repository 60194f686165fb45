"""What becomes of updates when the arrays of a launch overlap each other, or themselves."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from lanewise.analysis.access import forms
from lanewise.analysis.access.forms import Scope
from lanewise.analysis.sharing.meetings import Between, Meeting
from lanewise.analysis.sharing.ownership import Ownership, hazard
from lanewise.analysis.sharing.program import Test
from lanewise.analysis.sharing.schedule import crossed
from lanewise.binding.sharing import judge
from lanewise.binding.sharing.hazards import Kind, Sharing

# More updates than this are not solved for: any overlap is taken to make them meet.
_MAX_RIVALS = 20


def aliased_updates(ownership: Ownership) -> Iterator[Test]:
    accesses = ownership.accesses
    rivals = [access for access in ownership.writers if not access.is_shared]
    is_solved = len(rivals) <= _MAX_RIVALS
    if not is_solved:
        rivals = [
            *{(a.array, a.field, ownership.is_wide(a), a.is_atomic): a for a in rivals}.values()
        ]
    want = judge.POSSIBLE if is_solved else judge.APPLIES
    for a, b in combinations_with_replacement(rivals, 2):
        if (a.is_atomic and b.is_atomic) or (a.array is b.array and a.is_in_other_field(b)):
            continue
        is_wide = ownership.is_wide(a) or ownership.is_wide(b)
        kind = Kind.WIDE_UPDATE if is_wide else Kind.ALIASED_UPDATE
        anyhow = Meeting(a, b, Between.ANY, Scope.LAUNCH, forms.TRUE)
        for meeting in ownership.meetings(a, b) if is_solved else [anyhow]:
            found = hazard(kind, a.op, b.op, ("updates", "updates"))
            yield Test(found, meeting, want, judge.OVERLAPPING)
    shared = (update for update, level in ownership.levels.items() if level < Sharing.ALL)
    for update in shared:
        yield from (
            Test(
                hazard(Kind.WIDE_UPDATE, mine.op, op, ("updates", "touches")),
                Meeting(mine, theirs, Between.ANY, Scope.LAUNCH, forms.TRUE),
                judge.POSSIBLE,
                judge.OVERLAPPING,
            )
            for mine in accesses.of[update.stores[0]]
            for op in crossed(accesses, update, ownership.schedules.get(update))
            for theirs in accesses.of[op]
            if theirs.array is not mine.array and not (mine.is_shared or theirs.is_shared)
        )
