"""Tell whether a collective's operator is one of the built-in ones, however it is spelt."""

import math

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Function, Module, Op, made_by
from lanewise.ir.types import Type
from lanewise.passes.dead_code import eliminate_dead_code
from lanewise.passes.inline import inline
from lanewise.passes.simplify import simplify


def combiner(module: Module, operator: Function) -> str | None:
    """One of `ops.COMBINERS`, if the function is that operation on its first two parameters."""
    builder = Builder()
    results = inline(builder, module, operator, operator.params)
    if (
        builder.closed
        or len(results) != 1
        or (results[0].type.is_float and results[0].type.bits == 16)
    ):
        return None
    builder.jump(ops.RETURN, None, *results)
    alone = Module(
        Function(operator.name, [*operator.params, *module.kernel.params], builder.region)
    )
    *work, last = eliminate_dead_code(simplify(alone)).kernel.body
    result, pair = last.operands[0], {*operator.params[:2]}
    if not isinstance(result, Op) or not all(op.code.pure for op in work):
        return None
    if result.code.name in ops.COMBINERS and {*result.operands} == pair:
        return result.code.name
    if result.code is ops.SELECT and {*result.operands[1:]} == pair:
        test = made_by(result.operands[0], ops.LT) or made_by(result.operands[0], ops.LE)
        if test and {*test.operands} == pair:
            return "min" if test.operands[0] is result.operands[1] else "max"
    return None


def identity(name: str, type_: Type) -> float:
    """The value that a combiner leaves any other unchanged by."""
    if type_.is_float:
        return {"add": -0.0, "mul": 1.0, "min": math.inf, "max": -math.inf}[name]
    return {"mul": 1, "min": type_.high, "max": type_.low, "and": -1}.get(name, 0)
