"""Copies a kernel as it runs where its edge tests go their usual way, noting what that assumes."""

from collections.abc import Sequence

from lanewise.analysis.access.bounds import Bounds, SymbolicBounds, difference
from lanewise.analysis.access.forms import Form
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Module, Op, Value, Var, const, i64, made_by, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import BOOL, I64, U64

# A constant threshold up to this is taken for a border's width, and a larger one for a size.
_BORDER = 64


def _remainder(op: Op) -> Sequence[Value]:
    """The operands of a remainder of `int`s, which `fold_ranges` may have made unsigned."""
    if op.code is ops.MOD:
        return op.operands
    inner = made_by(op.operands[0], ops.MOD) if op.code is ops.CONVERT else None
    converted = [made_by(v, ops.CONVERT) for v in inner.operands] if inner else []
    if inner and inner.type is U64 and op.type is I64 and all(converted):
        return [value.operands[0] for value in converted if value]
    return ()


class Solver(Rewriter):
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
        self.wanted: dict[Op, list[tuple[Value, Value]]] = {}  # loads, to be done unconditionally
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
        if (
            result
            and op in self.wanted
            and all(self.assume_within(*axis) for axis in self.wanted[op])
        ):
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
        whole = self.builder.emit(ops.MUL, self[size], i64(turns))
        return self.builder.emit(ops.SUB, self[value], whole)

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
