"""How much of each `int` its uses need, and which `int`s are to be read as unsigned.

An `int` has any size in Python, and its low 64 bits in the IR. The low bits of a sum, product, left
shift or bitwise result depend only on its operands' low bits. So where no more is demanded, the
wrapping operation is exact however large the number has grown.
"""

from collections import defaultdict
from collections.abc import Iterator

from lanewise.analysis.flow import Flow, is_merge
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Region, Value, walk
from lanewise.ir.types import I64

# A demand is a number of low bits, up to WORD, or one of the two after it.
WORD = 64
# The word, and whether that is all of it: `a & b` is whole if either is whole and not negative.
FLAGGED = 65
# The number itself, so it must fit.
WHOLE = 66

_MODULAR = (ops.INT_ADD, ops.INT_SUB, ops.INT_MUL, ops.INT_NEG, ops.OR, ops.XOR, ops.NOT)
_JOINING = (ops.OR, ops.XOR, ops.SELECT)


class Signs:
    """The signs of `int`s. `natural` ones lie in [0, 2**64), so their word is all of them.

    The `large` ones among them may reach 2**63, as `h & (2**64 - 1)` and `int(u64)` do.
    """

    def __init__(self, words: list[Value], flow: Flow) -> None:
        self.flow = flow
        self.natural, self.large = set(words), set[Value]()
        count = -1
        while count != (count := len(self.natural)):
            for value in words:
                if value in self.natural and not self._stays_natural(value):
                    self.natural.remove(value)
        count = -1
        while count != (count := len(self.large)):
            for value in words:
                if value in self.natural and self._becomes_large(value):
                    self.large.add(value)

    def is_natural(self, value: Value) -> bool:
        return value.value >= 0 if isinstance(value, Const) else value in self.natural

    def _stays_natural(self, value: Value) -> bool:
        if not isinstance(value, Op):
            return is_merge(value) and all(map(self.is_natural, self.flow.origins(value)))
        match value.code:
            case ops.FROM_UNSIGNED | ops.INDEX:
                return True
            case ops.CONVERT:
                source = value.operands[0].type
                return source.kind in "bu" and source.bits < WORD
            case ops.AND | ops.MAX:
                return any(map(self.is_natural, value.operands))
            case ops.OR | ops.XOR | ops.SELECT | ops.MIN:
                return all(map(self.is_natural, value.operands[-2:]))
            case ops.FLOORDIV | ops.INT_FLOORDIV | ops.ABS | ops.INT_ABS:
                return all(map(self.is_natural, value.operands))
            case ops.SHR:
                return self.is_natural(value.operands[0])
            case ops.MOD:
                return self.is_natural(value.operands[1])
        return False

    def _becomes_large(self, value: Value) -> bool:
        inputs = [*self.flow.origins(value)]
        match value.code if isinstance(value, Op) else None:
            case ops.FROM_UNSIGNED:
                return True
            case ops.AND | ops.MIN:
                return all(v in self.large for v in inputs if self.is_natural(v))
            case ops.SHR | ops.FLOORDIV | ops.INT_FLOORDIV:
                shrinks = isinstance(inputs[1], Const) and inputs[1].value > 1
                return inputs[0] in self.large and not shrinks
            case ops.MOD:
                return inputs[1] in self.large
        return not self.large.isdisjoint(inputs)

    def reads_unsigned(self, op: Op, position: int) -> bool:
        """Whether an operation can take a large value as this operand."""
        match op.code:
            case ops.EQ | ops.NE | ops.LT | ops.LE | ops.MIN:
                return True
            case ops.CONVERT | ops.ADDRESS | ops.CHECK | ops.PRINT:
                return True
            case ops.MOD:
                return position == 0 or self.is_natural(op.operands[0])
            case ops.SHR | ops.WITHIN:
                return position == 0
        return op.type is I64 and op in self.natural


class DemandedBits:
    """The greatest demand on each i64 of a function that has no calls."""

    def __init__(self, body: Region) -> None:
        self.flow, every = Flow(body), [*walk(body)]
        words = [v for op in every for v in (op, *op.params, *op.results) if v.type is I64]
        self.signs = Signs(words, self.flow)
        self.of: dict[Value, int] = defaultdict(int)
        stack = [
            (value, demand)
            for op in every
            if not self._passes_on(op) and op.code.attribute != "target" and op.code is not ops.LOOP
            for value, demand in zip(op.operands, self.on_operands(op), strict=True)
        ]
        while stack:
            value, demand = stack.pop()
            if value.type is not I64 or isinstance(value, Const):
                continue
            demand = min(demand, WORD) if value in self.signs.natural else demand
            if demand > self.of[value]:
                self.of[value] = demand
                if isinstance(value, Op) and self._passes_on(value):
                    stack += zip(value.operands, self.on_operands(value), strict=True)
                elif is_merge(value):
                    stack += ((source, demand) for source in self.flow.origins(value))
        self.mixed = self._mixed() if self.signs.large else set()

    def _mixed(self) -> set[Value]:
        """The values that are needed whole, and may be negative or large."""
        joins = [
            value
            for value, demand in self.of.items()
            if demand == WHOLE
            if is_merge(value) or (isinstance(value, Op) and value.code in _JOINING)
        ]
        found, count = {*self.signs.large}, -1
        while count != (count := len(found)):
            found.update(v for v in joins if not found.isdisjoint(self.flow.origins(v)))
        return found - self.signs.large

    @staticmethod
    def _passes_on(op: Op) -> bool:
        """Whether it needs its operands only if its result is needed."""
        return op.type is I64 and op.code is not ops.FIT and op.code.effect in ("pure", "read")

    def on_operands(self, op: Op) -> Iterator[int]:
        for position, value in enumerate(op.operands):
            demand = self._on_operand(op, position)
            is_taken = value in self.signs.large and self.signs.reads_unsigned(op, position)
            yield min(demand, WORD) if is_taken else demand

    def _on_operand(self, op: Op, position: int) -> int:
        code, demand = op.code, self.of.get(op, 0)
        if code in (ops.WRAP, ops.BITCAST):
            return WORD
        if code is ops.CONVERT and op.type.is_int:
            return op.type.bits
        if op.type is not I64 or not self._passes_on(op):
            return WHOLE
        if code in _MODULAR or code is ops.SELECT or (code is ops.INT_SHL and position == 0):
            return demand
        if code is ops.AND:
            other = op.operands[1 - position]
            if isinstance(other, Const) and other.value >= 0:
                return min(demand, int(other.value).bit_length())
            # With a negative constant, the result is whole only if the other operand is.
            return demand if isinstance(other, Const) else min(demand, FLAGGED)
        if code is ops.SHR and position == 0 and isinstance(count := op.operands[1], Const):
            if demand and 0 <= count.value <= WORD - demand:
                return demand + int(count.value)
        return WHOLE if demand else 0
