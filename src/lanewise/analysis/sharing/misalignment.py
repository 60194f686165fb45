"""Finds the updates that may be too misaligned for an atomic, as in a packed struct."""

from collections.abc import Iterator

from lanewise.abi.sharing import inspector
from lanewise.abi.sharing.hazards import SEVERAL, Kind
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.access.forms import Form
from lanewise.analysis.sharing.dependences import any_dependence
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.program import UPDATING, RuntimeTest, hazard


def misaligned_updates(ownership: Ownership) -> Iterator[RuntimeTest]:
    stores = (store for update in ownership.shared for store in update.stores)
    for access in (access for store in stores for access in ownership.accesses.of[store]):
        misaligned = forms.computed(inspector.AND, _low_bits(access), access.size - 1)
        if access.is_certain and access.size > 1 and misaligned != forms.ZERO:
            found = hazard(Kind.SERIAL_UPDATE, access.op, access.op, UPDATING)
            when = forms.computed(inspector.MIN, misaligned, forms.word(SEVERAL))
            yield RuntimeTest(found, any_dependence(access, access), inspector.APPLIES, when)


def _low_bits(access: Access) -> Form:
    """All that is added to make its address, or-ed together, but for multiples of its size."""
    form = access.source.indices.form
    if access.subscripts:
        strides = access.source.arguments[access.array].strides
        parts = [*map(form, strides), forms.number(access.field)]
    else:
        parts = [*access.offset.coefficients().values()]
    total = forms.ZERO if access.is_shared else form(access.array)
    for part in parts:
        if any(factor % access.size for factor in part.terms.values()):
            total = forms.computed(inspector.OR, total, part)
    return total
