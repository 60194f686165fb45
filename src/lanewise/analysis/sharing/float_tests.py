"""Lets a launch's float arguments decide the tests that compare them, such as `if rate > 0`.

This only rules evidence out. It proves no ownership, since a GPU may round a Python float first.
"""

from collections.abc import Iterator

from lanewise.abi.sharing import inspector
from lanewise.abi.sharing.hazards import float_word
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.access.forms import Condition, Form
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Value, Var


def outcomes(access: Access) -> Iterator[Condition]:
    """That each such test on the way to an access has the outcome that the launch gives it."""
    words = access.source.indices.words
    for variable in forms.closure(c.form for c in forms.constraints(access.predicate)):
        test = variable.value
        if isinstance(test, Op) and test.code in ops.COMPARISONS:
            a, b = (_bits(operand, words) for operand in test.operands)
            if a and b:
                yield forms.equal(forms.of(variable), _compare(test.code, a, b))


def _bits(value: Value, words: dict[Var, int]) -> Form | None:
    if not value.type.is_float:
        return None
    if isinstance(value, Const):
        return forms.number(float_word(value.value))
    return forms.word(words[value]) if value in words else None


def _compare(code: ops.Opcode, a: Form, b: Form) -> Form:
    if code in (ops.LT, ops.LE):
        return forms.computed(inspector.FLOAT_LT if code is ops.LT else inspector.FLOAT_LE, a, b)
    is_equal = _compare(ops.LE, a, b) * _compare(ops.LE, b, a)
    return is_equal if code is ops.EQ else forms.number(1) - is_equal
