"""Copies a kernel with its integers at half their width, wherever that gives the same answer.

The low half of a sum, product or bitwise result depends only on its operands' low halves, so each
gets a narrow twin. Where a value's range fits, the twin is all of it. Dead-code elimination then
removes whichever form is not used.
"""

from lanewise.analysis.flow import Flow, is_merge
from lanewise.analysis.intervals import Interval
from lanewise.analysis.points_to import PointsTo, has_small_offsets
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, Var, receivers
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I32, I64, U32, U64, Type
from lanewise.passes.context import Context

_MODULAR = (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.AND, ops.OR, ops.XOR, ops.NOT, ops.SELECT)
# These need the whole of each operand.
_WHOLE = (ops.MIN, ops.MAX, ops.ABS, ops.SHR, ops.FLOORDIV, ops.MOD, *ops.COMPARISONS)


class Narrower(Rewriter):
    wide, signed, unsigned = (I64, U64), I32, U32

    def __init__(self, module: Module, context: Context, among: set[Value] | None = None) -> None:
        """Narrow whatever gains by it, or only what is `among` some values."""
        super().__init__()
        flow = Flow(module.kernel.body)
        self.ranges, self.points_to = Ranges(module, flow), PointsTo(flow)
        everywhere = context.gpu and not context.gpu.on_cpu
        self.uniformity = None if everywhere else Uniformity.in_vector(module, flow)
        self.among, self.twins = among, dict[Value, Value]()

    def fitting(self, *ranges: Interval, unsigned: bool = False) -> Type | None:
        choices = (self.unsigned, self.signed) if unsigned else (self.signed, self.unsigned)
        return next((t for t in choices if all(t.holds(*r) for r in ranges)), None)

    def gains(self, value: Value) -> bool:
        is_chosen = self.among is None or value in self.among
        return is_chosen and (self.uniformity is None or self.uniformity.varies(value))

    def low(self, value: Value, type_: Type | None = None) -> Value:
        """The low half of an old value."""
        return self.builder.convert(self.twins.get(value) or self[value], type_ or self.signed)

    def type_of(self, result: Var) -> Type:
        may_narrow = is_merge(result) and result.type in self.wide and self.gains(result)
        return (may_narrow and self.fitting(self.ranges.of(result))) or result.type

    def whole(self, value: Value) -> Value:
        """An old value at its own width. A narrowed variable is extended where it is used."""
        return self.builder.convert(self[value], value.type)

    def operands(self, op: Op) -> list[Value]:
        if variables := receivers(op):
            pairs = zip(op.operands, map(self.type_of, variables), strict=True)
            return [self.whole(v) if t is v.type else self.low(v, t) for v, t in pairs]
        return [*map(self.whole, op.operands)]

    def rewrite(self, op: Op) -> Value | None:
        if op.code.pure and op.operands and self.gains(op) and (result := self.narrowed(op)):
            return result
        return super().rewrite(op)

    def narrowed(self, op: Op) -> Value | None:
        code, builder, last = op.code, self.builder, op.operands[-1]
        if code is ops.ADDRESS:
            return self.address(op)
        if last.type not in self.wide:
            return None
        seen = self.ranges.operands(op)
        if code is ops.CONVERT and op.type.bits < last.type.bits and op.type.is_int:
            return builder.convert(self.low(last), op.type)
        if code is ops.CONVERT and op.type.is_float:
            type_ = self.fitting(*seen)
            return builder.convert(self.low(last, type_), op.type) if type_ else None
        if code is ops.CONVERT:
            twin = self.low(last)
        elif code in _MODULAR or (code is ops.SHL and self.signed.holds(*seen[1])):
            lows = (self.low(v) if v.type.is_int else self[v] for v in op.operands)
            twin = builder.emit(code, *lows)
        elif code in _WHOLE:
            unsigned = code is not ops.WITHIN and last.type.kind == "u"
            type_ = self.fitting(*seen, self.ranges.of(op), unsigned=unsigned)
            if type_ is None:
                return None
            twin = builder.emit(code, *(self.low(v, type_) for v in op.operands))
            if code in ops.COMPARISONS:
                return twin
        else:
            return None
        self.twins[op] = twin
        type_ = self.fitting(self.ranges.of(op))
        return builder.convert(builder.convert(twin, type_), op.type) if type_ else None

    def address(self, op: Op) -> Value:
        """Narrow the indices of an array under 2**31 bytes, where a valid one is its low half."""
        operands = self.operands(op)
        if has_small_offsets(op, self.points_to):
            for k in range(1, len(operands), 2):
                index, stride = op.operands[k], op.operands[k + 1]
                is_uniform = self.uniformity and self.uniformity.is_uniform(index)
                if not (is_uniform or isinstance(index, Const)):
                    operands[k], operands[k + 1] = self.low(index), self.whole(stride)
        return self.emit(ops.ADDRESS, *operands)
