"""End a thread that waits on an atomic once any check has failed, since its wait may be endless."""

from lanewise.abi.launches import Header, Status
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Module, Op, const, i64, walk
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.ir.types import GLOBAL, U32


def poll_waiting_loops(module: Module) -> Module:
    if not module.find(ops.CHECK):
        return module
    used, atomics = Uses(module.kernel.body), module.find(*ops.ATOMIC_ACCESSES)
    reads = {op for op in atomics if op in used and op.operands[0].type is GLOBAL}
    general = (op for op in module.find(ops.LOOP) if not (op.attr or counter_of(op)))
    waiting = {op for op in general if not reads.isdisjoint(walk([op]))}

    def poll(copier: Rewriter, jump: Op) -> None:
        builder, emit = copier.builder, copier.emit
        word = builder.address(module.kernel.params[Header.STATUS], i64(Status.FAILED), 8)
        with builder.when(emit(ops.NE, emit(ops.ATOMIC_LOAD, word, type=U32), const(U32, 0))):
            builder.jump(ops.UNREACHABLE)
        copier.copy(jump, copier.operands(jump))

    return replace_ops(module, (op for op in module.find(ops.CONTINUE) if op.attr in waiting), poll)
