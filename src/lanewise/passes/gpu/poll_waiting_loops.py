"""End a thread that waits on an atomic once any check has failed, since its wait may be endless."""

from lanewise.abi.launches import Header, Status
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Module, Op, Value, const, i64, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import GLOBAL, U32


def poll_waiting_loops(module: Module) -> Module:
    every = [*walk(module.kernel.body)]
    if not any(op.code is ops.CHECK for op in every):
        return module
    used = Uses(module.kernel.body)
    reads = {
        op
        for op in every
        if op.code in ops.ATOMIC_ACCESSES
        if op in used and op.operands[0].type is GLOBAL
    }
    waiting = {
        op
        for op in every
        if op.code is ops.LOOP and not reads.isdisjoint(walk(op.regions[0]))
        if not (op.attr or counter_of(op))
    }
    return _Poller(module, waiting).run(module) if waiting else module


class _Poller(Rewriter):
    def __init__(self, module: Module, loops: set[Op]) -> None:
        super().__init__()
        self.status, self.loops = module.kernel.params[Header.STATUS], loops

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.CONTINUE and op.attr in self.loops:
            builder = self.builder
            word = builder.address(self.status, i64(Status.FAILED), 8)
            flag = builder.emit(ops.ATOMIC_LOAD, word, type=U32)
            failed = builder.emit(ops.NE, flag, const(U32, 0))
            builder.branch(failed, lambda: builder.jump(ops.UNREACHABLE))
        return super().rewrite(op)
