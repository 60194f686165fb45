"""Unroll the short loops whose rounds are known, such as those over a window or over channels.

LLVM would do it too, but only after the edges, the strides and the integer widths are settled.
"""

from collections.abc import Sequence

from lanewise.abi.facts import MAX_CHANNELS
from lanewise.analysis.flow import Flow, is_innermost, outward_jumps
from lanewise.ir import ops
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Const, Module, Op, Region, Value, find, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.interleave import MAX_UNROLLED
from lanewise.passes.utils.rows import maps_known_row
from lanewise.passes.utils.unrolling import MAX_ROUNDS, unrolled


def unroll_loops(module: Module) -> Module:
    # A group's vectors share a loop without barriers, so that stays.
    gaining = (ops.BARRIER,) if module.group else (ops.LOAD, ops.STORE)
    loops = [op for op in module.find(ops.LOOP) if is_innermost(op) and find([op], *gaining)]
    flow, chosen = Flow(module.kernel.body if loops else []), {}
    for loop in loops:
        rounds = None if find([loop], ops.LOCAL) else _count_rounds(loop, flow)
        if module.uses_arrays and (rounds or 0) > MAX_CHANNELS and maps_known_row(loop):
            continue  # it is better off with vectors along the row
        if rounds is not None and rounds * len([*walk(loop.regions[0])]) <= MAX_UNROLLED:
            chosen[loop] = rounds
    return unrolled(module, chosen)


def _always_leaves(arm: Region, loop: Op) -> bool:
    return all(op.code is ops.EXIT and op.attr is loop for op in outward_jumps(arm))


def _count_rounds(loop: Op, flow: Flow) -> int | None:
    """Count the rounds; for a general loop, by running its first test on constants."""
    if counter := counter_of(loop):
        is_short = counter.trip_count is not None and counter.trip_count <= MAX_ROUNDS
        return counter.trip_count if is_short else None
    body = loop.regions[0]
    guard = next(op for op in body if not op.code.pure)
    if guard.code is not ops.IF or not flow.continues[loop]:
        return None
    leaves = [_always_leaves(arm, loop) for arm in guard.regions]
    state: Sequence[Value | None] = loop.operands
    for rounds in range(MAX_ROUNDS + 1):
        trial = Rewriter()
        for param, value in zip(loop.params, state, strict=True):
            if isinstance(value, Const):
                trial.values[param] = value
        if not trial.values:
            return None
        for op in body:
            is_known = all(isinstance(trial[value], Const) for value in op.operands)
            if op.code.pure and op.operands and is_known:
                trial.copy_region([op])
        condition = trial[guard.operands[0]]
        if not isinstance(condition, Const):
            return None
        if leaves[not condition.value]:
            return rounds
        onward = [{trial[v] for v in flow.sources(param)[1:]} for param in loop.params]
        state = [values.pop() if len(values) == 1 else None for values in onward]
    return None
