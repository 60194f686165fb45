"""Replace a loop that only counts a number's bits with the instruction for that.

Each round clears the lowest bit, as `v &= v - 1` does, or shifts one out, until none is left. All
else that the loop carries must be integers that it steps by constants.
"""

from typing import NamedTuple

from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, Var, const, made_by
from lanewise.ir.rewriter import Rewriter, replace_ops


class _BitLoop(NamedTuple):
    guard: Op
    bits: Var
    shifts: bool
    steps: dict[Var, int]

    @property
    def skips_negatives(self) -> bool:
        return made_by(self.guard.operands[0], ops.LT) is not None


def close_bit_loops(module: Module) -> Module:
    def ends(loop: Op, match: _BitLoop) -> bool:
        """No shift brings a negative number to 0."""
        start = loop.operands[loop.params.index(match.bits)]
        is_sure = match.skips_negatives or not match.shifts
        return is_sure or module.analysis(Ranges).of(start)[0] >= 0

    matches = ((loop, _match(loop)) for loop in module.find(ops.LOOP))
    found = {loop: match for loop, match in matches if match and ends(loop, match)}
    return replace_ops(module, found, lambda copier, loop: _close(copier, loop, found[loop]))


def _step(value: Value, param: Var) -> int | None:
    """The constant by which a value is more than an integer parameter."""
    if isinstance(value, Op) and value.code in (ops.ADD, ops.SUB) and value.type.is_int:
        first, second = value.operands
        if first is param and isinstance(second, Const):
            return int(second.value if value.code is ops.ADD else -second.value)
    return None


def _match(loop: Op) -> _BitLoop | None:
    impure = [op for op in loop.regions[0] if not op.code.pure]
    if [op.code for op in impure] != [ops.IF, ops.CONTINUE] or impure[1].attr is not loop:
        return None
    (guard, onward), test = impure, impure[0].operands[0]
    jumps = [(op.code, op.attr) for arm in guard.regions for op in arm]
    if jumps != [(ops.EXIT, guard), (ops.EXIT, loop)] or guard.results or not isinstance(test, Op):
        return None
    following = dict(zip(loop.params, onward.operands, strict=True))
    for bits in (param for param in loop.params if param.type.is_int):
        zero, new = const(bits.type, 0), following[bits]
        if (test.code, *test.operands) not in ((ops.NE, bits, zero), (ops.LT, zero, bits)):
            continue
        code, operands = (new.code, [*new.operands]) if isinstance(new, Op) else (None, [])
        shifts = code is ops.SHR and operands == [bits, const(bits.type, 1)]
        clears = code is ops.AND and bits in operands and -1 in (_step(v, bits) for v in operands)
        others = [param for param in loop.params if param is not bits]
        steps = {param: step for param in others if (step := _step(following[param], param))}
        if (shifts or clears) and len(steps) == len(others):
            return _BitLoop(guard, bits, shifts, steps)
    return None


def _close(copier: Rewriter, loop: Op, match: _BitLoop) -> None:
    emit, type_, region = copier.emit, match.bits.type, loop.regions[0]
    starts = dict(zip(loop.params, copier.operands(loop), strict=True))
    bits, zero = starts[match.bits], const(type_, 0)
    copier.values[match.bits] = emit(ops.MIN, bits, zero) if match.skips_negatives else zero
    bits = emit(ops.MAX, bits, zero) if match.skips_negatives else bits
    if match.shifts:
        rounds = emit(ops.SUB, const(type_, type_.bits), emit(ops.CLZ, bits))
    else:
        rounds = emit(ops.POPCOUNT, bits)
    for param, step in match.steps.items():
        moved = emit(ops.MUL, emit(ops.CONVERT, rounds, type=param.type), const(param.type, step))
        copier.values[param] = emit(ops.ADD, starts[param], moved)
    copier.copy_region(region[: region.index(match.guard)])
    copier.bind(loop.results, copier.operands(match.guard.regions[1][0]))
