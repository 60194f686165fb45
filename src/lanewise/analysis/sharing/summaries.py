"""Summarises similar accesses as one, since dependences are tested for every pair.

An unrolled loop gives accesses whose offsets differ only by what the launch decides. Their summary
is the access that the loop would have made: it has a counter for each term that differs.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.access.forms import Form, Scope

# So many accesses are cheaper to ask about one by one.
_FEW = 4


def summarise(
    accesses: Iterable[Access], role: Callable[[Access], Hashable], *, exactly: bool = False
) -> dict[Access, list[Access]]:
    """Gives summaries, each with the accesses of one role that it covers.

    Unless `exactly`, a summary may also touch elements that lie between theirs.
    """
    alike: dict[Hashable, list[Access]] = defaultdict(list)
    for access in accesses:
        source = access.source
        phases = source.module.group and source.control.phases[access.op]
        varying = Form({k: f for k, f in access.offset.terms.items() if k[0] is not forms.ONE})
        layout = (access.array, access.size, access.is_certain, bool(access.subscripts))
        alike[role(access), layout, varying, access.relevant_predicate, phases].append(access)
    found: dict[Access, list[Access]] = {}
    for members in alike.values():
        if summary := _summary(members, exactly=exactly):
            found[summary] = members
            continue
        firsts: dict[Hashable, Access] = {}
        for access in members:
            first = firsts.setdefault((access.offset, access.domain), access)
            found.setdefault(first, []).append(access)
    return found


def _summary(members: list[Access], *, exactly: bool) -> Access | None:
    offsets, first = dict.fromkeys(access.offset for access in members), members[0]
    if len(offsets) <= _FEW or any(access.spread for access in members):
        return None
    offset, points = first.offset, 1
    for key in dict.fromkeys(key for one in offsets for key in one.terms):
        factors = {one.terms.get(key, 0) for one in offsets}
        low = min(factors)
        if step := math.gcd(*(factor - low for factor in factors)):
            count = (max(factors) - low) // step + 1
            factor = _counter(first, count) * step + low - first.offset.terms.get(key, 0)
            offset, points = offset + factor * Form({key: 1}), points * count
    if exactly and points > len(offsets):
        return None
    subscripts, field = first.source.split(offset, first.array, first.size)
    return replace(first, offset=offset, subscripts=subscripts, field=field, checked=())


def _counter(access: Access, count: int) -> Form:
    return access.source.indices.arithmetic.variable(Scope.THREAD, lambda k: forms.within(k, count))
