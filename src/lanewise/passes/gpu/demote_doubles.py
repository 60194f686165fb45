"""For a device without doubles, compute in f32 what was an f64.

The frontend has refused every f64 that the user named, so none is in an array. Where a double's
bits can be seen, as in a message, they are worked out with integers.
"""

from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Table, Value
from lanewise.ir.types import F32, F64, U64
from lanewise.passes.context import Context
from lanewise.passes.utils.retyping import Retyper


def demote_doubles(module: Module, context: Context) -> Module:
    if context.target.doubles:
        return module
    demoter, kernel = _Demoter(), module.kernel
    params = demoter.params_for(kernel)
    for old, new in zip(kernel.params, params, strict=True):
        new.bounds = old.bounds
    return module.with_retyped_kernel(demoter.copy_function(kernel, params))


class _Demoter(Retyper):
    old, new = F64, F32

    def bits(self, single: Value) -> Value:
        return self.emit(ops.MATH, single, type=U64, attr="f32_to_f64_bits")

    def rewrite(self, op: Op) -> Value | None:
        builder, operands = self.builder, self.operands(op)
        match op.code:
            case ops.TABLE if op.attr.element is F64:  # the items keep their places
                spaced = tuple(x for value in op.attr.values for x in (F32.round(value), 0.0))
                return builder.emit(ops.TABLE, attr=Table(F32, spaced))
            case ops.CHECK | ops.PRINT:
                pairs = zip(op.operands, operands, strict=True)
                return self.copy(op, [self.bits(v) if old.type is F64 else v for old, v in pairs])
            case ops.BITCAST if op.operands[0].type is F64:
                return builder.convert(self.bits(operands[0]), op.type)
            case ops.BITCAST if op.type is F64:
                word = builder.convert(operands[0], U64)
                return builder.emit(ops.MATH, word, type=F32, attr="f64_bits_to_f32")
            case ops.MATH if op.attr == "exact_quotient":
                return builder.emit(ops.DIV, *(builder.convert(v, F32) for v in operands))
        return super().rewrite(op)
