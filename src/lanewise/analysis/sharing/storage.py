"""Finds the hazards of updates that come from where a launch's arrays lie in memory.

They may overlap each other or themselves, or be misaligned.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from lanewise.abi.sharing.hazards import SEVERAL, Kind
from lanewise.abi.sharing.inspector import AND, APPLIES, MIN, OR, OVERLAPPING, POSSIBLE
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.alignment import Alignments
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


def misaligned_updates(ownership: Ownership) -> Iterator[RuntimeTest]:
    """Updates that may be too misaligned for an atomic, as in a packed struct."""
    stores = (store for update in ownership.shared for store in update.stores)
    for access in (access for store in stores for access in ownership.accesses.of[store]):
        misaligned = forms.computed(AND, _low_bits(access), access.size - 1)
        if access.is_certain and access.size > 1 and misaligned != forms.ZERO:
            found = hazard(Kind.SERIAL_UPDATE, access.op, access.op, UPDATING)
            when = forms.computed(MIN, misaligned, forms.word(SEVERAL))
            yield RuntimeTest(found, any_dependence(access, access), APPLIES, when)


def _whole_strides(access: Access) -> list[forms.Form]:
    """Its array's strides, if it is aligned when those are, though a branch or data picks them."""
    argument = access.source.arguments.get(access.array)
    strides = argument.strides if argument else ()
    assumed = dict.fromkeys([argument.pointer, *strides] if argument else (), access.size)
    if (
        Alignments(access.source.module.kernel.body, assumed).of(access.op.operands[0])
        < access.size
    ):
        return []
    return [forms.ZERO, *map(access.source.indices.form, strides)]


def _low_bits(access: Access) -> forms.Form:
    """All that is added to make its address, or-ed together, but for multiples of its size."""
    form = access.source.indices.form
    if access.subscripts and not access.spread:
        strides = access.source.arguments[access.array].strides
        parts = [*map(form, strides), forms.number(access.field)]
    else:
        parts = [*access.offset.coefficients().values()]
        if not access.offset.is_exact and any((p.constant or 0) % access.size for p in parts):
            parts = _whole_strides(access) or parts
    total = forms.ZERO if access.is_shared else form(access.array)
    for part in parts:
        if any(factor % access.size for factor in part.terms.values()):
            total = forms.computed(OR, total, part)
    return total
