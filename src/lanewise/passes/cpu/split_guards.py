"""Test the uniform half of `while count < limit and x < 4` once, as a branch of its own."""

from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, made_by
from lanewise.ir.rewriter import Rewriter, replace_ops


def split_guards(module: Module) -> Module:
    branches = module.find(ops.IF) if module.schedule.lanes > 1 else []
    if not (guards := {op: both for op in branches if (both := _joint_condition(op))}):
        return module
    uniformity = Uniformity.in_vector(module)
    halves = {op: sorted(both.operands, key=uniformity.varies) for op, both in guards.items()}
    is_uniform, varies = uniformity.is_uniform, uniformity.varies
    mixed = (op for op, (a, b) in halves.items() if is_uniform(a) and varies(b))

    def split(copier: Rewriter, op: Op) -> None:
        for half in halves[op]:
            if not copier.builder.closed:
                copier.copy(op, [copier[half]])

    return replace_ops(module, mixed, split)


def _joint_condition(op: Op) -> Op | None:
    """The `and` of an `if` that does nothing where it holds, and otherwise only leaves a loop."""
    if op.results:
        return None
    stays, leaves = (arm[0] for arm in op.regions)
    is_guard = stays.attr is op and leaves.code is ops.EXIT and leaves.attr.code is ops.LOOP
    return made_by(op.operands[0], ops.AND) if is_guard else None
