"""Finds keys: the loaded values that addresses are computed from, as in `table[keys[i]]`.

LLVM may split one vector load into several, so the CPU back end makes a key's load volatile, and a
look-up that goes a lane at a time reads its keys from a private copy. So the key that is checked is
the one that is used, whatever another thread writes.
"""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.flow import Flow
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.uses import Uses, closure
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value, address_terms, find, made_by
from lanewise.ir.types import BOOL, Type


class Lookup(NamedTuple):
    """A load whose index is `source`, converted to each type in turn, with no write between."""

    source: Op
    conversions: tuple[Type, ...]
    stride: Value
    is_sole_use: bool  # of the key, so that no check or other access relies on its value


def find_keys(body: Region, flow: Flow) -> set[Op]:
    """The loads whose values reach an address, other than by choosing between two."""

    def origins(value: Value) -> Iterator[Value]:
        if not made_by(value, ops.LOAD):
            yield from (origin for origin in flow.origins(value) if origin.type is not BOOL)

    reached = closure(list[Value](find(body, ops.ADDRESS)), origins)
    return {load for value in reached if (load := made_by(value, ops.LOAD))}


def find_lookups(body: Region, uniformity: Uniformity) -> dict[Op, Lookup]:
    """The look-ups whose keys lie evenly spaced in memory."""
    return dict(_in_region(body, uniformity, Uses(body)))


def _in_region(region: Region, uniformity: Uniformity, uses: Uses) -> Iterator[tuple[Op, Lookup]]:
    current: set[Op] = set()
    for op in region:
        if op.code is ops.LOAD and uniformity.stride(op.operands[0]):
            current.add(op)
        elif op.code is ops.LOAD:
            if (lookup := _as_lookup(op, uniformity, uses)) and lookup.source in current:
                yield op, lookup
        elif not op.code.pure and op.code is not ops.CHECK:
            current.clear()
            for inner in op.regions:
                yield from _in_region(inner, uniformity, uses)


def _as_lookup(load: Op, uniformity: Uniformity, uses: Uses) -> Lookup | None:
    address = made_by(load.operands[0], ops.ADDRESS)
    if address is None or sum(not uniformity.is_uniform(v) for v in address.operands) != 1:
        return None
    for index, stride in address_terms(address):
        conversions: list[Type] = []
        chain: list[Value] = [address, index]
        while (converted := made_by(index, ops.CONVERT)) and index.type.is_int:
            conversions.insert(0, index.type)
            chain.append(index := converted.operands[0])
        if (source := made_by(index, ops.LOAD)) and index.type.is_int and uniformity.varies(index):
            return Lookup(
                source, tuple(conversions), stride, all(uses.count(v) == 1 for v in chain)
            )
    return None
