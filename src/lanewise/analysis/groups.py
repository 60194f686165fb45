"""Facts about kernels that use groups: that barriers are reached, and how threads fill vectors."""

import math

from lanewise.analysis.uniformity import Seed, Uniformity, group_seed, vector_seed
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, walk
from lanewise.ir.schedule import Tiling
from lanewise.support.diagnostics import excerpt, report

WARP_SIZE = 32  # on the CPU
# What collectives are lowered to, besides barriers.
WARP_OPERATIONS = frozenset(
    {ops.WARP_BARRIER, ops.BALLOT, ops.SHUFFLE, ops.WARP_FIRST, ops.WARP_REDUCE, ops.WARP_SCAN}
)

_NAMES = {
    ops.BARRIER: "barrier",
    ops.REDUCE_GROUP_WITH: "reduce",
    ops.SCAN_GROUP_WITH: "scan",
    ops.GROUP_SHUFFLE: "scan",
    ops.BROADCAST: "broadcast",
}
_CAPTURES = (
    "what its operator captures",
    "Put each thread's own values in the operand, as a tuple.",
)
# The operands after the values, which have no meaning unless the whole group agrees on them.
_COMMON_OPERANDS = {
    ops.BROADCAST: ("its source", "To read from different threads, go through a shared array."),
    ops.REDUCE_GROUP_WITH: _CAPTURES,
    ops.SCAN_GROUP_WITH: _CAPTURES,
}


def check_convergence(module: Module) -> None:
    """Raise unless every group-wide operation is reached by all of a group's threads or by none."""
    if not module.group:
        return
    uniformity = Uniformity(module.kernel.body, group_seed)
    for op, cause in uniformity.incomplete.items():
        inside = op in walk([cause])
        line = f" at line {cause.location.line}" if cause.location else ""
        advice = [
            f"Some threads {'skip it' if inside else 'leave'}{line}, "
            "where the condition depends on the thread:",
            excerpt(cause.location) if cause.location else "",
            "  Move it out of the condition, and guard only the loads and stores."
            if inside
            else "  Guard the loads and stores instead of leaving early; give a loop the same\n"
            "  number of rounds in every thread, as `while lw.group.any(more):` does.",
        ]
        complaint = f"lw.group.{_name(op)}() is not reached by every thread of the group"
        raise CompileError(report(complaint, op.location, "\n".join(filter(None, advice))))
    for op in module.find(*_COMMON_OPERANDS):
        if not all(map(uniformity.is_uniform, op.operands[len(op.results) :])):
            what, remedy = _COMMON_OPERANDS[op.code]
            complaint = f"lw.group.{_name(op)}() needs {what} to be the same in every thread"
            raise CompileError(report(complaint, op.location, remedy))


def _name(op: Op) -> str:
    """What the user called it. A vote is a reduction whose operator bears its name."""
    is_vote = op.code is ops.REDUCE_GROUP_WITH and op.attr.name in ("any", "all")
    return str(op.attr.name) if is_vote else _NAMES[op.code]


def uses_warps(module: Module) -> bool:
    """Whether the kernel can tell how its threads are split into warps."""
    visible = (op.code for op in walk(module.kernel.body) if op.code not in ops.GROUP_WIDE)
    return any(code.effect == "convergent" or code in (ops.LANE, ops.WARP_ID) for code in visible)


def warp_seed(module: Module, size: int) -> Seed:
    """The seed for a warp, which lies along the last axis if the group's rows are whole warps."""
    if module.group and module.group[-1] % size == 0:
        return vector_seed(module.rank, size)
    return lambda op: None if op.code.varies == "thread" else 0


def tile(module: Module, lanes: int) -> Tiling:
    """Cover a group with vectors. Warps are row-major runs, so they may need one long row."""
    assert module.group is not None
    threads, length = math.prod(module.group), module.group[-1]
    flat = length % lanes and (uses_warps(module) or length < lanes // 2)
    return Tiling(1, threads, lanes) if flat else Tiling(threads // length, length, lanes)
