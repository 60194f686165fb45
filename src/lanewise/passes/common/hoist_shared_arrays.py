"""Move each shared array to the start of the kernel, once for its place in the source."""

from lanewise.analysis.access.addresses import is_launch_constant
from lanewise.analysis.uses import closure
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Location, Module, Op, Value
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.support.diagnostics import report


def hoist_shared_arrays(module: Module) -> Module:
    if not (arrays := module.find(ops.SHARED)):
        return module
    early, made = Rewriter(), dict[tuple[Location | Op, Value], Value]()
    hoisted: dict[Op, Value] = {}
    for op in arrays:
        parts = closure(op.operands, lambda v: v.operands if isinstance(v, Op) else ())
        if not all(isinstance(part, Const) or is_launch_constant(part) for part in parts):
            complaint = "a shared array's shape must be a constant, or come from scalar arguments"
            advice = "Make it as large as any group needs."
            raise CompileError(report(complaint, op.location, advice))
        early.builder.location = op.location
        key = (op.location or op, early.recompute(op.operands[0]))
        hoisted[op] = made[key] = made.get(key) or early.emit(ops.SHARED, key[1])
    return replace_ops(module, arrays, lambda _, op: hoisted[op], early.builder)
