"""Bring every thread of a group to each barrier, and let a group give up as one."""

from collections.abc import Sequence

from lanewise.analysis.groups import WARP_OPERATIONS
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, Module, Op, Region, Value, Var, find, walk
from lanewise.ir.types import BOOL
from lanewise.passes.context import Context
from lanewise.passes.utils.convergence import Converger, with_votes
from lanewise.passes.utils.runs import BARRIERS, Scope, group_scope, holders

# PoCL copies all the code after each such fork, so its time doubles with every one.
_MAX_FORKS = 4
_COLLECTIVES = BARRIERS | WARP_OPERATIONS


def converge_groups(module: Module, context: Context) -> Module:
    if not module.find(*_COLLECTIVES):
        return module
    module, scope = with_votes(module, group_scope, context)
    is_loops = context.target.loops_over_threads
    may_end = module.find(ops.UNREACHABLE, ops.QUIT_GROUP)
    if is_loops and (may_end or _count_forks(module) > _MAX_FORKS):
        module = _flatten(module, context)
    else:
        module = Converger(module, scope, context).run(module)
    if is_loops:  # PoCL takes a branch towards the kernel's end for one that all threads agree on
        module.kernel.body.insert(-1, Op(ops.BARRIER))
    return module


def _count_forks(module: Module) -> int:
    """The places where the group goes one of two ways, with a barrier ahead on either."""
    every, convergent = [*walk(module.kernel.body)], holders(module.kernel.body, _COLLECTIVES)
    ahead = every[: max(k for k, op in enumerate(every) if op in convergent)]
    return sum(
        (op.code is ops.IF and op in convergent)
        or (op.code.attribute == "target" and op.attr in convergent)
        for op in ahead
    )


def _flatten(module: Module, context: Context) -> Module:
    """Run the whole kernel under a flag, so that every barrier is reached whatever happens."""
    builder = Builder()
    whole = builder.construct(ops.BLOCK)
    whole.regions[0][:] = module.kernel.body
    if whole.regions[0][-1].code is ops.RETURN:
        whole.regions[0][-1] = Op(ops.EXIT, attr=whole)
    builder.jump(ops.RETURN)
    module = module.with_body(builder.region)
    return _Flattener(module, group_scope(module, context), context).run(module)


class _Flattener(Converger):
    """Makes a thread that gives up clear its flag instead of ending, and its group too."""

    def __init__(self, module: Module, scope: Scope, context: Context) -> None:
        super().__init__(module, scope, context)
        self.divergent = {module.kernel.body[0]}
        self.stopped = self.emit(ops.LOCAL, attr=8)
        self.emit(ops.STORE, self.stopped, FALSE)

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.UNREACHABLE and self.enclosure:
            self.leave()
            return None
        return super().rewrite(op)

    def may_leave(self, run: Region) -> bool:
        return super().may_leave(run) or bool(find(run, ops.UNREACHABLE))

    def going_on(self, here: Value) -> Value:
        emit = self.emit
        return emit(ops.AND, here, emit(ops.NOT, emit(ops.LOAD, self.stopped, type=BOOL)))

    def quit(self, op: Op, here: Value) -> Value:
        emit = self.emit
        before = emit(ops.LOAD, self.stopped, type=BOOL)
        emit(ops.STORE, self.stopped, emit(ops.OR, before, self.failed(op, here)))
        return self.going_on(here)

    def arrive(self, target: Op, code: ops.Opcode, variables: Sequence[Var]) -> Value:
        return self.going_on(super().arrive(target, code, variables))

    def region(self, region: Region, here: Value) -> None:
        super().region(region, self.going_on(here))
