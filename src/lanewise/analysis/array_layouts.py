"""How the accesses to a thread's own arrays divide them into scalars."""

import math
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from lanewise.analysis.alignment import Alignments
from lanewise.analysis.flow import is_merge
from lanewise.analysis.lifetimes import families
from lanewise.analysis.points_to import PointsTo, access_size, accesses
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, address_terms, made_by
from lanewise.ir.types import PRIVATE

# A record with more fields than this counts as irregular.
_MAX_FIELDS = 64


class Layout(NamedTuple):
    """Scalars that do not overlap, and repeat after so many bytes. Each access is to one."""

    period: int
    fields: tuple[tuple[int, int], ...]  # each has an offset and a size

    @classmethod
    def of_units(cls, size: int) -> "Layout":
        return cls(size, ((0, size),))

    @property
    def unit(self) -> int:
        """The one size of all the scalars, if they are packed and aligned; or 0."""
        return self.period if self == Layout.of_units(self.period) else 0


def array_layouts(module: Module, points_to: PointsTo) -> dict[Value, Layout | None]:
    """For each root of private pointers, its layout, or None if its accesses are irregular.

    Arrays that one variable may name have the same answer.
    """
    body, used = module.kernel.body, defaultdict[Value, list[Op]](list)
    for op in accesses(module):
        if op.operands[0].type is PRIVATE:
            for root in points_to.of(op.operands[0]):
                used[root].append(op)
    reader, layouts = _Reader(Alignments(body, {}), points_to), dict[Value, Layout | None]()
    for family in families(body, points_to):
        layout = reader.layout([op for root in family for op in used[root]])
        layouts.update(dict.fromkeys(family, layout))
    return layouts


class _Reader:
    def __init__(self, alignments: Alignments, points_to: PointsTo) -> None:
        self.alignments, self.flow = alignments, points_to.flow
        self._factors: dict[Value, int] = {}

    def layout(self, used: list[Op]) -> Layout | None:
        size, *others = {*map(access_size, used)} or {1}
        if not others and all(self.alignments.of(op.operands[0]) >= size for op in used):
            return Layout.of_units(size)
        steps, offsets = zip(*(self.progression(op.operands[0]) for op in used), strict=True)
        sizes = [*map(access_size, used)]
        period = math.gcd(*steps) or max(1, *map(sum, zip(offsets, sizes, strict=True)))
        fields = sorted({(at % period, n) for at, n in zip(offsets, sizes, strict=True)})
        are_apart = all(sum(a) <= b[0] for a, b in pairwise([*fields, (period, 0)]))
        return Layout(period, (*fields,)) if are_apart and len(fields) <= _MAX_FIELDS else None

    def progression(self, pointer: Value) -> tuple[int, int]:
        """A step and an offset: the pointer is that offset into its array, plus so many steps."""
        step, offset = 0, 0
        for part in closure([pointer], self._earlier):
            for index, stride in address_terms(part):
                if not (isinstance(index, Const) and isinstance(stride, Const)):
                    times = abs(index.value) if isinstance(index, Const) else 1
                    step = math.gcd(step, times * self.factor(stride))
                elif part is pointer:
                    offset += index.value * stride.value
                else:
                    step = math.gcd(step, index.value * stride.value)
        return step, offset

    def _earlier(self, pointer: Value) -> list[Value]:
        return [value for value in self.flow.origins(pointer) if value.type is PRIVATE]

    def factor(self, stride: Value) -> int:
        """A number that divides a stride. One that has wrapped is only ever taken no times."""
        if isinstance(stride, Const):
            return abs(int(stride.value))
        if stride not in self._factors:
            self._factors[stride] = 1  # for a product that a loop carries
            ends = (value for value in closure([stride], self._choices) if not self._choices(value))
            self._factors[stride] = math.gcd(*map(self._product, ends))
        return self._factors[stride]

    def _product(self, value: Value) -> int:
        if product := made_by(value, ops.MUL):
            return math.prod(map(self.factor, product.operands))
        return self.factor(value) if isinstance(value, Const) else 1

    def _choices(self, value: Value) -> list[Value]:
        if choice := made_by(value, ops.SELECT):
            return [*choice.operands[1:]]
        return [*self.flow.origins(value)] if is_merge(value) else []
