"""Finds the hazards of updates when a launch's arrays overlap each other, or themselves."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from lanewise.abi.sharing.hazards import Kind
from lanewise.abi.sharing.inspector import APPLIES, OVERLAPPING, POSSIBLE
from lanewise.analysis.sharing.dependences import any_dependence, unordered_dependences
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.partitions import crossed
from lanewise.analysis.sharing.program import UPDATING, RuntimeTest, hazard

# More updates than this are not solved for: any overlap is taken to make them dependent.
_MAX_WRITERS = 20


def aliased_updates(ownership: Ownership) -> Iterator[RuntimeTest]:
    """Updates that overlaps may make threads share."""
    writers = [access for access in ownership.writers if not access.is_shared]
    is_solved = len(writers) <= _MAX_WRITERS
    if not is_solved:
        kinds = {(a.array, a.is_atomic, ownership.is_serial(a)): a for a in writers}
        writers = [*kinds.values()]
    for a, b in combinations_with_replacement(writers, 2):
        is_apart = is_solved and a.array is b.array and a.is_in_other_field(b)
        if is_apart or (a.is_atomic and b.is_atomic):
            continue
        is_serial = ownership.is_serial(a) or ownership.is_serial(b)
        kind = Kind.SERIAL_UPDATE if is_serial else Kind.ALIASED_UPDATE
        found = hazard(kind, a.op, b.op, UPDATING)
        if not is_solved:
            yield RuntimeTest(found, any_dependence(a, b), APPLIES, OVERLAPPING)
            continue
        for dependence in unordered_dependences(a, b, ownership.pairs):
            yield RuntimeTest(found, dependence, POSSIBLE, OVERLAPPING)


def reordered_updates(ownership: Ownership) -> Iterator[RuntimeTest]:
    """Updates that, to be atomic, move past an access which an overlap may put on their element."""
    accesses = ownership.accesses
    for update in ownership.shared:
        passed = crossed(accesses, update, ownership.strategies.atomic[update])
        for mine in accesses.of[update.stores[0]]:
            for theirs in (access for op in passed for access in accesses.of[op]):
                if theirs.array is not mine.array and not (mine.is_shared or theirs.is_shared):
                    found = hazard(Kind.SERIAL_UPDATE, mine.op, theirs.op, ("updates", "touches"))
                    yield RuntimeTest(found, any_dependence(mine, theirs), POSSIBLE, OVERLAPPING)
