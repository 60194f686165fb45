"""Give the threads that are away from every edge a copy of the kernel with no edge tests.

Bounds checks, conditions such as `0 < col < w - 1`, clamps and indices that wrap round are each
assumed to go their usual way, and solved for the range of the last index where they all do. A
wrong guess costs only speed, since the other threads run the original. Vectors in the interior have
no mask, and do a conditional load ahead of its branch, which `simplify` then makes a select.

On a GPU, each thread tests the assumptions itself. Only a short kernel with conditional accesses
gets the copy, in which its loads can overlap.
"""

from lanewise.analysis.access.forms import Form
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import (
    MAX_EXTENT,
    TRUE,
    Module,
    Op,
    Value,
    cost_of,
    i64,
    walk,
)
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.passes.utils import speculation
from lanewise.passes.utils.assumptions import Solver
from lanewise.passes.utils.row_blocks import blockable_loops
from lanewise.passes.utils.versions import MAX_COST, Versions

# On a GPU, a warp at an edge runs both copies, and a long body hides its checks anyway.
_MAX_GPU_COST = 300


def split_interior(module: Module, context: Context) -> Module:
    body, rows = module.kernel.body, None
    if module.schedule.folded_row and body[-2].code is ops.IF:
        rows = Versions.of(module)
    elif module.group or not _gains(module, context):
        return module
    interior, lanes = module.with_body(rows.usual if rows else body), module.schedule.lanes
    builder, solver = Builder(), Solver(interior, lanes)
    solver.wanted = dict(speculation.candidates(interior, context)) if lanes > 1 else {}
    solver.copy_region(interior.kernel.body)
    usual = solver.builder.region
    if solver.safe:
        speculation.hoist(usual, solver.safe)
    if not context.gpu:
        low, high = _solve(builder, solver, module.rank - 1)
        if rows:
            builder.region += rows.prologue
            high = builder.emit(ops.SELECT, rows.condition, high, i64(0))
        is_inside = builder.emit(ops.INTERIOR, low, high)
        remark(Kind.INTERIOR)
    elif _count_checks(usual) < _count_checks(body):
        is_inside = TRUE
        for total, rest in _evaluate(builder, solver, None):
            holds = builder.emit(ops.LE, i64(-total.constant_term), rest)
            is_inside = builder.emit(ops.AND, is_inside, holds)
    else:
        return module
    return Versions(builder.region, is_inside, usual, rows.general if rows else body).joined(module)


def _count_checks(region: list[Op]) -> int:
    """Count the checks inside constructs, which a GPU cannot do ahead of all its loads."""
    return sum(
        inner.code is ops.CHECK for op in region for arm in op.regions for inner in walk(arm)
    )


def _gains(module: Module, context: Context) -> bool:
    """Whether a copy pays. If there are loops, they must have masks or checks to shed."""
    body = module.kernel.body
    if body[-1].code is not ops.RETURN or cost_of(body) > MAX_COST:
        return False
    if context.gpu:
        has_storage = any(op.code is ops.LOCAL for op in walk(body))
        return not (context.gpu.on_cpu or has_storage) and cost_of(body) <= _MAX_GPU_COST
    loops = [op for op in walk(body) if op.code is ops.LOOP]
    uniformity = Uniformity(body, vector_seed(module.rank, module.schedule.lanes))
    hot = (op for loop in loops for op in walk(loop.regions[0]))
    return (
        not loops
        or any(op.code in (ops.LOAD, ops.STORE) and uniformity.stride(op.operands[0]) for op in hot)
        or module.schedule.lanes == 1
        or any(
            op.code is ops.STORE
            for found in blockable_loops(module, module.schedule.lanes).values()
            for op in found.own
        )
    )


def _evaluate(builder: Builder, solver: Solver, omitted: Value | None) -> list[tuple[Form, Value]]:
    """Each assumption that no other implies, and the sum of its terms but for one symbol's."""
    emit, compute = builder.emit, Rewriter(builder).recompute
    # Of the sums that differ only in their constant, the least implies the rest.
    least: dict[Form, Form] = {}
    for total in solver.assumed:
        key = total - total.constant_term
        if key.terms and total.constant_term <= least.setdefault(key, total).constant_term:
            least[key] = total
    found = []
    for total in least.values():
        rest: Value = i64(0)
        for symbol, times in total.values.items():
            if symbol is not omitted:
                term = emit(ops.MUL, compute(symbol), i64(abs(times)))
                rest = emit(ops.ADD if times > 0 else ops.SUB, rest, term)
        found.append((total, rest))
    return found


def _solve(builder: Builder, solver: Solver, axis: int) -> tuple[Value, Value]:
    emit, index = builder.emit, solver.symbolic.indices.get(axis)
    low: Value = i64(0)
    high: Value = i64(MAX_EXTENT)
    for total, terms in _evaluate(builder, solver, index):
        rest = emit(ops.ADD, terms, i64(total.constant_term))
        factor = total.values.get(index, 0) if index else 0
        if factor > 0:
            low = emit(ops.MAX, low, emit(ops.NEG, emit(ops.FLOORDIV, rest, i64(factor))))
        elif factor < 0:
            high = emit(
                ops.MIN, high, emit(ops.ADD, emit(ops.FLOORDIV, rest, i64(-factor)), i64(1))
            )
        else:
            high = emit(ops.SELECT, emit(ops.LE, i64(0), rest), high, i64(0))
    return low, high
