"""Tell whether a collective's operator is provably not associative."""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Const, Function, Module, Op, Origin, Value
from lanewise.ir.types import BOOL
from lanewise.language import associativity
from lanewise.passes.manager import run_passes
from lanewise.passes.pipelines import OPERATOR
from lanewise.passes.utils.inlining import inline

_OPERATIONS: dict[ops.Opcode, Callable[..., Any]] = {
    ops.ADD: operator.add,
    ops.SUB: operator.sub,
    ops.MUL: operator.mul,
    ops.NEG: operator.neg,
    ops.DIV: operator.truediv,
    ops.FLOORDIV: operator.floordiv,
    ops.MOD: operator.mod,
    ops.LT: operator.lt,
    ops.LE: operator.le,
    ops.SHL: lambda a, b: a * 2**b if isinstance(b, int) else a << b,
    ops.SHR: lambda a, b: a // 2**b if isinstance(b, int) else a >> b,
}
# Functions of the math library, each with an operator that fails in the same way.
_FUNCTIONS = dict.fromkeys(("pow", "float_mod", "float_floordiv", "fmod", "atan2"), operator.mod)
_DEPTH = 8


def simplified(module: Module, function: Function) -> Function:
    """Inline an operator's calls and make its branches selects, for patterns to match on."""
    builder = Builder()
    results = inline(builder, module, function, function.params)
    if not builder.closed:
        builder.jump(ops.RETURN, None, *results)
    flat = Function(function.name, [*function.params, *module.kernel.params], builder.region)
    # Only the form of the result is asked for.
    alone = replace(module.of_function(flat), origin=Origin(flat.name, checks=False))
    return run_passes(alone, OPERATOR).kernel


def is_not_associative(function: Function) -> bool:
    """Test a `simplified` operator. A struct's fails if that of any one field does."""
    results = function.body[-1].operands
    fields = zip(results, function.params, function.params[len(results) :], strict=False)
    return any(
        associativity.is_not_associative(functools.partial(_apply, result, (a, b)))
        for result, a, b in fields
    )


def _apply(result: Value, params: tuple[Value, Value], *operands: Any) -> Any:
    given = dict(zip(params, operands, strict=True))

    def evaluate(value: Value, depth: int) -> Any:
        if value in given:
            return given[value]
        if isinstance(value, Const):
            return value.value
        if not (isinstance(value, Op) and depth):
            raise associativity.Unknown
        inputs = [evaluate(operand, depth - 1) for operand in value.operands]
        if value.code is ops.CONVERT and (value.type.is_float or value.operands[0].type is BOOL):
            return inputs[0]
        is_math = value.code is ops.MATH
        apply = _FUNCTIONS.get(value.attr) if is_math else _OPERATIONS.get(value.code)
        if apply is None:
            raise associativity.Unknown
        return apply(*inputs)

    return evaluate(result, _DEPTH)
