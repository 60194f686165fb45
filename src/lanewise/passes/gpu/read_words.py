"""Make each parameter a word of the launch: a pointer, an i64 or an f64.

The host rounds a double that is only used as an f32, so that the kernel has no double.
"""

from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.idioms import from_bits
from lanewise.ir.nodes import Function, Module, Var
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import F32, F64, GLOBAL, I64


def read_words(module: Module) -> Module:
    kernel, reader = module.kernel, Rewriter()
    uses = Uses(kernel.body)
    params, singles = [], []
    for word, old in enumerate(kernel.params):
        is_rounded = all(op.code is ops.CONVERT and op.type is F32 for op in uses.users(old))
        if (old.type is F64 and not is_rounded) or old.type in (GLOBAL, I64):
            params.append(old)
            continue
        params.append(new := Var(I64, old.name))
        if old.type.is_float:
            singles.append(word)
            reader.values[old] = from_bits(reader.builder, new, F32)
        else:
            bounds = old.bounds or (old.type.low, old.type.high)
            new.bounds = bounds if I64.holds(*bounds) else None
            reader.values[old] = reader.builder.convert(new, old.type)
    module = module.with_launch(singles=tuple(singles))
    reader.copy_region(kernel.body)
    return module.with_retyped_kernel(Function(kernel.name, params, reader.builder.region))
