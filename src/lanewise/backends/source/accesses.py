"""Writes addresses, loads, stores and atomics. A pointer is to bytes, and is cast where used."""

from collections.abc import Callable, Sequence

from lanewise.analysis.alignment import Alignments
from lanewise.analysis.points_to import PointsTo, has_small_offsets
from lanewise.backends.source.expressions import bare, cast
from lanewise.backends.source.unit import SourceUnit
from lanewise.ir import ops
from lanewise.ir.idioms import unsigned
from lanewise.ir.nodes import Const, Op, Value, address_terms, const, i64, made_by
from lanewise.ir.types import GLOBAL, I32, I64, Type

# An index, a stride, and what to divide the stride by, which it is a multiple of.
Term = tuple[Value, Value, int]


class Accesses:
    def __init__(
        self,
        unit: SourceUnit,
        points_to: PointsTo,
        alignments: Alignments,
        text: Callable[[Value], str],
    ) -> None:
        self.unit, self.points_to, self.alignments, self.text = unit, points_to, alignments, text

    def _factor(self, value: Value, type_: Type, divisor: int = 1) -> str:
        if isinstance(value, Const):
            number = value.value // divisor
            is_plain = type_.kind == "i" and I32.holds(-abs(number), abs(number))
            return str(number) if is_plain else self.text(const(type_, number))
        text = self.text(value) if value.type is type_ else cast(type_, self.text(value))
        return text if divisor == 1 else f"({text} >> {divisor.bit_length() - 1})"

    def _sum(self, terms: Sequence[Term], type_: Type) -> str:
        products = [
            f"{self._factor(index, type_)} * {self._factor(stride, type_, by)}".removesuffix(" * 1")
            for index, stride, by in terms
        ]
        return f"({' + '.join(products)})" if len(products) > 1 else products[0]

    def pointer(self, address: Op) -> str:
        """Spell an address that may never be accessed. It may be anywhere, so it wraps."""
        offset = self._sum([(*term, 1) for term in address_terms(address)], unsigned(I64))
        return f"({self.text(address.operands[0])} + (i64)({bare(offset)}))"

    def element(self, pointer: Value, spelt: str = "", size: int = 1) -> str:
        """Spell an address that is accessed, so its offset is in the array and cannot overflow.

        It is cast to `spelt`. Whole elements are added after the cast, since Intel's compiler finds
        unit strides only so, and a constant last, so that NVIDIA's finds neighbours.
        """
        address, prefix = made_by(pointer, ops.ADDRESS), f"({spelt})" if spelt else ""
        if address is None:
            return prefix + self.text(pointer)
        terms = address_terms(address)
        last = terms[-1][0]
        offset = last.value if isinstance(last, Const) and terms[-1][1] is i64(1) else 0
        # A negative constant may make up for an overflow of the other terms.
        is_narrow = offset >= 0 and any(index.type is I32 for index, _ in terms)
        type_ = I32 if is_narrow and has_small_offsets(address, self.points_to) else I64
        varying = terms[: -1 if offset else None]
        in_elements = [(*term, size) for term in varying if self.alignments.of(term[1]) >= size]
        in_bytes = [(*term, 1) for term in varying if self.alignments.of(term[1]) < size]
        parts = [self.text(address.operands[0])]
        if in_bytes:
            parts = [f"({parts[0]} + {self._sum(in_bytes, type_)})"]
        if in_elements:
            parts.append(self._sum(in_elements, type_))
        if offset:
            parts.append(self._factor(last, type_, size))
        return f"({prefix}{' + '.join(parts)})"

    def _typed(self, pointer: Value, type_: Type) -> str:
        space = self.unit.dialect.spaces[pointer.type]
        return self.element(pointer, f"{space}{self.unit.stored(type_)}*", type_.size)

    def _streaming(self, op: Op, type_: Type) -> str | None:
        wanted = op.attr and op.operands[0].type is GLOBAL
        return self.unit.intrinsic(op.code, "streaming", type_) if wanted else None

    def load(self, op: Op) -> str:
        typed = self._typed(op.operands[0], op.type)
        return (self._streaming(op, op.type) or "*{0}").format(typed)

    def store(self, op: Op) -> str:
        pointer, value = op.operands
        template = self._streaming(op, value.type) or "*{0} = {1}"
        return template.format(self._typed(pointer, value.type), bare(self.text(value)))

    def atomic(self, op: Op, *, is_read: bool) -> str:
        """Spell an atomic. Only `min` and `max` see a sign, and an unread exchange is a store."""
        pointer, *values = op.operands
        type_ = op.type if op.type.is_float or op.attr in ("min", "max") else unsigned(op.type)
        key = [op.code, op.attr, type_] if op.attr else [op.code, type_]
        is_store = op.attr == "exchange" and not is_read
        template = self.unit.intrinsic(*(["atomic_store", type_] if is_store else key))
        assert template is not None, f"the dialect lacks {key}"
        operands = [self.text(v) if v.type is type_ else cast(type_, self.text(v)) for v in values]
        space = self.unit.dialect.spaces[pointer.type]
        found = template.format(self.element(pointer), *operands, space=space)
        return cast(op.type, found) if is_read and type_ is not op.type else found
