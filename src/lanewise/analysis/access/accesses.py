"""Gives each access to an argument or to shared memory its array, its index and its predicate.

This is what dependence testing reads. It works on an inlined kernel, before facts are applied.
"""

import functools
import itertools
import math
from collections.abc import Iterator, KeysView, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lanewise.analysis.access import forms
from lanewise.analysis.access.arithmetic import Arithmetic
from lanewise.analysis.access.forms import Clause, Condition, Form, Scope, Variable
from lanewise.analysis.access.indices import Indices
from lanewise.analysis.points_to import access_size, accesses, base_of, overlap
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uses import closure
from lanewise.ir import ops, types
from lanewise.ir.loops import range_of
from lanewise.ir.nodes import Const, Module, Op, Value, Var, address_terms, made_by


@dataclass(eq=False)
class Access:
    """One operation's use of one array. A pointer that may be into several gives one for each."""

    op: Op
    array: Value  # a parameter of the kernel, or a `shared` operation
    size: int
    offset: Form  # in bytes
    # Its index on each of an argument's axes, and its offset in the element; if it has such.
    subscripts: tuple[Form, ...]
    field: int
    is_certain: bool  # whether it is known to be to this array
    checked: Sequence[tuple[Value, Value]]  # indices, and extents that they are known to be within
    source: "Accesses"
    spread: int = 0  # how much further into the element it may be, if it indexes a field
    inner: Form | None = None  # its offset in the element, if so

    @property
    def writes(self) -> bool:
        return self.op.code in ops.WRITES

    @property
    def is_atomic(self) -> bool:
        return self.op.code in ops.ATOMIC_ACCESSES

    @property
    def is_shared(self) -> bool:
        return self.array.type is types.SHARED

    @functools.cached_property
    def variables(self) -> KeysView[Variable]:
        """The variables that its index depends on."""
        return forms.closure([self.offset])

    @functools.cached_property
    def is_looked_up(self) -> bool:
        """Whether its index comes from data, and is not just arithmetic that is hard to read."""
        return any(map(_comes_from_data, self.source.control.flow.slice(self.op.operands[0])))

    @functools.cached_property
    def predicate(self) -> Condition:
        """The condition under which it runs, from the branches on the way to it."""
        return self.source.indices.predicate(self.source.control.predicates[self.op])

    @functools.cached_property
    def relevant_predicate(self) -> Condition:
        """Its predicate, less the tests of a thread's own data that say nothing of its index."""
        return self._relevant(self.predicate)

    @functools.cached_property
    def domain(self) -> tuple[tuple[Clause, ...], bool]:
        """Its iteration domain as clauses, and whether none was left out for its size."""
        known = forms.both(self.relevant_predicate, *self.source.bounds(self))
        threads = self.source.indices.threads
        used = [self.offset, *threads.indices, *(c.form for c in forms.constraints(known))]
        definitions = (variable.definition for variable in forms.closure(used))
        found, is_whole = forms.clauses(forms.both(known, *definitions))
        return (*found,), is_whole

    def _relevant(self, condition: Condition) -> Condition:
        if isinstance(condition, forms.All | forms.Either):
            join = forms.both if isinstance(condition, forms.All) else forms.either
            return join(*map(self._relevant, condition.parts))
        if isinstance(condition, forms.Unknown):
            return forms.TRUE
        variables = condition.form.variables
        is_irrelevant = variables and all(
            not v.is_exact and v.scope is Scope.THREAD and v not in self.variables
            for v in variables
        )
        return forms.TRUE if is_irrelevant else condition

    def is_apart_from(self, other: "Access") -> bool:
        """Whether one thread's two accesses to an array are to different bytes."""
        gap = (other.offset - self.offset).constant
        if gap is not None:
            return not overlap(gap, self.size, other.size)
        pairs = zip(self.subscripts, other.subscripts, strict=False)
        return any((a - b).constant for a, b in pairs) or self.is_in_other_field(other)

    def is_in_other_field(self, other: "Access") -> bool:
        """Whether the two are to different parts of whichever elements they touch."""
        if self.subscripts and other.subscripts:
            sizes = self.size + self.spread, other.size + other.spread
            return not overlap(other.field - self.field, *sizes)
        (mine, start), (theirs, end) = self.offset.residue, other.offset.residue
        if not (period := math.gcd(mine, theirs)):
            return not overlap(end - start, self.size, other.size)
        return self.size <= (end - start) % period <= period - other.size


class Accesses:
    def __init__(self, module: Module, like: "Accesses | None" = None) -> None:
        """Describe a kernel's accesses, numbering the variables after those of `like`."""
        numbers = like.indices.arithmetic.numbers if like else itertools.count(1)
        self.indices: Indices = Indices(module, Arithmetic(numbers))
        self.module, self.control, self.scopes = module, self.indices.control, self.indices.scopes
        self.numbering, self.points_to = self.indices.numbering, self.indices.numbering.points_to
        self.arguments = module.arrays()
        self._arrays = [*self.arguments, *(op for op in self.control.body if op.code is ops.SHARED)]
        self._starts: dict[tuple[Value, Value], Form] = {}
        self._elements: dict[Op, Any] = {}
        self.of: dict[Op, list[Access]] = {op: [*self._describe(op)] for op in accesses(module)}
        self.all = [access for found in self.of.values() for access in found]

    def _describe(self, op: Op) -> Iterator[Access]:
        pointer, size = op.operands[0], access_size(op)
        roots = self.points_to.of(pointer) if pointer.type in (types.GLOBAL, types.SHARED) else ()
        checked = self.control.extents.get(op, ())
        for array in (root for root in self._arrays if root in roots):
            offset = self._offset(pointer, array) or self._from_unknown_start(pointer, array)
            subscripts, field = self.split(offset, array, size)
            is_certain = base_of(pointer) is array
            found = Access(op, array, size, offset, subscripts, field, is_certain, checked, self)
            yield found if subscripts or not is_certain else self._in_own_field(found)

    def _in_own_field(self, access: Access) -> Access:
        """Find the subscripts of an item of a field with a shape, in the thread's own record.

        Those say all that threads need to know. In a shared record, the item's index matters too.
        """
        argument, pointer = self.arguments.get(access.array), access.op.operands[0]
        if not (argument and argument.input.itemsize > access.size and isinstance(pointer, Op)):
            return access
        form, outer, low, high = self.indices.form, forms.ZERO, 0, 0
        bounds = self._ranges.operands(pointer)[1::2]
        for (index, stride), ends in zip(address_terms(pointer), bounds, strict=True):
            if isinstance(stride, Const):
                reach = [end * stride.value for end in ends]
                low, high = low + min(reach), high + max(reach)
            elif form(stride).is_fixed:
                outer += form(index) * form(stride)
            else:
                return access
        subscripts, field = self.split(outer + low, access.array, access.size + high - low)
        varying = [index.beyond(Scope.LAUNCH) for index in subscripts]
        if not all(own.beyond(Scope.LAUNCH) in varying for own in self.indices.threads.indices):
            return access
        inner = access.offset - outer
        return replace(access, subscripts=subscripts, field=field, spread=high - low, inner=inner)

    @functools.cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self.module)

    def element(self, op: Op) -> Any:
        """A key that is equal for two accesses if one thread makes them to the same place."""
        if op not in self._elements:
            offset = forms.polynomial(self._past_base(op.operands[0]))
            self._elements[op] = self.base(op), frozenset(offset.items())
        return self._elements[op]

    def base(self, op: Op) -> Value:
        """The array or the chosen view that an access adds its indices to."""
        return self.numbering.canonical(base_of(op.operands[0]))

    def _past_base(self, pointer: Value) -> Form:
        form, product = self.indices.form, self.indices.arithmetic.product
        return sum((product(form(at), form(by)) for at, by in address_terms(pointer)), forms.ZERO)

    def _from_unknown_start(self, pointer: Value, array: Value) -> Form:
        """An offset in a view that cannot be read. Its accesses still know their distances."""
        if (key := (self.numbering.canonical(base_of(pointer)), array)) not in self._starts:
            self._starts[key] = self.indices.inexact(key[0])
        return self._starts[key] + self._past_base(pointer)

    def _offset(self, pointer: Value, array: Value, depth: int = 0) -> Form | None:
        """A pointer's offset in an array. If it is one of several views, those of that array."""
        if (base := base_of(pointer)) is array:
            return self._past_base(pointer)
        views = [view for view in self._choices(base) if array in self.points_to.of(view)]
        found = () if depth else (self._offset(view, array, 1) for view in views)
        if not (starts := [start for start in found if start]) or len(starts) < len(views):
            return None
        step: Form | None
        total, form = self._one_of(starts, base, array), self.indices.form
        for index, stride in address_terms(pointer):
            if len(starts) > 1:
                step = self._one_of([*map(form, self._choices(stride))], stride, array)
            elif (step := self._stride(stride, array)) is None:
                return None
            total += self.indices.arithmetic.product(form(index), step)
        return total

    def _one_of(self, options: list[Form], value: Value, array: Value) -> Form:
        """A chosen start or step. It is chosen axis by axis, to keep the indices that all share."""
        total, value = forms.ZERO, self.numbering.canonical(value)
        choice, scope = self.indices.arithmetic.choice, self.scopes.of(value)
        for symbols in dict.fromkeys(symbols for one in options for _, symbols in one.terms):
            cases = [
                (forms.TRUE, Form({(v, ()): f for (v, m), f in one.terms.items() if m == symbols}))
                for one in options
            ]
            total += choice((value, array, symbols), cases, scope) * Form({(forms.ONE, symbols): 1})
        return total

    def _choices(self, value: Value) -> list[Value]:
        """The values that a value is chosen from, unless a loop makes one for its next round."""

        def parts(item: Value) -> Sequence[Value]:
            if select := made_by(item, ops.SELECT):
                return select.operands[1:]
            return self.control.flow.sources(item) if isinstance(item, Var) else ()

        reached = closure([value], parts)
        found = [item for item in reached if not parts(item)]
        is_carried = any(isinstance(v, Var) and v.owner and v.owner.params for v in reached)
        in_loops = any(isinstance(item, Op) and self.control.loops[item] for item in found)
        return [value] if is_carried and in_loops else found

    def _stride(self, stride: Value, array: Value) -> Form | None:
        """A stride that is chosen along with its array. Those of other arrays do not count."""
        others = {p for key, own in self.arguments.items() if key is not array for p in own.params}
        slices = {one: self.control.flow.slice(one) for one in self._choices(stride)}
        steps = {self.indices.form(one) for one, used in slices.items() if others.isdisjoint(used)}
        return steps.pop() if len(steps) == 1 else None

    def split(self, offset: Form, array: Value, size: int) -> tuple[tuple[Form, ...], int]:
        """The subscripts and the field that make an offset, if there are such."""
        if array not in self.arguments:
            return (), 0
        argument = self.arguments[array]
        strides = [*map(self._symbol, argument.strides)]
        subscripts, rest = [Form({}) for _ in strides], Form({})
        for (variable, monomial), factor in offset.terms.items():
            named = [symbol for symbol in monomial if symbol in strides]
            if len(named) == 1:
                others = tuple(symbol for symbol in monomial if symbol != named[0])
                subscripts[strides.index(named[0])].terms[variable, others] = factor
            else:
                rest.terms[variable, monomial] = factor
        field = rest.constant
        if field is None or not 0 <= field <= argument.input.itemsize - size:
            return (), 0
        return (*subscripts,), field

    def _symbol(self, param: Var) -> forms.Symbol:
        ((_, (symbol,)),) = self.indices.form(param).terms
        return symbol

    def bounds(self, access: Access) -> Iterator[Condition]:
        """That its indices are in bounds, since otherwise it never happens or is a fault."""
        form = self.indices.form
        pairs = [(form(i), form(n)) for i, n in access.checked]
        if access.subscripts:
            extents = map(form, self.arguments[access.array].extents)
            pairs += zip(access.subscripts, extents, strict=True)
        return itertools.starmap(forms.within, pairs)


def _comes_from_data(value: Value) -> bool:
    if isinstance(value, Var):
        return bool(value.owner and value not in value.owner.params and not range_of(value))
    return made_by(value, ops.LOAD) is not None
