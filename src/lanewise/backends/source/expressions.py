"""Writes pure operations as C expressions, none of which is undefined for any operands.

An expression that is not a name, a call, a cast or a literal is in brackets. A signed operator is
used only where the ranges prove that it cannot overflow.
"""

from collections.abc import Sequence

from lanewise.analysis.intervals import Interval
from lanewise.analysis.ranges import Ranges
from lanewise.backends.source import helpers
from lanewise.backends.source.helpers import wrapping
from lanewise.backends.source.spelling import literal
from lanewise.backends.source.unit import SourceUnit
from lanewise.ir import ops
from lanewise.ir.idioms import unsigned
from lanewise.ir.nodes import Op
from lanewise.ir.types import BOOL, F16, U32, Type

_ARITHMETIC = {ops.ADD: "+", ops.SUB: "-", ops.MUL: "*", ops.DIV: "/"}
_COMPARISONS = {ops.EQ: "==", ops.NE: "!=", ops.LT: "<", ops.LE: "<="}
_BITWISE = {ops.AND: "&", ops.OR: "|", ops.XOR: "^"}
_LOGICAL = {ops.AND: "&&", ops.OR: "||", ops.XOR: "!="}
_BIT_COUNTS = (ops.POPCOUNT, ops.CLZ, ops.CTZ, ops.BIT_REVERSE)


def bare(text: str) -> str:
    """An expression without the brackets around all of it."""
    depth = 0
    for position, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth == 0:
            return text[1:-1] if 0 < position == len(text) - 1 else text
    return text


def cast(type_: object, text: str) -> str:
    return f"({type_}){text}"


def call(name: str, operands: Sequence[str]) -> str:
    return f"{name}({', '.join(map(bare, operands))})"


class Expressions:
    def __init__(self, unit: SourceUnit, ranges: Ranges) -> None:
        self.unit, self.ranges = unit, ranges

    def intrinsic(
        self, key: Sequence[object], operands: Sequence[str], mode: str | None = None
    ) -> str:
        template = self.unit.intrinsic(*key, mode=mode)
        assert template is not None, f"the dialect lacks {key}"
        return template.format(*operands)

    def write(self, op: Op, operands: Sequence[str]) -> str:
        code = op.code
        if code is ops.TABLE:
            return self.unit.table(op.attr)
        if code is ops.HARDWARE:
            return cast("i64", self.intrinsic((code, op.attr), ()))
        if code is ops.SELECT:
            return f"({operands[0]} ? {operands[1]} : {operands[2]})"
        type_ = op.operands[0].type
        if code is ops.MATH:
            return self.intrinsic((code, op.attr, type_), operands, self.unit.math)
        if code is ops.CONVERT:
            return self.convert(operands[0], type_, op.type)
        if code is ops.BITCAST:
            return self.bitcast(operands[0], type_, op.type)
        if code in _COMPARISONS:
            return f"({operands[0]} {_COMPARISONS[code]} {operands[1]})"
        if type_ is BOOL and code is ops.NOT:
            return f"(!{operands[0]})"
        if type_ is BOOL:
            return f"({operands[0]} {_LOGICAL[code]} {operands[1]})"
        return self.floating(op, operands) if type_.is_float else self.integer(op, operands)

    def floating(self, op: Op, operands: Sequence[str]) -> str:
        if template := self.unit.intrinsic(op.code, op.type, mode=op.attr):
            return template.format(*operands)
        if op.code is ops.NEG:
            return f"(-{operands[0]})"
        if op.code is ops.RSQRT:
            root = self.intrinsic((ops.SQRT, op.type), operands, op.attr)
            return f"({literal(self.unit.dialect, op.type, 1.0)} / {root})"
        return f"({operands[0]} {_ARITHMETIC[op.code]} {operands[1]})"

    def integer(self, op: Op, operands: Sequence[str]) -> str:
        code, type_, (a, b) = op.code, op.operands[0].type, (operands[0], operands[-1])
        wide = wrapping(type_)

        def narrowed(text: str) -> str:
            return cast(type_, text) if type_.bits < 32 else text

        if code is ops.WITHIN:
            return f"({cast(unsigned(type_), a)} < {cast(unsigned(type_), b)})"
        if code in _BITWISE:
            return narrowed(f"({a} {_BITWISE[code]} {b})")
        if code is ops.NOT:
            return narrowed(f"(~{a})")
        if code in _ARITHMETIC or code is ops.NEG:
            sign, a = _ARITHMETIC.get(code, "-"), "0" if code is ops.NEG else a
            if type_.name == wide or op in self.ranges.exact:
                return narrowed(f"({a} {sign} {b})")
            return cast(type_, f"({cast(wide, a)} {sign} {cast(wide, b)})")
        if code in _BIT_COUNTS:
            return cast(type_, self.count_bits(code, type_, cast(unsigned(type_), a)))
        if code is ops.MULHI:
            if type_.bits < 32:
                return cast(type_, f"(({type_.kind}32){a} * ({type_.kind}32){b} >> {type_.bits})")
            return self.intrinsic((code, type_), operands)
        if plain := _native_operator(code, type_, a, b, self.ranges.operands(op)):
            return narrowed(plain)
        return call(self.unit.define(*helpers.integer_helper(code.name, type_)), operands)

    def count_bits(self, code: ops.Opcode, type_: Type, a: str) -> str:
        if type_.bits >= 32:
            return self.intrinsic((code, unsigned(type_)), [a])
        spare = 32 - type_.bits
        padded = f"((u32){a} | {1 << type_.bits}U)" if code is ops.CTZ else cast("u32", a)
        found = self.intrinsic((code, U32), [padded])
        after = {ops.CLZ: f" - {spare}", ops.BIT_REVERSE: f" >> {spare}"}
        return f"({found}{after.get(code, '')})"

    def convert(self, a: str, source: Type, target: Type) -> str:
        if template := self.unit.intrinsic(ops.CONVERT, source, target):
            return template.format(a)
        assert F16 not in (source, target)
        if source.is_float and target.is_int:
            helper = helpers.saturating_helper(self.unit.dialect, source, target)
            return call(self.unit.define(*helper), [a])
        return cast(self.unit.type(target), a)

    def bitcast(self, a: str, source: Type, target: Type) -> str:
        if source.bits < 32:
            return cast(self.unit.type(target), a)
        bits = unsigned(source)
        if source.is_float:
            found = self.intrinsic((ops.BITCAST, source, bits), [a])
            return found if target is bits else cast(target, found)
        return self.intrinsic((ops.BITCAST, bits, target), [a if source is bits else cast(bits, a)])


def _native_operator(
    code: ops.Opcode, type_: Type, a: str, b: str, seen: list[Interval]
) -> str | None:
    """C's own operator, where the ranges of the operands make it right."""
    low, high = seen[-1]
    if code in (ops.SHL, ops.SHR) and low >= 0 and high < type_.bits:
        if code is ops.SHR:
            return f"({a} >> {b})"
        wide = wrapping(type_)
        return f"({a} << {b})" if type_.name == wide else cast(type_, f"({cast(wide, a)} << {b})")
    if code in (ops.FLOORDIV, ops.MOD) and seen[0][0] >= 0 and low > 0:
        return f"({a} {'/' if code is ops.FLOORDIV else '%'} {b})"
    return None
