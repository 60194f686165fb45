"""Supply the library's code for `math` operations and for conversions of 16-bit floats.

The CPU's vectoriser needs it in line. For a GPU it stays a function, which keeps the source short.
"""

from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, const, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import BF16, F16, F32, F64, U16, U32, Type
from lanewise.passes.context import Context
from lanewise.passes.utils.inlining import inline

_HALVES = (F16, BF16)


def _needs_library(op: Op) -> bool:
    if op.code is ops.CONVERT:
        return op.type in _HALVES or op.operands[0].type in _HALVES
    return op.code is ops.MATH


def link_library(module: Module, context: Context) -> Module:
    if not any(map(_needs_library, walk(module.kernel.body))):
        return module
    return _Linker(module, context).run(module)


class _Linker(Rewriter):
    def __init__(self, module: Module, context: Context) -> None:
        super().__init__()
        self.module, self.context = module, context

    def call(self, name: str, *operands: Value) -> Value:
        function = self.context.resolve(name, tuple(v.type for v in operands), self.module.math)
        if self.context.gpu:
            result = function.body[-1].operands[0].type
            return self.builder.with_results(ops.CALL, operands, [result], function)[0]
        return inline(self.builder, self.module, function, operands)[0]

    def rewrite(self, op: Op) -> Value | None:
        if not _needs_library(op):
            return super().rewrite(op)
        operands = self.operands(op)
        if op.code is ops.MATH:
            own = self.context.abilities.functions.get(self.module.math, ())
            is_own = (op.attr, op.type) in own
            return self.copy(op, operands) if is_own else self.call(op.attr, *operands)
        value = self.widen(operands[0]) if operands[0].type in _HALVES else operands[0]
        return (self.narrow if op.type in _HALVES else self.builder.convert)(value, op.type)

    def widen(self, half: Value) -> Value:
        emit = self.emit
        if half.type is F16 and self.context.machine.converts_f16:
            return emit(ops.CONVERT, half, type=F32)
        bits = emit(ops.BITCAST, half, type=U16)
        if half.type is F16:
            return self.call("f16_to_f32", bits)
        upper = emit(ops.SHL, self.builder.convert(bits, U32), const(U32, 16))
        return emit(ops.BITCAST, upper, type=F32)

    def narrow(self, value: Value, half: Type) -> Value:
        # NumPy rounds a double to f16 once; ml_dtypes goes through f32.
        exact = value.type is F64 and half is F16
        single = self.call("f64_to_odd_f32", value) if exact else self.builder.convert(value, F32)
        if half is F16 and self.context.machine.converts_f16:
            return self.builder.append(ops.CONVERT, [single], F16)
        return self.emit(ops.BITCAST, self.call(f"f32_to_{half}", single), type=half)
