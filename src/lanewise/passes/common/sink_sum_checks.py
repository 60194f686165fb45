"""Check a loop's running `int` total once, after the loop.

Where all its rounds together move the total by less than 2**63, the wrapped distance is the true
one. If nothing else reads the total on the way, only the last value has to fit.
"""

from itertools import chain

from lanewise.analysis.flow import Flow, is_innermost
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, Var, find, receivers, walk
from lanewise.ir.overflow import is_overflow_check, overflow_message
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.ir.types import I64

_TESTS = (ops.ADD_FITS, ops.SUB_FITS)
_MESSAGE = overflow_message("{} + {}", ("int", "int"))


def sink_sum_checks(module: Module) -> Module:
    loops = [op for op in module.find(ops.LOOP) if is_innermost(op) and find([op], *_TESTS)]
    if not loops:
        return module
    ranges = module.analysis(Ranges)  # which `lower_fits` reuses, if nothing is sunk
    flow, sunk = ranges.flow, dict[Var, list[Op]]()
    for loop in loops:
        for total in loop.params:
            drift = ranges.drift.get(total)
            if total.type is I64 and drift and I64.holds(2 * drift[0], 2 * drift[1]):
                sunk[total] = _own_checks(loop, total, flow)
    if not any(sunk.values()):
        return module

    def sink(copier: Rewriter, op: Op) -> None:
        if op.code is ops.CHECK:
            remark(Kind.CHECK_MOVED, op.location, "after", _MESSAGE.template)
            return
        copier.copy(op, starts := copier.operands(op))
        for total, start in zip(op.params, starts, strict=True):
            if sunk.get(total) and not copier.builder.closed:
                copier.builder.location = sunk[total][0].location
                _check_ends(copier, op, total, start, flow)

    return replace_ops(module, chain(loops, *sunk.values()), sink)


def _own_checks(loop: Op, total: Var, flow: Flow) -> list[Op]:
    """The checks on a total that is only added to and passed on. Nothing if it has another use."""
    sums, tests, checks = set[Value]([total]), set[Value](), []
    for op in walk(loop.regions[0]):
        reads = [value in sums for value in op.operands]
        if op.code is ops.CHECK and op.operands[0] in tests and is_overflow_check(op):
            checks.append(op)
        elif op.code is ops.OR and op.operands[0] in tests:
            tests.add(op)
        elif not any(reads):
            continue
        elif op.code in _TESTS:
            tests.add(op)
        elif op.code in (ops.ADD, ops.SUB, ops.SELECT):
            sums.add(op)
        elif op.code.attribute == "target":
            sums.update(var for var, is_sum in zip(receivers(op), reads, strict=True) if is_sum)
        else:
            return []
    ends, inside = {total, *flow.sources(total)[1:]}, {*walk(loop.regions[0])}
    for var in sums:
        if isinstance(var, Var) and var is not total and var.owner not in inside:
            if var not in loop.results or not ends.issuperset(flow.sources(var)):
                return []
    return checks


def _check_ends(copier: Rewriter, loop: Op, total: Var, start: Value, flow: Flow) -> None:
    ends = {total, *flow.sources(total)[1:]}
    for result in loop.results:
        if ends.issuperset(flow.sources(result)):
            moved = copier.emit(ops.SUB, copier[result], start)
            fits = copier.emit(ops.ADD_FITS, start, moved)
            copier.builder.check(fits, _MESSAGE, start, moved)
