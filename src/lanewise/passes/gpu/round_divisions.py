"""Under `math="exact"`, correct the f32 divisions and square roots that a device approximates.

The library does that with integers. Doubles would serve too, but many such devices lack them, and
LLVM narrows a double division of two singles back to a single one.
"""

from lanewise.ir import ops
from lanewise.ir.nodes import Function, Module, Op, Value, const
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import F32
from lanewise.passes.context import Context


def round_divisions(module: Module, context: Context) -> Module:
    if module.math != "exact" or context.target.exact_division:
        return module
    rounder = _Rounder(context)
    for function in module.functions():
        rounder.copies[function] = rounder.copy_function(function, function.params)
    return module.with_kernel(rounder.copies[module.kernel])


class _Rounder(Rewriter):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context, self.copies = context, dict[Function, Function]()

    def callee_of(self, op: Op) -> Function:
        return self.copies[op.attr]

    def call(self, name: str, *operands: Value) -> Value:
        function = self.context.resolve(name, (F32,) * len(operands), "exact")
        return self.builder.with_results(ops.CALL, operands, [F32], function)[0]

    def rewrite(self, op: Op) -> Value | None:
        operands = self.operands(op)
        match op.code:
            case ops.DIV if op.type is F32:
                return self.call("rounded_quotient", *operands)
            case ops.SQRT if op.type is F32:
                return self.call("rounded_root", *operands)
            case ops.RSQRT if op.type is F32:
                root = self.call("rounded_root", *operands)
                return self.call("rounded_quotient", const(F32, 1), root)
        return self.copy(op, operands)
