"""For a device without doubles, compute in f32 what was an f64.

The frontend has refused every f64 that the user named, so none is in an array. Where a double's
bits can be seen, as in a message, they are worked out with integers.
"""

from lanewise.ir import ops
from lanewise.ir.nodes import Const, Function, Module, Op, Table, Value, Var, const
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import F32, F64, U64, Type
from lanewise.passes.context import Context


def demote_doubles(module: Module, context: Context) -> Module:
    if context.target.doubles:
        return module
    return module.with_retyped_kernel(_demote(module.kernel))


def _single(type_: Type) -> Type:
    return F32 if type_ is F64 else type_


def _demote(function: Function) -> Function:
    rewriter, params = _Demoter(), [Var(_single(old.type), old.name) for old in function.params]
    for old, new in zip(function.params, params, strict=True):
        new.bounds = old.bounds
    rewriter.bind(function.params, params)
    rewriter.copy_region(function.body)
    return Function(function.name, params, rewriter.builder.region)


class _Demoter(Rewriter):
    def type_of(self, result: Var) -> Type:
        return _single(result.type)

    def operands(self, op: Op) -> list[Value]:
        return [
            const(F32, v.value) if v.type is F64 and isinstance(v, Const) else v
            for v in super().operands(op)
        ]

    def bits(self, single: Value) -> Value:
        return self.builder.emit(ops.MATH, single, type=U64, attr="f32_to_f64_bits")

    def rewrite(self, op: Op) -> Value | None:
        builder, operands = self.builder, self.operands(op)
        match op.code:
            case ops.TABLE if op.attr.element is F64:  # the items keep their places
                spaced = tuple(x for value in op.attr.values for x in (F32.round(value), 0.0))
                return builder.emit(ops.TABLE, attr=Table(F32, spaced))
            case ops.CHECK | ops.PRINT:
                pairs = zip(op.operands, operands, strict=True)
                operands = [self.bits(new) if old.type is F64 else new for old, new in pairs]
            case ops.BITCAST if op.operands[0].type is F64:
                return builder.convert(self.bits(operands[0]), op.type)
            case ops.BITCAST if op.type is F64:
                word = builder.convert(operands[0], U64)
                return builder.emit(ops.MATH, word, type=F32, attr="f64_bits_to_f32")
            case ops.MATH if op.attr == "exact_quotient":
                return builder.emit(ops.DIV, *(builder.convert(v, F32) for v in operands))
        if op.results and not op.regions and op.code is not ops.RANGE:
            types = [*map(self.type_of, op.results)]
            callee = op.attr and _demote(op.attr)
            self.bind(op.results, builder.with_results(op.code, operands, types, callee))
            return None
        if op.type is F64:
            return builder.emit(op.code, *operands, type=F32, attr=op.attr)
        return self.copy(op, operands)
