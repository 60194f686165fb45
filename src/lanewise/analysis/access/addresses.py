"""Gives each access its array and its address as a form, and answers questions about those.

A form here equals its value modulo 2**64 on every path, at any stage of the IR, so a pass may rely
on it. Whatever is not linear is a variable of its own, or a symbol if the launch alone decides it.
Nothing is computed until it is asked for.
"""

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lanewise.analysis.access import forms
from lanewise.analysis.access.forms import Form
from lanewise.analysis.flow import Flow, defined_in
from lanewise.analysis.points_to import ORDERING, PointsTo, access_size, base_of, overlap
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Region, Value, Var, address_terms
from lanewise.ir.types import I64, U64

# Arithmetic deeper than this is not read, which bounds the recursion and the size of a form.
_MAX_DEPTH = 24
_LINEAR = (ops.ADD, ops.SUB, ops.NEG, ops.NOT, ops.MUL, ops.SHL, ops.CONVERT)
_SYNCHRONISING = (*ORDERING, ops.NATIVE, *ops.ATOMIC_ACCESSES)
# The only operations for which `Addresses.may_write` can hold.
MAY_WRITE = frozenset((ops.STORE, *_SYNCHRONISING))


class Address(NamedTuple):
    """A pointer and an offset from it in bytes, which is the sum of each index times its stride."""

    base: Value
    offset: Form
    terms: list[tuple[Form, Form]]
    anchor: Hashable  # equal for two addresses that differ only in `constant`
    constant: int


class Addresses:
    def __init__(self, body: Region, flow: Flow | None = None, *, disjoint: bool = False) -> None:
        """If `disjoint`, no argument that is written overlaps another."""
        self._body, self._flow, self._disjoint = body, flow, disjoint
        self._forms: dict[Value, Form] = {}
        self._leaves: dict[Hashable, Form] = {}
        self._addresses: dict[Value, Address] = {}
        self._inputs: dict[Value, set[Value]] = {}
        self._defined_in = functools.cache(defined_in)

    @functools.cached_property
    def points_to(self) -> PointsTo:
        return PointsTo(self._flow or Flow(self._body))

    def of(self, access: Op) -> Address:
        """The address of a load, a store or an atomic."""
        if (pointer := access.operands[0]) not in self._addresses:
            base, offset = base_of(pointer), forms.ZERO
            terms = [(self.form(i), self.form(s)) for i, s in address_terms(pointer)]
            for index, stride in terms:
                is_linear = index.is_fixed or stride.is_fixed
                offset += index * stride if is_linear else self._leaf(pointer, (index, stride))
            constant = offset.constant_term
            anchor = base, offset - constant
            self._addresses[pointer] = Address(base, offset, terms, anchor, I64.wrap(constant))
        return self._addresses[pointer]

    def form(self, value: Value, depth: int = _MAX_DEPTH) -> Form:
        """The form of an integer."""
        if value not in self._forms:
            self._forms[value] = self._read(value, depth)
        return self._forms[value]

    def _read(self, value: Value, depth: int) -> Form:
        if isinstance(value, Const):
            return forms.number(value.value)
        if not (isinstance(value, Op) and value.code.pure):
            return self._leaf(value, value)
        is_exact = all(v.type in (I64, U64) for v in (value, *value.operands))
        if depth and is_exact and value.code in _LINEAR:
            a, b = (self.form(value.operands[k], depth - 1) for k in (0, -1))
            if found := forms.linear(value.code, a, b):
                return forms.compact(found)
        return self._leaf(value, (value.code, value.type, value.attr, *value.operands))

    def _leaf(self, value: Value, key: Hashable) -> Form:
        if key not in self._leaves:
            number = len(self._leaves) + 1
            is_fixed = all(map(is_launch_constant, self.inputs(value)))
            self._leaves[key] = forms.word(number) if is_fixed else forms.unknown(number, value)
        return self._leaves[key]

    def inputs(self, value: Value) -> set[Value]:
        """The parameters, indices, counters and loads from which arithmetic computes a value."""
        if value not in self._inputs:
            leaves = (item for item in closure([value], _pure_operands) if not _pure_operands(item))
            self._inputs[value] = {item for item in leaves if not isinstance(item, Const)}
        return self._inputs[value]

    def is_invariant(self, value: Value, construct: Op) -> bool:
        """Whether a value is the same all through a construct, and can be computed outside it."""
        inside = self.inputs(value) & self._defined_in(construct)
        return all(isinstance(item, Op) and item.code.pure for item in inside)

    def strides(self, form: Form, axis: int) -> list[Form]:
        """The coefficients of a launch's index, and of what is computed from it, as by a clamp."""
        return [
            coefficient
            for variable, coefficient in form.coefficients().items()
            if variable.value and any(_is_index(v, axis) for v in self.inputs(variable.value))
        ]

    def stride(self, form: Form, axis: int) -> Form | None:
        """How a form changes from thread to thread along an axis, if that is linear."""
        direct = [c for v, c in form.coefficients().items() if _is_index(v.value, axis)]
        return sum(direct, forms.ZERO) if len(direct) == len(self.strides(form, axis)) else None

    def step(self, form: Form, counter: Var, loop: Op) -> Form | None:
        """How a form changes with a loop's counter, if nothing else in it changes in the loop."""
        parts = {variable.value: part for variable, part in form.coefficients().items()}
        step = parts.pop(counter, forms.ZERO)
        return step if all(self.is_invariant(v, loop) for v in parts if v) else None

    def distance(self, a: Op, b: Op) -> int | None:
        """The bytes from one of a thread's accesses to another, if that is constant."""
        if base_of(a.operands[0]) is not base_of(b.operands[0]):
            return None
        first, second = self.of(a), self.of(b)
        return I64.wrap(second.constant - first.constant) if first.anchor == second.anchor else None

    def may_alias(self, a: Op, b: Op) -> bool:
        """Whether two accesses may be to the same memory, whichever threads make them."""
        return self.points_to.may_alias(a.operands[0], b.operands[0], disjoint=self._disjoint)

    def may_overlap(self, a: Op, b: Op) -> bool:
        """Whether two of a thread's accesses may touch the same bytes."""
        if not self.may_alias(a, b):
            return False
        gap = self.distance(a, b)
        return gap is None or overlap(gap, access_size(a), access_size(b))

    def may_write(self, op: Op, access: Op) -> bool:
        """Whether an operation, apart from any that it holds, may change an access's element.

        Another thread's store is visible only after a barrier, a fence or an atomic.
        """
        return op.code in _SYNCHRONISING or (op.code is ops.STORE and self.may_overlap(op, access))


def _is_index(value: Value | None, axis: int) -> bool:
    return isinstance(value, Op) and value.code is ops.INDEX and value.attr == axis


def is_launch_constant(value: Value) -> bool:
    if isinstance(value, Op):
        return value.code.pure and value.code.varies == "operands"
    return isinstance(value, Var) and value.owner is None


def _pure_operands(value: Value) -> Sequence[Value]:
    return value.operands if isinstance(value, Op) and value.code.pure else ()
