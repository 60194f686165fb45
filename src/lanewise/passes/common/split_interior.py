"""Give the threads that are away from every edge a copy of the kernel with no edge tests.

Bounds checks, conditions such as `0 < col < w - 1`, clamps and indices that wrap round are each
assumed to go their usual way, and solved for the range of the last index where they all do. A
wrong guess costs only speed, since the other threads run the original. Vectors in the interior have
no mask, and do a conditional load ahead of its branch, which `simplify` then makes a select.

On a GPU, each thread tests the assumptions itself. Only a short kernel with conditional accesses
gets the copy, in which its loads can overlap.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from lanewise.abi.facts import CONTIGUOUS, EXTENT_LIMIT
from lanewise.analysis.access.bounds import Bounds, SymbolicBounds, difference
from lanewise.analysis.access.forms import Form
from lanewise.analysis.interior import find_split
from lanewise.analysis.points_to import base_of
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.windows import has_windows
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import (
    FALSE,
    TRUE,
    Module,
    Op,
    Region,
    Value,
    Var,
    const,
    cost_of,
    find,
    i64,
    made_by,
    walk,
)
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import BOOL, I64, U64
from lanewise.passes.context import Context
from lanewise.passes.utils.contractions import shared_loads
from lanewise.passes.utils.rows import blockable_loops
from lanewise.passes.utils.versions import MAX_COST, Versions

# On a GPU, a warp at an edge runs both copies, and a long body hides its checks anyway.
_MAX_GPU_COST = 300
# Array operations soon make many loops, which are slow to compile and have few checks to shed.
_MAX_COST_WITH_ARRAYS = 500
# A constant threshold up to this is taken for a border's width, and a larger one for a size.
_BORDER = 64

_Axes = list[tuple[Value, Value]]


def split_interior(module: Module, context: Context) -> Module:
    body, rows = module.kernel.body, None
    if find_split(body):
        return module
    if module.schedule.folded_row and body[-2].code is ops.IF:
        rows = Versions.of(module)
    elif module.group or not _gains(module, context):
        return module
    interior, lanes = module.with_body(rows.usual if rows else body), module.schedule.lanes
    builder, solver = Builder(), _Solver(interior, lanes)
    solver.wanted = dict(_speculable_loads(interior, context)) if lanes > 1 else {}
    solver.copy_region(interior.kernel.body)
    usual = solver.builder.region
    _hoist(usual, solver.safe)
    if not context.gpu:
        low, high = _solve(builder, solver, module.rank - 1)
        if rows:
            builder.region += rows.prologue
            high = builder.emit(ops.SELECT, rows.condition, high, i64(0))
        is_inside = builder.emit(ops.INTERIOR, low, high)
        remark(Kind.INTERIOR)
    elif _count_checks(usual) < _count_checks(body):
        sums = _evaluate(builder, solver, None)
        is_inside = builder.all_of(
            builder.emit(ops.LE, i64(-total.constant_term), rest) for total, rest in sums
        )
    else:
        return module
    return Versions(builder.region, is_inside, usual, rows.general if rows else body).joined(module)


def _count_checks(region: list[Op]) -> int:
    """Count the checks inside constructs, which a GPU cannot do ahead of all its loads."""
    return len(find([op for op in region if op.regions], ops.CHECK))


def _gains(module: Module, context: Context) -> bool:
    """Whether a copy pays. If there are loops, they must have masks or checks to shed."""
    body = module.kernel.body
    if body[-1].code is not ops.RETURN or cost_of(body) > MAX_COST:
        return False
    if context.gpu:
        return cost_of(body) <= _MAX_GPU_COST and not (context.gpu.on_cpu or module.find(ops.LOCAL))
    loops = module.find(ops.LOOP)
    if has_windows(module):
        return True
    if loops and module.uses_arrays and cost_of(body) > _MAX_COST_WITH_ARRAYS:
        return False
    if not loops or module.schedule.lanes == 1:
        return True
    if shared_loads(module, body, despite_checks=True):
        return True
    uniformity = Uniformity.in_vector(module)
    if any(uniformity.stride(op.operands[0]) for op in find(loops, ops.LOAD, ops.STORE)):
        return True
    return any(find(found.own, ops.STORE) for found in blockable_loops(module).values())


def _evaluate(
    builder: Builder, solver: "_Solver", omitted: Value | None
) -> list[tuple[Form, Value]]:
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


def _solve(builder: Builder, solver: "_Solver", axis: int) -> tuple[Value, Value]:
    emit, index = builder.emit, solver.symbolic.indices.get(axis)
    low: Value = i64(0)
    high: Value = i64(EXTENT_LIMIT)
    for total, terms in _evaluate(builder, solver, index):
        rest = emit(ops.ADD, terms, i64(total.constant_term))
        factor = total.values.get(index, 0) if index else 0
        if factor > 0:
            low = emit(ops.MAX, low, emit(ops.NEG, emit(ops.FLOORDIV, rest, i64(factor))))
        elif factor < 0:
            last = emit(ops.FLOORDIV, rest, i64(-factor))
            high = emit(ops.MIN, high, emit(ops.ADD, last, i64(1)))
        else:
            high = emit(ops.SELECT, emit(ops.LE, i64(0), rest), high, i64(0))
    return low, high


def _remainder(op: Op) -> Sequence[Value]:
    """The operands of a remainder of `int`s, which `fold_ranges` may have made unsigned."""
    if op.code is ops.MOD:
        return op.operands
    inner = made_by(op.operands[0], ops.MOD) if op.code is ops.CONVERT else None
    converted = [made_by(v, ops.CONVERT) for v in inner.operands] if inner else []
    if inner and inner.type is U64 and op.type is I64 and all(converted):
        return [value.operands[0] for value in converted if value]
    return ()


class _Solver(Rewriter):
    """Copies the body with the assumptions applied. Each says that a form is at least 0."""

    def __init__(self, module: Module, lanes: int) -> None:
        super().__init__()
        # A table indexed by a byte usually has 256 entries. If not, every thread takes the other
        # path, which with one lane is no worse than not guessing.
        self.symbolic = SymbolicBounds(module, 255 if lanes == 1 else -1)
        self.assumed = list[Form]()
        every = [*walk(module.kernel.body)]
        self.checked = {op.operands[0] for op in every if op.code is ops.CHECK}
        # These may see a counter past its stop, outside the bounds that hold in the loop's rounds.
        self.unguarded = {*walk([counter.guard for counter in self.symbolic.counters.values()])}
        self.wanted: dict[Op, _Axes] = {}  # loads, to be done unconditionally
        self.safe: set[Value] = set()
        # A parameter that is subtracted is a radius, not a size.
        self.radii = {op.operands[-1] for op in every if op.code in (ops.SUB, ops.NEG)}
        indices = {v for op in every if op.code is ops.ADDRESS for v in op.operands}
        self.wrapping = {op: pair for op in every if op in indices and (pair := _remainder(op))}
        self.last_index = self.symbolic.indices.get(module.rank - 1)

    def assume(self, *totals: Form) -> bool:
        usable = all(self.symbolic.has_room(s) and (s.constant or 0) >= 0 for s in totals)
        self.assumed += totals if usable else ()
        return usable

    def rewrite(self, op: Op) -> Value | None:
        if op in self.unguarded:
            return super().rewrite(op)
        if op.code in ops.COMPARISONS or op.code in (ops.MIN, ops.MAX):
            a, b = map(self.symbolic.bounds, op.operands)
            if a and b and (settled := self.settle(op, a, b)):
                return settled
        if op in self.wrapping and (unwrapped := self.unwrap(op)):
            return unwrapped
        result = super().rewrite(op)
        if result and op in self.wanted:
            if all(self.assume_within(*axis) for axis in self.wanted[op]):
                self.safe.add(result)
        return result

    def unwrap(self, op: Op) -> Value | None:
        """A neighbour on a ring, `(x + 1) % w` or `(x + w - 1) % w`, where it does not wrap."""
        value, size = self.wrapping[op]
        a, b = self.symbolic.bounds(value), self.symbolic.bounds(size)
        if not (a and b and self.last_index and isinstance(size, Var)):
            return None
        turns, index = a[0].values.get(size, 0), self.symbolic.variable(self.last_index)
        low, high = (bound - b[0] * turns for bound in a)
        if b[0] != self.symbolic.variable(size) or low.values.get(self.last_index) != 1:
            return None
        if low == high == index or turns < 0 or not self.assume(low, b[0] - high - 1):
            return None
        self.symbolic.settle(op, (low, high))
        return self.emit(ops.SUB, self[value], self.emit(ops.MUL, self[size], i64(turns)))

    def assume_within(self, index: Value, extent: Value) -> bool:
        """Assume an index in bounds, unless its range rests on a loop's guard or a condition."""
        a, b = self.symbolic.bounds(index), self.symbolic.bounds(extent)
        return bool(a and b and a[0] == a[1] and self.assume(a[0], difference(b, a)[0] - 1))

    def settle(self, op: Op, a: Bounds, b: Bounds) -> Value | None:
        low, high = gap = difference(b, a)
        if op.code is ops.WITHIN:
            return TRUE if self.assume(a[0], low - 1) else None
        ordered = op.code in (ops.LT, ops.LE)
        rises = True if ordered and op in self.checked else self.usually_positive(gap)
        if rises is None:
            return None
        strict = op.code in (ops.EQ, ops.NE) or op.code is (ops.LT if rises else ops.LE)
        if not self.assume((low if rises else -high) - strict):
            return None
        if op.code in (ops.MIN, ops.MAX):
            chosen = self.symbolic.equal[op] = op.operands[rises != (op.code is ops.MIN)]
            return self[chosen]
        return const(BOOL, rises) if ordered else FALSE if op.code is ops.EQ else TRUE

    def usually_positive(self, gap: Bounds) -> bool | None:
        """Which side of an edge most threads are on. None if this does not look like an edge."""
        low, high, terms = gap[0].constant, gap[1].constant, gap[0].values
        indices = [s for s in terms if s in self.symbolic.indices.values()]
        if low is not None and high is not None and (low >= 0 or high < 0):
            return low >= 0
        if len(indices) != 1:
            return None
        factor = terms[indices[0]]
        others = {s: f for s, f in terms.items() if s is not indices[0]}
        if not all(isinstance(s, Var) or getattr(s, "code", 0) is ops.GRID_SIZE for s in others):
            return None
        far = any(f * factor < 0 and s not in self.radii for s, f in others.items())
        far = far or -gap[0].constant_term / factor > _BORDER
        return (factor > 0) != far


def _speculable_loads(module: Module, context: Context) -> Iterator[tuple[Op, _Axes]]:
    """Each conditional load of a whole element of an argument, with its indices and extents.

    Doing one ahead of its condition is sound where those can be assumed in bounds, and cheap where
    the thread reads the same array elsewhere too.
    """
    body = module.kernel.body
    reads = Counter(base_of(op.operands[0]) for op in module.find(ops.LOAD))
    loads = find([op for op in body if op.code is ops.IF], ops.LOAD)
    for pointer, array in module.arrays().items():
        if reads[pointer] < 2 or not context.facts.inputs[array.number] & CONTIGUOUS:
            continue
        itemsize = array.input.itemsize
        for load in loads:
            address = made_by(load.operands[0], ops.ADDRESS)
            if address and base_of(address) is pointer and load.type.size <= itemsize:
                if [*address.operands[2::2]] == [*array.strides[:-1], i64(itemsize)]:
                    yield load, [*zip(address.operands[1::2], array.extents, strict=True)]


def _hoist(region: Region, safe: set[Value]) -> None:
    """Move the safe loads that begin an arm, and what they need, to before its `if`."""
    done: Region = []
    for op in region:
        for arm in op.regions if op.code is ops.IF else ():
            _hoist(arm, safe)
            free = next(k for k, inner in enumerate(arm) if not (inner.code.pure or inner in safe))
            moved = max((k + 1 for k in range(free) if arm[k] in safe), default=0)
            done += arm[:moved]
            del arm[:moved]
        done.append(op)
    region[:] = done
