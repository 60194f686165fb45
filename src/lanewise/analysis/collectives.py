"""Tell whether a collective's operator is one of the built-in ones, however it is spelt."""

from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.nodes import Function, Op, Value, made_by
from lanewise.ir.types import F32, Type


class Combiner(NamedTuple):
    name: str  # one of `ops.COMBINERS`
    # Whether it breaks ties and treats NaN as the built-in operation does.
    exact: bool = True


def combiner(operator: Function) -> Combiner | None:
    """The built-in operation that a simplified function is on its first two parameters, if any."""
    *work, last = operator.body
    if len(last.operands) != 1:
        return None
    result, (a, b) = _unconverted(last.operands[0]), operator.params[:2]
    if not isinstance(result, Op) or not all(op.code.pure for op in work):
        return None
    if result.code.name in ops.COMBINERS and {*map(_unconverted, result.operands)} == {a, b}:
        return Combiner(result.code.name)
    if result.code is ops.SELECT and {*result.operands[1:]} == {a, b}:
        test = made_by(result.operands[0], ops.LT) or made_by(result.operands[0], ops.LE)
        if test and {*map(_unconverted, test.operands)} == {a, b}:
            name = "min" if _unconverted(test.operands[0]) is result.operands[1] else "max"
            keeps_first = test.code is ops.LT and result.operands[2] is a
            return Combiner(name, keeps_first or not a.type.is_float)
    return None


def is_half(type_: Type) -> bool:
    return type_.is_float and type_.bits == 16


def _unconverted(value: Value) -> Value:
    """See through the conversions around arithmetic on 16-bit floats, which is done in f32."""
    if conversion := made_by(value, ops.CONVERT):
        source = conversion.operands[0]
        if F32 in (source.type, value.type) and (is_half(source.type) or is_half(value.type)):
            return source
    return value
