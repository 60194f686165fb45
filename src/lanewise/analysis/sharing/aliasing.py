"""What becomes of updates when the arrays of a launch overlap each other, or themselves."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from lanewise.abi.sharing import judge
from lanewise.abi.sharing.hazards import Kind
from lanewise.analysis.sharing.meetings import any_meeting, unordered_meetings
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.program import UPDATING, Test, hazard
from lanewise.analysis.sharing.schedule import crossed

# More updates than this are not solved for: any overlap is taken to make them meet.
_MAX_RIVALS = 20


def aliased_updates(ownership: Ownership) -> Iterator[Test]:
    """Updates that overlaps may make threads share."""
    rivals = [access for access in ownership.writers if not access.is_shared]
    is_solved = len(rivals) <= _MAX_RIVALS
    if not is_solved:
        kinds = {(a.array, a.is_atomic, ownership.is_wide(a)): a for a in rivals}
        rivals = [*kinds.values()]
    for a, b in combinations_with_replacement(rivals, 2):
        is_apart = is_solved and a.array is b.array and a.is_in_other_field(b)
        if is_apart or (a.is_atomic and b.is_atomic):
            continue
        is_wide = ownership.is_wide(a) or ownership.is_wide(b)
        found = hazard(Kind.WIDE_UPDATE if is_wide else Kind.ALIASED_UPDATE, a.op, b.op, UPDATING)
        if not is_solved:
            yield Test(found, any_meeting(a, b), judge.APPLIES, judge.OVERLAPPING)
            continue
        for meeting in unordered_meetings(a, b, ownership.pairs):
            yield Test(found, meeting, judge.POSSIBLE, judge.OVERLAPPING)


def reordered_updates(ownership: Ownership) -> Iterator[Test]:
    """Updates that, to be atomic, move past an access which an overlap may put on their element."""
    accesses = ownership.accesses
    for update in ownership.shared:
        passed = crossed(accesses, update, ownership.strategies.atomic[update])
        for mine in accesses.of[update.stores[0]]:
            for theirs in (access for op in passed for access in accesses.of[op]):
                if theirs.array is not mine.array and not (mine.is_shared or theirs.is_shared):
                    found = hazard(Kind.WIDE_UPDATE, mine.op, theirs.op, ("updates", "touches"))
                    yield Test(found, any_meeting(mine, theirs), judge.POSSIBLE, judge.OVERLAPPING)
