"""Finds what would make an assignment to a view need its temporary.

Such a statement branches on `overlap`s, and its second arm is one plain loop nest. That arm is
right unless it loads an element which has been stored since the `overlap`.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from lanewise.abi.sharing.hazards import Kind
from lanewise.abi.sharing.inspector import APPLIES, OVERLAPPING, POSSIBLE
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.access.control import Branch, Control
from lanewise.analysis.access.forms import Scope
from lanewise.analysis.sharing.dependences import Dependence, DependenceTester
from lanewise.analysis.sharing.program import RuntimeTest, hazard
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, handed_over, made_by, walk
from lanewise.ir.types import BOOL

# More dependences than this are not solved for: any overlap of their arrays is taken for one.
_MAX_SOLVED = 32


def is_for_overlap(op: Op, control: Control) -> bool:
    """Whether an operation runs only if some arrays may overlap."""
    taken = (one for one in control.predicates[op] if isinstance(one, Branch) and one.outcome)
    tests = control.flow.arithmetic_slice(branch.value for branch in taken)
    return any(made_by(value, ops.OVERLAP) for value in tests)


class Assignments:
    def __init__(self, accesses: Accesses, tester: DependenceTester) -> None:
        self.accesses, self.tester = accesses, tester

    def is_plain(self, test: Op) -> bool:
        """Whether the plain arm is right in every launch, for two views of one array."""
        found = self._dependences(test)
        return all(d.first.array is d.second.array and self.tester.never_solved(d) for d in found)

    def runtime_tests(self) -> Iterator[RuntimeTest]:
        """The tests that let a launch below `Sharing.ALL` take different arguments to be apart."""
        every = (d for op in self.accesses.module.find(ops.OVERLAP) for d in self._dependences(op))
        wanted = (d for d in every if d.first.array is not d.second.array and not d.first.is_shared)
        for number, dependence in enumerate(dict.fromkeys(wanted)):
            found = hazard(Kind.ALIASED_UPDATE, dependence.first.op, dependence.second.op)
            want = POSSIBLE if number < _MAX_SOLVED else APPLIES
            yield RuntimeTest(found, dependence, want, OVERLAPPING, is_for_one_thread=True)

    def _dependences(self, test: Op) -> Iterator[Dependence]:
        """That a store to the first array is loaded from the second later, by a plain arm."""
        targets, sources = (self.accesses.points_to.of(test.operands[k]) for k in (0, 3))
        control, branches = self.accesses.control, self._branches(test)
        careful, plain = ([op for b in branches for op in walk(b.regions[k])] for k in (0, 1))
        outermost = ((*control.loops[b][len(control.loops[test]) :], b)[0] for b in branches)
        end = max(map(control.end.__getitem__, outermost), default=0)
        skipped = {*careful}
        passed = (op for op in control.order[control.position[test] : end] if op not in skipped)
        stores = [a for a in self._accesses_of(passed) if a.writes and a.array in targets]
        loads = [a for a in self._accesses_of(plain) if not a.writes and a.array in sources]
        for store, load in product(stores, loads):
            if store.array is load.array and store.is_in_other_field(load):
                continue
            if (is_later := self._is_later(load, store, test)) != forms.FALSE:
                yield Dependence(store, load, Scope.LAUNCH, is_later)

    def _accesses_of(self, operations: Iterable[Op]) -> Iterator[Access]:
        return (access for op in operations for access in self.accesses.of.get(op, ()))

    def _branches(self, test: Op) -> list[Op]:
        def onward(value: Value) -> Iterator[Value]:
            for op in self.accesses.control.uses.users(value):
                yield from (var for var, given in handed_over(op) if given is value)
                yield from [op] * (op.type is BOOL or op.code is ops.IF)

        reached = closure(onward(test), onward)
        return [op for op in reached if isinstance(op, Op) and op.code is ops.IF]

    def _is_later(self, load: Access, store: Access, test: Op) -> forms.Condition:
        """That the load, which has the second thread's variables, comes after the store."""
        control = self.accesses.control
        own: Sequence[Op] = control.loops[store.op][len(control.loops[test]) :]
        rounds = [self.accesses.indices.round(x) for x in own if x in control.loops[load.op]]

        def in_order(later: forms.Condition, count: forms.Form) -> forms.Condition:
            other = self.tester.pairs.second(count)
            return forms.either(
                forms.below(count, other), forms.both(forms.equal(count, other), later)
            )

        follows = control.reaches(store.op, load.op)
        last: forms.Condition = forms.TRUE if follows else forms.FALSE
        return functools.reduce(in_order, reversed(rounds), last)
