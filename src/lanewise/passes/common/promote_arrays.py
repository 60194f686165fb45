"""Keep the elements of a thread's small arrays in SSA values, which need no memory.

That takes an array whose addresses are constants. Each construct then carries the elements that it
stores. An index from data may choose among a few elements, by selects. An element is zero until it
is stored.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from lanewise.analysis.small_arrays import (
    MAX_CHOICES,
    MAX_ELEMENTS,
    counters_in,
    private_accesses,
)
from lanewise.ir import ops
from lanewise.ir.idioms import from_bits, to_bits
from lanewise.ir.loops import range_of
from lanewise.ir.nodes import Const, Module, Op, Region, Value, address_terms, const, i64
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import Type

_Element: TypeAlias = tuple[Op, int]  # an array, and an offset in it


class _Reach(NamedTuple):
    """The elements that an access may be to, by the value that its index then has."""

    elements: dict[int, _Element]
    chooser: Value = i64(0)  # the index, unless the address is a constant


def promote_arrays(module: Module) -> Module:
    reaches, types, arrays = dict[Op, _Reach](), dict[_Element, Type](), dict[Op, list[_Element]]()
    for site, accesses in private_accesses(module).items():
        found = {op: reach for op in accesses if (reach := _reach(site, op.operands[0]))}
        if len(found) == len(accesses) and (own := _element_types(found)) is not None:
            remark(Kind.IN_REGISTERS, site.location)
            reaches |= found
            types |= own
            arrays[site] = [*own]
    return _Promoter(module, arrays, reaches, types).run(module) if arrays else module


def _reach(site: Op, pointer: Value) -> _Reach | None:
    offset, moving = 0, []
    for index, stride in address_terms(pointer):
        if not isinstance(stride, Const):
            return None
        if isinstance(index, Const):
            offset += index.value * stride.value
        else:
            moving.append((index, stride.value))
    count = site.operands[0] if site.operands else i64(1)
    if not isinstance(count, Const) or len(moving) > 1:
        return None
    if not moving:
        return _Reach({0: (site, offset)})
    ((index, step),) = moving
    places = range(offset % abs(step), count.value * site.attr, abs(step))
    # A loop that stays is better off with memory, where its counter is one address for all lanes.
    if not 0 < len(places) <= MAX_CHOICES or any(counters_in(index)):
        return None
    return _Reach({(at - offset) // step: (site, at) for at in places}, index)


def _element_types(reaches: dict[Op, _Reach]) -> dict[_Element, Type] | None:
    """A type for each element of one array, in order, unless some overlap or there are too many."""
    found: dict[_Element, set[Type]] = {}
    for op, reach in reaches.items():
        for element in reach.elements.values():
            found.setdefault(element, set()).add(
                op.operands[1].type if op.operands[1:] else op.type
            )
    if len(found) > MAX_ELEMENTS or any(
        len({t.size for t in kinds}) > 1 for kinds in found.values()
    ):
        return None
    types = {e: min(found[e], key=lambda t: t.name) for e in sorted(found, key=lambda e: e[1])}
    return types if all(a[1] + types[a].size <= b[1] for a, b in pairwise(types)) else None


def _is_guard(construct: Op) -> bool:
    """Whether it is a counted loop's guard, which ends only by the arm that does nothing."""
    return construct.code is ops.IF and range_of(construct.operands[0]) is not None


class _Promoter(Rewriter):
    def __init__(
        self,
        module: Module,
        arrays: dict[Op, list[_Element]],
        reaches: dict[Op, _Reach],
        types: dict[_Element, Type],
    ) -> None:
        super().__init__()
        self.arrays, self.reaches, self.types = arrays, reaches, types
        self.held: dict[_Element, Value] = {}
        self.stored: dict[Op, list[_Element]] = {}  # by construct
        self.stored_in(module.kernel.body)

    def stored_in(self, region: Region) -> dict[_Element, None]:
        """The elements that a region stores, of arrays that are made before it."""
        found, made = dict[_Element, None](), set[Op]()
        for op in region:
            if op.regions:
                inside = {element: None for arm in op.regions for element in self.stored_in(arm)}
                self.stored[op] = [*inside]
                found |= inside
            elif op in self.arrays:
                made.add(op)
            elif op.code is ops.STORE and op in self.reaches:
                found |= dict.fromkeys(self.reaches[op].elements.values())
        return {element: None for element in found if element[0] not in made}

    def now(self, construct: Op) -> list[Value]:
        return [self.held[element] for element in self.stored[construct]]

    def rewrite(self, op: Op) -> Value | None:
        if op in self.arrays:
            self.held |= {element: const(self.types[element], 0) for element in self.arrays[op]}
        elif op in self.reaches:
            if op.code is ops.LOAD:
                return self.load(op)
            self.store(op)
        elif op.code.attribute == "target":
            self.copy(op, [*self.operands(op), *([] if _is_guard(op.attr) else self.now(op.attr))])
        elif not (op.code is ops.ADDRESS and op.operands[0] in self.arrays):
            return super().rewrite(op)
        return None

    def as_type(self, value: Value, type_: Type) -> Value:
        builder = self.builder
        return value if value.type is type_ else from_bits(builder, to_bits(builder, value), type_)

    def is_chosen(self, chooser: Value, number: int) -> Value:
        return self.emit(ops.EQ, self[chooser], const(chooser.type, number))

    def load(self, op: Op) -> Value:
        elements, chooser = self.reaches[op]
        (_, first), *others = elements.items()
        value = self.as_type(self.held[first], op.type)
        for number, element in others:
            option = self.as_type(self.held[element], op.type)
            value = self.emit(ops.SELECT, self.is_chosen(chooser, number), option, value)
        return value

    def store(self, op: Op) -> None:
        elements, chooser = self.reaches[op]
        for number, element in elements.items():
            value = self.as_type(self[op.operands[1]], self.types[element])
            is_this = self.is_chosen(chooser, number)
            self.held[element] = self.emit(ops.SELECT, is_this, value, self.held[element])

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        """Copy it as it is, with further variables. `simplify` will open a branch on a constant."""
        builder, elements, state = self.builder, self.stored[op], self.now(op)
        is_loop, is_guard = op.code is ops.LOOP, _is_guard(op)
        types = [] if is_guard else [value.type for value in (*op.results, *state)]
        new = builder.construct(op.code, *operands, *(state if is_loop else ()), results=types)
        self.targets[op], new.attr = new, op.attr
        self.adopt(op.params, new.params[: len(op.params)])
        self.adopt(op.results, new.results[: len(op.results)])
        first: Sequence[Value] = new.params[len(op.params) :] if is_loop else state
        for source, region in zip(op.regions, new.regions, strict=True):
            self.held.update(zip(elements, first, strict=True))
            with builder.inside(region):
                self.copy_region(source)
        last = state if is_guard else new.results[len(op.results) :]
        self.held.update(zip(elements, last, strict=True))
        if new not in builder.exited:
            builder.jump(ops.UNREACHABLE)
