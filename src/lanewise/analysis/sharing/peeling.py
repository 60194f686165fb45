"""Makes a copy of a kernel in which the accesses that are sure to happen have exact indices.

A loop whose rounds are not simply counted is replaced by its first two, so that a stride which
halves has known values, and a length that comes from data does not seem endless. So is a loop with
a barrier, which puts the end of one round beside the start of the next. The copy is only analysed.
"""

import functools
from collections.abc import Sequence

from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.flow import outward_jumps
from lanewise.ir import ops
from lanewise.ir.loops import counter_of, loop_variables, precedes, range_of
from lanewise.ir.nodes import FALSE, TRUE, Const, Op, Value, Var, made_by, types_of
from lanewise.ir.rewriter import Rewriter

# Once the copy has this many operations, a loop gives one round.
_BUDGET = 3000


class TripCounts:
    """Finds the loops around an access that are only sure to run their first rounds."""

    def __init__(self, accesses: Accesses) -> None:
        self._accesses, self._is_counted = accesses, functools.cache(self._counts)

    def uncounted(self, access: Access) -> list[Op]:
        loops = self._accesses.control.loops[access.op]
        predicates = [c.form for c in forms.constraints(access.predicate)] if loops else []
        variables = forms.closure([access.offset, *predicates] if loops else [])
        inexact = [v.value for v in variables if isinstance(v.value, Var) and v.value.type.is_int]
        parents = self._accesses.control.parent
        carried = {parents[head] if (head := range_of(v)) else v.owner for v in inexact}
        counted = {v.loop for v in access.variables}
        limited = {v.loop for form in predicates if not form.is_exact for v in form.variables}
        return [
            loop
            for loop in loops
            if loop in carried
            or (loop in counted and (loop in limited or not self._is_counted(loop)))
        ]

    def _counts(self, loop: Op) -> bool:
        """Whether it ends at a known round, and every test that ends it stays true once it is."""
        control, indices = self._accesses.control, self._accesses.indices
        (counter,) = indices.round(loop).variables
        tests = [
            constraint
            for jump in outward_jumps(loop.regions[0])
            if jump.code is ops.EXIT or jump.attr is not loop
            for constraint in forms.constraints(indices.predicate(control.path_to(jump, loop)))
            if constraint.form.is_exact and counter in forms.closure([constraint.form])
        ]
        return bool(tests) and all(not t.is_equality and counter in t.form.variables for t in tests)


def peeled(accesses: Accesses) -> tuple[Accesses, dict[Op, Op]]:
    """The copy's accesses, and the operation that each of those is a copy of."""
    trips, chosen = TripCounts(accesses), set(accesses.control.barrier_loops)
    for access in accesses.all:
        inexact = [v.value for v in access.offset.variables if v.value]
        if not any(made_by(value, ops.LOAD) for value in inexact):
            chosen.update(trips.uncounted(access), _obscuring(accesses, access, inexact))
    if not chosen:
        return accesses, {op: op for op in accesses.of}
    peeler = _Peeler(chosen)
    return Accesses(peeler.run(accesses.module), like=accesses), peeler.originals


def _obscuring(accesses: Accesses, access: Access, inexact: list[Value]) -> list[Op]:
    """The loops whose counters make an index inexact, as `k` does in `i + (1 << k)`."""
    loops = accesses.control.loops[access.op]
    origins = {part for value in inexact if loops for part in accesses.control.flow.slice(value)}
    if any(isinstance(part, Op) and not part.code.pure for part in origins):
        return []
    return [loop for loop in loops if not origins.isdisjoint(loop_variables(loop))]


class _Peeler(Rewriter):
    def __init__(self, chosen: set[Op]) -> None:
        super().__init__()
        self.chosen, self.copied = chosen, 0
        self.rounds: dict[Op, Op] = {}
        self.originals: dict[Op, Op] = {}

    def rewrite(self, op: Op) -> Value | None:
        self.copied += 1
        if op.code is ops.CONTINUE and op.attr in self.chosen:
            self.builder.jump(ops.EXIT, self.rounds[op.attr], *self.operands(op))
            return None
        made = super().rewrite(op)
        if isinstance(made, Op) and not op.code.pure:
            self.originals[made] = op
        return made

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        if op not in self.chosen:
            return super().copy_construct(op, operands)
        builder = self.builder
        whole = builder.construct(ops.BLOCK, results=types_of(op.results))
        self.targets[op] = whole
        with builder.inside(whole.regions[0]):
            for is_second in range(1 + (self.copied < _BUDGET)):
                self.bind(op.params, operands)
                (self.pin_second_round if is_second else self.pin_counter)(op)
                one = builder.construct(ops.BLOCK, results=types_of(op.params))
                self.rounds[op], operands = one, one.results
                with builder.inside(one.regions[0]):
                    self.copy_region(op.regions[0])
            builder.jump(ops.EXIT, whole, *(Var(var.type) for var in op.results))
        self.bind(op.results, whole.results)

    def pin_second_round(self, loop: Op) -> None:
        if counter := counter_of(loop):
            builder, (start, _, step) = self.builder, self.operands(counter.head)
            index = builder.emit(ops.ADD, start, step)
            has_wrapped = isinstance(index, Const) and precedes(builder, index, start, step) is TRUE
            self.pin_counter(loop, index, FALSE if has_wrapped else None)
