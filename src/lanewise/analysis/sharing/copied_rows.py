"""Finds a looked-up row that is copied into a thread's own array, and then stored back.

That is an update which no atomic can do, as in `g[c] = f(g[c])`. Where both indices are exact, it
is left to `conflicts`.
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from lanewise.abi.sharing.hazards import Kind
from lanewise.abi.sharing.inspector import POSSIBLE
from lanewise.abi.sharing.messages import COPYING
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.points_to import ORDERING
from lanewise.analysis.sharing.overlaps import is_for_overlap
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.program import RuntimeTest, hazard
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, Var, made_by
from lanewise.ir.types import PRIVATE


class CopiedRows:
    def __init__(self, ownership: Ownership) -> None:
        self.ownership, self.accesses = ownership, ownership.accesses
        self.control, self.points_to = self.accesses.control, self.accesses.points_to
        self._keys = functools.cache(self._find_keys)
        self._is_for_overlap = functools.cache(lambda op: is_for_overlap(op, self.control))
        self._contents: dict[Value, list[Op]] = defaultdict(list)  # each private array's stores
        for op in self.accesses.of:
            if op.code is ops.STORE and op.operands[0].type is PRIVATE:
                for root in self.points_to.of(op.operands[0]):
                    self._contents[root].append(op)

    def runtime_tests(self) -> Iterator[RuntimeTest]:
        if not (self.accesses.module.uses_arrays and self._contents):
            return
        unproven, reported = self.ownership.unproven, set[Hashable]()
        for load, store in self._pairs():
            found = hazard(Kind.CONFLICT, load.op, store.op, COPYING)
            if (found, store.array) not in reported and any(unproven(store, store)):
                for dependence in unproven(load if _is_read(load) else store, store):
                    reported.add((found, store.array))
                    yield RuntimeTest(found, dependence, POSSIBLE)

    def _pairs(self) -> Iterator[tuple[Access, Access]]:
        """Each store, with the loads of its row whose values reach it through a private array."""
        loads = (a for a in self.accesses.all if a.op.code is ops.LOAD and not a.offset.is_exact)
        wanted = {load.op: load.array for load in loads if load.op not in self.ownership.updates}
        arrays = {*wanted.values()}
        for store in self.accesses.all:
            if store.op.code is ops.STORE and store.array in arrays and _is_read(store):
                for op in filter(wanted.__contains__, self._copied(store.op)):
                    assert isinstance(op, Op)
                    found = (load for load in self.accesses.of[op] if self._is_one_row(load, store))
                    yield from ((load, store) for load in found if self._is_unordered(op, store.op))

    def _copied(self, store: Op) -> Iterable[Value]:
        """What a store's value takes from copies of rows.

        A number from before its loop is not one, even if it goes through the temporary for an
        overlap: a loop written by hand would have no copy.
        """
        control = self.control

        def origins(value: Value) -> list[Value]:
            passing = (op.operands[1] for op in self._stores(value) if self._is_for_overlap(op))
            return [*control.flow.origins(value), *passing]

        direct = (made_by(value, ops.LOAD) for value in closure(store.operands[1:], origins))
        found: list[Value] = []
        for load in filter(None, direct):
            if load.operands[0].type is not PRIVATE:
                found += [load] * self._is_for_overlap(load)
            elif self._is_for_overlap(load) or {*control.loops[store]} <= {*control.loops[load]}:
                kept = (op for op in self._stores(load) if not self._is_for_overlap(op))
                found += (value for op in kept for value in op.operands)
        return self._slice(found)

    def _stores(self, value: Value) -> list[Op]:
        """The stores whose values a load from a private array may give."""
        load = made_by(value, ops.LOAD)
        roots = self.points_to.of(load.operands[0]) if load else ()
        return [op for root, stores in self._contents.items() if root in roots for op in stores]

    def _slice(self, values: Iterable[Value]) -> Iterable[Value]:
        """All that some values are computed from, through private arrays too."""

        def origins(value: Value) -> list[Value]:
            stored = (part for op in self._stores(value) for part in op.operands)
            return [*self.control.flow.origins(value), *stored]

        return closure(values, origins)

    def _is_unordered(self, load: Op, store: Op) -> bool:
        """Whether the store can follow the load, with no barrier or lock to keep others away."""
        control = self.control
        if not control.reaches(load, store) or control.is_fenced(load, store):
            return False
        return not any(op.code in ORDERING for op in control.between(load, store))

    def _is_one_row(self, load: Access, store: Access) -> bool:
        """Whether the same data picks both, unlike in `g[pairs[i, 0]] = g[pairs[i, 1]]`."""
        if load.array is not store.array or load.is_apart_from(store):
            return False
        loaded, stored = self._keys(load), self._keys(store)
        if not _is_read(load):
            return {key for key in stored if isinstance(key, tuple)} <= loaded
        is_nested = bool(loaded and stored) and (loaded < stored or stored < loaded)
        return not store.offset.is_exact and (loaded == stored or is_nested)

    def _find_keys(self, access: Access) -> set[Hashable]:
        """What picks its row: the values known before its loop, and the rows of data behind it."""
        keys, loop = set[Hashable](), self.control.loops[access.op][-1:]
        for variable in access.variables if _is_read(access) else ():
            made = variable.value.owner if isinstance(variable.value, Var) else variable.value
            if isinstance(made, Op) and not {*loop} & {made, *self.control.loops[made]}:
                keys.add(variable)
        for value in self._slice(access.op.operands[:1]):
            for found in self.accesses.of.get(value, ()) if isinstance(value, Op) else ():
                terms = found.offset.terms.items()
                row = frozenset(term for term in terms if term[0][0].is_exact)
                keys.add((found.array, frozenset(term for term in row if not term[0][0].loop)))
        return keys


def _is_read(access: Access) -> bool:
    """Whether its address could be read as indices, even if those come from data."""
    return not any(v.value and v.value.type.is_pointer for v in access.offset.variables)
