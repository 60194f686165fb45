"""Bounds on integers, as forms in the thread's indices and of values that a whole row shares."""

from lanewise.analysis.access import forms
from lanewise.analysis.access.forms import Form
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops
from lanewise.ir.loops import Counter, counter_of
from lanewise.ir.nodes import Const, Module, Op, Value, Var, walk
from lanewise.ir.types import I64

# A form that may get this large is not used: computing with it could wrap.
_ROOM = 2**61
_ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.SHL)

Bounds = tuple[Form, Form]


def _scaled(bounds: Bounds, factor: int) -> Bounds:
    low, high = bounds[0] * factor, bounds[1] * factor
    return (low, high) if factor >= 0 else (high, low)


def difference(a: Bounds, b: Bounds) -> Bounds:
    return a[0] - b[1], a[1] - b[0]


class SymbolicBounds:
    """Bounds in the indices, and in pure functions of the parameters and the outer indices."""

    def __init__(self, module: Module, widest_range: int = -1) -> None:
        """Any other value whose range is at most `widest_range` wide is bounded by that range."""
        self.widest_range = widest_range
        self.ranges = Ranges(module)
        self.equal: dict[Value, Value] = {}  # what a caller has assumed about a `min` or a `max`
        self.indices: dict[int, Op] = {}
        self.row_values: set[Value] = {*module.kernel.params}
        self.counters: dict[Value, Counter] = {}
        self._variables: dict[Value, Form] = {}
        self._bounds: dict[Value, Bounds | None] = {}
        for op in walk(module.kernel.body):
            if op.code is ops.INDEX:
                self.indices.setdefault(op.attr, op)
                if op.attr < module.rank - 1:
                    self.row_values.add(op)
            elif counter := counter_of(op):
                self.counters[counter.induction] = counter
            elif op.code.pure and op.code.varies == "operands":
                if all(isinstance(v, Const) or v in self.row_values for v in op.operands):
                    self.row_values.add(op)

    def variable(self, value: Value) -> Form:
        if value not in self._variables:
            self._variables[value] = forms.unknown(len(self._variables) + 1, value)
        return self._variables[value]

    def has_room(self, total: Form) -> bool:
        sizes = (abs(f) * max(map(abs, self.ranges.of(s))) for s, f in total.values.items())
        return sum(sizes) + abs(total.constant_term) < _ROOM

    def settle(self, value: Value, bounds: Bounds) -> None:
        """Take bounds that a caller has assumed."""
        self._bounds[value] = bounds

    def bounds(self, value: Value) -> Bounds | None:
        """A counter's bounds hold past its loop's guard, so not in the guard itself."""
        while value in self.equal:
            value = self.equal[value]
        if value not in self._bounds:
            found = self._expand(value) if value.type is I64 else None
            if found is None and value.type is I64 and value in self.row_values:
                found = self.variable(value), self.variable(value)
            low, high = self.ranges.of(value)
            if found is None and value.type is I64 and high - low <= self.widest_range:
                found = forms.number(low), forms.number(high)
            self._bounds[value] = found
        return self._bounds[value]

    def _expand(self, value: Value) -> Bounds | None:
        if isinstance(value, Const):
            return forms.number(value.value), forms.number(value.value)
        if isinstance(value, Var):
            return self._counter(self.counters[value]) if value in self.counters else None
        assert isinstance(value, Op)
        if value.code is ops.INDEX:
            return (self.variable(self.indices[value.attr]),) * 2
        if value not in self.ranges.exact or value.code not in _ARITHMETIC:
            return None
        last = value.operands[-1]
        a, b = self.bounds(value.operands[0]), self.bounds(last)
        if a is None or b is None:
            return None
        if value.code is ops.NEG:
            return _scaled(a, -1)
        if value.code in (ops.ADD, ops.SUB):
            return difference(a, b if value.code is ops.SUB else _scaled(b, -1))
        if isinstance(last, Const):
            return _scaled(a, last.value if value.code is ops.MUL else 1 << last.value)
        return None

    def _counter(self, counter: Counter) -> Bounds | None:
        start, stop = self.bounds(counter.start), self.bounds(counter.stop)
        if not (start and stop and counter.constant_step and all(map(self.has_room, stop))):
            return None
        return (start[0], stop[1] - 1) if counter.constant_step > 0 else (stop[0] + 1, start[1])
