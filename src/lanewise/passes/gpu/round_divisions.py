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
    rewritten: dict[Function, Function] = {}
    for function in module.functions():
        rounder = _Rounder(context, rewritten)
        rounder.copy_region(function.body)
        rewritten[function] = Function(function.name, function.params, rounder.builder.region)
    return module.with_kernel(rewritten[module.kernel])


class _Rounder(Rewriter):
    def __init__(self, context: Context, rewritten: dict[Function, Function]) -> None:
        super().__init__()
        self.context, self.rewritten = context, rewritten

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
            case ops.CALL:
                types, callee = [result.type for result in op.results], self.rewritten[op.attr]
                self.bind(op.results, self.builder.with_results(ops.CALL, operands, types, callee))
                return None
        return self.copy(op, operands)
