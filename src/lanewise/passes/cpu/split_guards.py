"""Test the uniform half of `while count < limit and x < 4` once, as a branch of its own."""

from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, made_by, walk
from lanewise.ir.rewriter import Rewriter


def split_guards(module: Module) -> Module:
    every = walk(module.kernel.body if module.schedule.lanes > 1 else [])
    guards = {op: both for op in every if (both := _joint_condition(op))}
    if not guards:
        return module
    uniformity = Uniformity(module.kernel.body, vector_seed(module.rank, module.schedule.lanes))
    halves = {op: sorted(both.operands, key=uniformity.varies) for op, both in guards.items()}
    mixed = {
        op: (a, b)
        for op, (a, b) in halves.items()
        if uniformity.is_uniform(a) and uniformity.varies(b)
    }
    return _Splitter(mixed).run(module) if mixed else module


def _joint_condition(op: Op) -> Op | None:
    """The `and` of an `if` that does nothing where it holds, and otherwise only leaves a loop."""
    if op.code is not ops.IF or op.results:
        return None
    stays, leaves = (arm[0] for arm in op.regions)
    is_guard = stays.attr is op and leaves.code is ops.EXIT and leaves.attr.code is ops.LOOP
    return made_by(op.operands[0], ops.AND) if is_guard else None


class _Splitter(Rewriter):
    def __init__(self, guards: dict[Op, tuple[Value, Value]]) -> None:
        super().__init__()
        self.guards = guards

    def rewrite(self, op: Op) -> Value | None:
        if op not in self.guards:
            return super().rewrite(op)
        for half in self.guards[op]:
            if not self.builder.closed:
                self.copy(op, [self[half]])
        return None
