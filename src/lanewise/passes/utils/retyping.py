"""Copies functions with one float type in place of another."""

from lanewise.ir.nodes import Const, Function, Op, Value, Var, const
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import Type


class Retyper(Rewriter):
    old: Type
    new: Type

    def type_of(self, result: Value) -> Type:
        return self.new if result.type is self.old else result.type

    def params_for(self, function: Function) -> list[Var]:
        return [Var(self.type_of(param), param.name) for param in function.params]

    def callee_of(self, op: Op) -> Function:
        return self.copy_function(op.attr, self.params_for(op.attr))

    def operands(self, op: Op) -> list[Value]:
        return [
            const(self.new, v.value) if v.type is self.old and isinstance(v, Const) else v
            for v in super().operands(op)
        ]

    def rewrite(self, op: Op) -> Value | None:
        if op.type is self.old:
            return self.emit(op.code, *self.operands(op), type=self.new, attr=op.attr)
        return self.copy(op, self.operands(op))
