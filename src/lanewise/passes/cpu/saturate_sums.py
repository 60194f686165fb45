"""Add with saturation, in fewer bits, where it makes no difference how far a sum goes past them.

That is so for a sum of terms that are not negative, if it is only clamped or compared below the
narrow type's top: `min(a + b, 255)`, `min(total >> 8, 255)`, `neighbours == 3`.
"""

from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, const, made_by
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.ir.types import U8, U16, Type

# The widths that vector units add with saturation.
_NARROW = (U8, U16)
_MAX_TERMS = 64


def saturate_sums(module: Module) -> Module:
    if module.schedule.lanes == 1 or not any(op.type in _NARROW for op in module.find(ops.LOAD)):
        return module
    uses = Uses(module.kernel.body)
    sums = [op for op in module.find(ops.ADD) if op.type.is_int]
    needs = {op: need for op in sums if (need := _ceiling(op, uses)) is not None}
    if not needs:
        return module
    ranges, chosen = Ranges(module), dict[Op, tuple[Type, list[Value]]]()
    for total, need in needs.items():
        terms = _terms(total, uses, ranges)
        low, high = min(ranges.of(t)[0] for t in terms), max(ranges.of(t)[1] for t in terms)
        type_ = next((t for t in _NARROW if t.holds(low, max(high, need))), None)
        if type_ and len(terms) > 1 and ranges.of(total)[1] > type_.high:
            chosen[total] = type_, terms

    def saturate(copier: Rewriter, op: Op) -> Value:
        builder, (type_, terms) = copier.builder, chosen[op]
        total, *rest = (builder.convert(copier[term], type_) for term in terms)
        for term in rest:  # LLVM makes one instruction of these three
            room = builder.emit(ops.XOR, term, const(type_, type_.high))
            total = builder.emit(ops.ADD, builder.emit(ops.MIN, total, room), term)
        return builder.convert(total, op.type)

    return replace_ops(module, chosen, saturate)


def _ceiling(value: Value, uses: Uses) -> int | None:
    """A number from which on all values are the same to this one's users, if there is one."""
    needs = []
    for op in uses.users(value):
        other = next((v.value for v in op.operands if isinstance(v, Const)), None)
        if other is None:
            return None
        if op.code is ops.MIN:
            needs.append(other)
        elif op.code in (ops.EQ, ops.NE, ops.LT, ops.LE):
            needs.append(other + 1)
        elif op.code is ops.SHR and op.operands[0] is value and 0 <= other < U16.bits:
            shifted = _ceiling(op, uses)
            if shifted is None:
                return None
            needs.append(shifted << other)
        else:
            return None
    return max(needs, default=None)


def _terms(total: Op, uses: Uses, ranges: Ranges) -> list[Value]:
    """What is summed without wrapping. A partial sum that has other uses stays one term."""
    terms: list[Value] = []
    pending: list[Value] = [total]
    while pending:
        value = pending.pop()
        added = made_by(value, ops.ADD) if value is total or uses.count(value) == 1 else None
        if added and added in ranges.exact and len(terms) + len(pending) < _MAX_TERMS:
            pending += added.operands[::-1]
        else:
            terms.append(value)
    return terms
