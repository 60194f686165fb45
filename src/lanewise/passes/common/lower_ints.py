"""Turn the operations on Python's unbounded `int` into wrapping ones, and checks that they fit.

A result is checked where it is made, if any use demands the whole of it. Under a mask that is known
only at run time it carries a flag instead, which is checked if the mask turns out to be negative.
An `int` that may be 2**63 or more is read as unsigned by the operations that can, and checked by
the rest. The function is changed in place, and `simplify` folds what that leaves.
"""

from lanewise.analysis.demanded_bits import FLAGGED, WHOLE, WORD, DemandedBits
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Const, Module, Op, Region, Value, const, i64, walk
from lanewise.ir.overflow import overflow_message
from lanewise.ir.types import I64, U64
from lanewise.passes.utils.flagged_words import FlaggedWords, handed_over
from lanewise.passes.utils.sign_bits import SignCarrier
from lanewise.support.diagnostics import report

_FORMULAS = {
    ops.INT_ADD: "{} + {}",
    ops.INT_SUB: "{} - {}",
    ops.INT_MUL: "{} * {}",
    ops.INT_SHL: "{} << {}",
    ops.INT_FLOORDIV: "{} // {}",
    ops.INT_NEG: "-({})",
    ops.INT_ABS: "abs({})",
}
_UNSIGNED_FORMS = (
    *(ops.EQ, ops.NE, ops.LT, ops.LE, ops.MIN, ops.MAX),
    *(ops.SHR, ops.FLOORDIV, ops.INT_FLOORDIV, ops.MOD),
)


def lower_ints(module: Module) -> Module:
    for function in module.functions():
        _lower_region(function.body, checks=module.checks)
    return module.with_kernel(module.kernel)


def _lower_region(body: Region, *, checks: bool) -> None:
    if not any(op.code in ops.UNBOUNDED for op in walk(body)):
        return
    # The copies of a use may give a mixed result. This ends, since no operand is split twice.
    while (demands := DemandedBits(body)).mixed:
        SignCarrier(demands, checks).region(body)
    _Lowering(demands, checks).region(body)
    for op in walk(body):
        op.code = ops.UNBOUNDED.get(op.code, op.code)


class _Lowering(FlaggedWords):
    """Adds the checks. An `int`'s flag says whether its word is the whole number."""

    def __init__(self, demands: DemandedBits, checks: bool) -> None:
        super().__init__()
        self.demands, self.checks, self.large = demands, checks, demands.signs.large

    def all_of(self, *conditions: Value) -> Value:
        first, *rest = [condition for condition in conditions if condition is not TRUE] or [TRUE]
        return self.emit(ops.AND, first, self.all_of(*rest)) if rest else first

    def is_flagged(self, value: Value) -> bool:
        return self.checks and self.demands.of.get(value) == FLAGGED

    def carry(self, op: Op) -> None:
        for value, variable in handed_over(op):
            if self.demands.of.get(variable) == WHOLE:
                self.require_signed(value)
        super().carry(op)

    def flag(self, value: Value) -> Value:
        if value in self.large:
            return self.emit(ops.LE, i64(0), value)
        return self.flags.get(value, TRUE)

    def check(self, condition: Value, formula: str, *values: Value) -> None:
        if self.checks:
            classes = tuple("u64" if value in self.large else "int" for value in values)
            self.builder.check(
                condition, overflow_message(formula, classes), *map(self.as_read, values)
            )

    def as_read(self, value: Value) -> Value:
        return self.emit(ops.CONVERT, value, type=U64) if value in self.large else value

    def require_signed(self, value: Value) -> None:
        if value not in self.large:
            return
        if isinstance(value, Op) and isinstance(known := value.operands[0], Const):
            if value.code is ops.FROM_UNSIGNED and known.value > I64.high:
                raise CompileError(
                    report(
                        f"the constant {known.value} does not fit in 64 bits",
                        value.location,
                        "A constant outside i64 must meet a float or a u64, or be used only for "
                        "low bits: cast the other operand with lw.u64(x), or mask the result.",
                    )
                )
        self.check(self.flag(value), "{}", value)

    def operation(self, op: Op) -> None:
        demand = self.demands.of.get(op, 0)
        if not self.large.isdisjoint(op.operands):
            for value, wanted in zip(op.operands, [*self.demands.on_operands(op)], strict=True):
                if wanted == WHOLE:
                    self.require_signed(value)
            if self.read_unsigned(op):
                return
        if demand <= WORD or not self.checks:
            return
        if demand == FLAGGED:
            self.flags[op] = self.is_whole(op)
        elif op.code in _FORMULAS:
            self.check(self.fits(op), _FORMULAS[op.code], *op.operands)
        elif op.code is ops.AND and not any(isinstance(value, Const) for value in op.operands):
            self.check(self.is_whole(op), "this & of a negative number")

    def fits(self, op: Op) -> Value:
        """Whether the exact result fits, for operands that do."""
        if op.code is ops.INT_FLOORDIV:
            a, b = op.operands
            halves = self.emit(ops.NE, a, i64(I64.low)), self.emit(ops.NE, b, i64(-1))
            return self.emit(ops.OR, *halves)
        if op.code in (ops.INT_NEG, ops.INT_ABS):
            return self.emit(ops.NE, op.operands[0], i64(I64.low))
        return self.emit(ops.FITS[ops.UNBOUNDED[op.code]], *op.operands)

    def is_whole(self, op: Op) -> Value:
        if op.code is ops.SELECT:
            return self.emit(ops.SELECT, op.operands[0], *map(self.flag, op.operands[1:]))
        wanted = zip(op.operands, self.demands.on_operands(op), strict=True)
        flags = [self.flag(value) if demand == FLAGGED else TRUE for value, demand in wanted]
        whole = self.all_of(*flags, self.fits(op) if op.code in _FORMULAS else TRUE)
        if op.code is ops.AND and whole is not TRUE:
            for flag, mask in zip(flags, op.operands, strict=True):
                whole = self.emit(ops.OR, whole, self.all_of(flag, self.emit(ops.LE, i64(0), mask)))
        return whole

    def read_unsigned(self, op: Op) -> bool:
        """Rewrite an operation that has a large operand. Its result is then whole."""
        code, signs = op.code, self.demands.signs
        if code in (ops.ABS, ops.INT_ABS):
            op.code = ops.CONVERT
            return True
        if code in (ops.CHECK, ops.PRINT):
            values = op.operands[code is ops.CHECK :]
            pairs = zip(values, op.attr.classes, strict=True)
            classes = tuple("u64" if value in self.large else name for value, name in pairs)
            op.operands, op.attr = (
                [*map(self.as_read, op.operands)],
                op.attr._replace(classes=classes),
            )
            return True
        if code is ops.CONVERT:
            op.operands = [*map(self.as_read, op.operands)]
            return True
        if code not in _UNSIGNED_FORMS or not any(
            value in self.large and signs.reads_unsigned(op, position)
            for position, value in enumerate(op.operands)
        ):
            return False
        result = self.unsigned_form(op)
        op.code, op.operands = ops.CONVERT, [result]
        return True

    def unsigned_form(self, op: Op) -> Value:
        emit, code = self.emit, ops.UNBOUNDED.get(op.code, op.code)
        x, y = (emit(ops.CONVERT, value, type=U64) for value in op.operands)
        signed = next((v for v in op.operands if not self.demands.signs.is_natural(v)), None)
        if signed is None or code is ops.SHR:
            return emit(code, x, y)
        negative = emit(ops.LT, signed, i64(0))
        if code is ops.MOD:  # the result has the divisor's sign
            rest = emit(ops.MOD, x, emit(ops.SELECT, negative, emit(ops.NEG, y), y))
            below = emit(ops.AND, negative, emit(ops.NE, rest, const(U64, 0)))
            return emit(ops.SELECT, below, emit(ops.ADD, rest, y), rest)
        if code in (ops.MIN, ops.MAX):
            least, greatest = (x, y) if signed is op.operands[0] else (y, x)
            return emit(
                ops.SELECT, negative, least if code is ops.MIN else greatest, emit(code, x, y)
            )
        holds = code is ops.NE or (code is not ops.EQ and signed is op.operands[0])
        return emit(ops.SELECT, negative, TRUE if holds else FALSE, emit(code, x, y))
