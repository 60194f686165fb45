"""Keep the sign of an `int` that may be negative, and may also be 2**63 or more.

The state of a generator is one: it starts as any seed, and is then masked to 64 bits. Such a number
is its word and a sign bit, and `^`, `|` and choices act on both. A use branches on the sign, so
that each arm has a kind of `int` that `lower_ints` knows.
"""

from collections.abc import Callable, Sequence
from functools import partial

from lanewise.analysis.demanded_bits import WHOLE, DemandedBits
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Op, Value, Var, i64
from lanewise.ir.overflow import overflow_message
from lanewise.ir.types import U64, VOID
from lanewise.passes.utils.flagged_words import FlaggedWords

# The uses that are copied into both arms. Any other needs a number that fits in an i64.
_FOR_EACH_SIGN = frozenset(
    {ops.EQ, ops.NE, ops.LT, ops.LE, ops.SHR, ops.FLOORDIV, ops.INT_FLOORDIV, ops.MOD}
    | {ops.MIN, ops.MAX, ops.CONVERT, ops.CHECK, ops.PRINT}
)


class SignCarrier(FlaggedWords):
    """Gives each such `int` a flag, which says whether it is negative."""

    def __init__(self, demands: DemandedBits, checks: bool) -> None:
        super().__init__()
        self.demands, self.checks = demands, checks
        self.mixed, self.natural = demands.mixed, {*demands.signs.natural}

    def is_flagged(self, value: Value) -> bool:
        return value in self.mixed

    def flag(self, value: Value) -> Value:
        if value in self.mixed:
            return self.flags[value]
        return FALSE if value in self.natural else self.emit(ops.LT, value, i64(0))

    def operation(self, op: Op) -> None:
        if op in self.mixed:
            *condition, a, b = op.operands
            self.flags[op] = self.emit(op.code, *condition, self.flag(a), self.flag(b))
            return
        wanted = zip(op.operands, self.demands.on_operands(op), strict=True)
        read = [k for k, (v, demand) in enumerate(wanted) if v in self.mixed and demand == WHOLE]
        if read and op.code in _FOR_EACH_SIGN:
            self.replaced[op] = result = self.copies(op, op.operands, read)
            if op in self.natural:
                self.natural.add(result)
        elif read:
            op.operands = [
                self.by_sign(value, partial(self.emit, ops.FIT)) if k in read else value
                for k, value in enumerate(op.operands)
            ]

    def copies(self, op: Op, operands: Sequence[Value], positions: Sequence[int]) -> Value:
        """The operation, once for each sign of the operands at these positions."""
        if not positions:
            return self.builder.append(op.code, operands, op.type, op.attr)
        k, *rest = positions
        return self.by_sign(
            operands[k],
            lambda number: self.copies(op, [*operands[:k], number, *operands[k + 1 :]], rest),
        )

    def by_sign(self, word: Value, use: Callable[[Value], Value]) -> Value:
        builder = self.builder
        branch = builder.construct(ops.IF, self.flags[word])
        for arm, read in zip(branch.regions, (self.negative, self.unsigned), strict=True):
            with builder.inside(arm):
                result = use(read(word))
                values = [] if result.type is VOID else [result]
                builder.jump(ops.EXIT, branch, *values)
        branch.results = [Var(value.type, owner=branch) for value in values]
        return branch.results[0] if values else branch

    def negative(self, word: Value) -> Value:
        number = self.emit(ops.WRAP, word)
        if self.checks:
            fits = self.emit(ops.LT, number, i64(0))
            self.builder.check(fits, overflow_message("this negative number", ()))
        return number

    def unsigned(self, word: Value) -> Value:
        return self.emit(ops.FROM_UNSIGNED, self.emit(ops.CONVERT, word, type=U64))
