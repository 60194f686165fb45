"""Dependences between threads, in which two touch the same bytes, and their compile-time test."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lanewise.abi.sharing import feasibility
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access
from lanewise.analysis.access.forms import Condition, Constraint, Form, Scope, Variable
from lanewise.ir.nodes import Op


class ThreadPairs:
    """Writes conditions over two threads. The second one's variables are primed copies."""

    def __init__(self) -> None:
        self._primed: dict[Variable, Variable] = {}
        self._differences: dict[tuple[Form, ...], Condition] = {}

    def second(self, form: Form) -> Form:
        return Form({(self._prime(v), monomial): f for (v, monomial), f in form.terms.items()})

    def _prime(self, variable: Variable) -> Variable:
        if variable is not forms.ONE and variable not in self._primed:
            self._primed[variable] = replace(variable, is_primed=True)
        return self._primed.get(variable, variable)

    def differ(self, places: Sequence[Form]) -> Condition:
        if (key := (*places,)) not in self._differences:
            self._differences[key] = forms.either(*(forms.unequal(x, self.second(x)) for x in key))
        return self._differences[key]

    def differ_in_one(self, places: Sequence[Form]) -> Condition:
        same = [forms.equal(x, self.second(x)) for x in places]
        return forms.either(
            *(forms.both(self.differ([x]), *same[:k], *same[k + 1 :]) for k, x in enumerate(places))
        )


class Dependence(NamedTuple):
    """That two threads touch the same bytes, one by each access. It has yet to be tested."""

    first: Access
    second: Access
    shared: Scope  # the widest scope of the variables on which the two threads agree
    known: Condition = forms.TRUE  # over both threads

    @property
    def places(self) -> list[Form]:
        """The indices in which the two threads differ, if they must be two."""
        threads = self.first.source.indices.threads
        return threads.groups if threads.groups and self.shared is Scope.LAUNCH else threads.places

    @property
    def is_by_axis(self) -> bool:
        return bool(self.first.subscripts and self.second.subscripts)

    @property
    def indices(self) -> list[tuple[Form, Form]]:
        if self.is_by_axis:
            return [*zip(self.first.subscripts, self.second.subscripts, strict=True)]
        return [(self.first.offset, self.second.offset)]


def any_dependence(a: Access, b: Access) -> Dependence:
    """A dependence between any two threads, or of one thread on itself."""
    return Dependence(a, b, Scope.LAUNCH)


def dependence_in(shared: Scope, a: Access, b: Access, pairs: ThreadPairs) -> Dependence:
    """A dependence between two threads of one group, or with `Scope.LAUNCH`, of no one group."""
    found = Dependence(a, b, shared)
    return found._replace(known=pairs.differ(found.places))


def unordered_dependences(a: Access, b: Access, pairs: ThreadPairs) -> Iterator[Dependence]:
    """Every way in which two threads may be at two accesses, with no barrier to order them."""
    if group := a.source.module.group:
        mine, theirs = (a.source.control.phases[access.op] for access in (a, b))
        barriers = {barrier for barrier, _ in mine}
        if not barriers.isdisjoint(barrier for barrier, _ in theirs):
            in_step = mine == theirs and len(barriers) == len(mine)
            yield dependence_in(Scope.ROUND if in_step else Scope.GROUP, a, b, pairs)
    if not (group and a.is_shared):
        yield dependence_in(Scope.LAUNCH, a, b, pairs)


class DependenceTester:
    """Tests a dependence for every launch, in an array that does not overlap itself."""

    def __init__(self, pairs: ThreadPairs, budget: int) -> None:
        """`budget` is how many problems may go to the solver. Then only quick tests are left."""
        self.pairs, self.budget = pairs, budget
        self._answers: dict[Any, int] = {}

    def never(self, dependence: Dependence) -> bool:
        return self._answer(dependence) == feasibility.NO

    def never_solved(self, dependence: Dependence) -> bool:
        """As `never`, for a dependence whose two threads may be one."""
        self.budget -= 1
        return self.budget >= 0 and self._solve(dependence) == feasibility.NO

    def always(self, dependence: Dependence) -> bool:
        """Whether the dependence occurs in every group, whatever the launch."""
        pair = (dependence.first, dependence.second)
        used = [a.offset for a in pair]
        used += (c.form for a in pair for c in forms.constraints(a.predicate))
        defining = (v.definition for v in forms.closure(used))
        used += (c.form for definition in defining for c in forms.constraints(definition))
        is_plain = not any(monomial for form in used for _, monomial in form.terms)
        return is_plain and self._answer(dependence) == feasibility.YES

    def _answer(self, dependence: Dependence) -> int:
        a, b = dependence.first, dependence.second
        if a.is_in_other_field(b) or self._is_own(dependence):
            return feasibility.NO
        indices = ((x - x.constant_term, y - x.constant_term) for x, y in dependence.indices)
        inner = (a.inner, a.field, b.inner, b.field) if a.spread or b.spread else ()
        shared, known = dependence.shared, dependence.known
        key = (*indices, inner, a.size, b.size, a.domain, b.domain, shared, known)
        if key not in self._answers:
            self.budget -= 1
            is_spent = self.budget < 0
            self._answers[key] = feasibility.UNKNOWN if is_spent else self._solve(dependence)
        return self._answers[key]

    def _is_own(self, dependence: Dependence) -> bool:
        """Whether each of the thread's places is, near enough, an index of both accesses."""
        a, b = dependence.first, dependence.second
        least = 1 if dependence.is_by_axis else max(a.size, b.size)
        common = [x.beyond(dependence.shared) for x, y in dependence.indices if x == y]
        wanted = a.source.indices.threads.indices
        return all(
            any(_multiple(index, place.beyond(dependence.shared)) >= least for index in common)
            for place in wanted
        )

    @functools.cached_property
    def _room(self) -> tuple[Any, Any]:
        sizes = (feasibility.MAX_ROWS, feasibility.NOTES)
        rows, notes = ([[0] * feasibility.MAX_COLUMNS for _ in range(count)] for count in sizes)
        return rows, notes

    def _solve(self, dependence: Dependence) -> int:
        """Ask the solver. Each product of symbols and a variable is taken for one more variable."""
        a, b, second = dependence.first, dependence.second, self.pairs.second
        if dependence.is_by_axis:
            same = [forms.equal(x, second(y)) for x, y in dependence.indices]
            if a.spread or b.spread:
                mine, theirs = (x.inner if x.spread else forms.number(x.field) for x in (a, b))
                assert mine is not None and theirs is not None
                gap = second(theirs) - mine
                same += [forms.below(gap, a.size), forms.below(-gap, b.size)]
        else:
            gap = second(b.offset) - a.offset
            same = [forms.below(gap, a.size), forms.below(-gap, b.size)]
        joint = forms.clauses(forms.both(*same, dependence.known, *self._inverses(a, b)))[0]
        parts = [(joint, False), (a.domain[0], False), (b.domain[0], True)]
        columns: dict[Any, int] = {(0, False, ()): feasibility.CONSTANT}
        rows: list[tuple[list[int], list[tuple[int, int]]]] = []
        choices: list[int] = []

        def terms(constraint: Constraint, is_second: bool) -> Iterable[tuple[int, int]]:
            for (variable, monomial), factor in constraint.form.terms.items():
                is_own = (variable.is_primed or is_second) and variable.scope > dependence.shared
                key = variable.number, is_own, monomial
                yield columns.setdefault(key, len(columns) + feasibility.CONSTANT), factor

        for clauses, is_second in parts:
            for clause in clauses:
                number = len(choices) if len(clause) > 1 else feasibility.ALWAYS
                choices.extend([len(clause)] * (len(clause) > 1))
                for choice, alternative in enumerate(clause):
                    for one in alternative:
                        state = feasibility.EQUAL if one.is_equality else feasibility.LIVE
                        rows.append(([state, number, choice], [*terms(one, is_second)]))
        width = len(columns) + feasibility.CONSTANT
        table = [head + [0] * len(columns) for head, _ in rows]
        for row, (_, entries) in zip(table, rows, strict=True):
            for column, factor in entries:
                row[column] += factor
        table = [row for row in table if max(map(abs, row)) < feasibility.LIMIT]
        limits = (feasibility.MAX_ROWS, feasibility.MAX_COLUMNS, feasibility.MAX_CLAUSES)
        if any(n > most for n, most in zip((len(table), width, len(choices)), limits, strict=True)):
            return feasibility.UNKNOWN
        return feasibility.satisfiable(table, len(table), width, choices, len(choices), self._room)

    def _inverses(self, a: Access, b: Access) -> Iterable[Condition]:
        """That threads which agree on a one-to-one function agree on its argument."""
        second = self.pairs.second
        for variable in a.variables:
            if variable.preimage and variable in b.variables:
                (argument, factor), value = variable.preimage, forms.of(variable)
                operands = variable.value.operands if isinstance(variable.value, Op) else ()
                common = map(a.source.indices.form, operands)
                fixed = [forms.unequal(x, second(x)) for x in common if x != argument]
                yield forms.either(
                    forms.equal(argument, second(argument)),
                    forms.unequal(value, second(value)),
                    forms.equal(factor, 0),
                    *fixed,
                )


def _multiple(form: Form, unit: Form) -> int:
    """The size of the whole number that `unit` is multiplied by to give `form`, or 0."""
    key, factor = next(iter(unit.terms.items()))
    times = form.terms.get(key, 0) // factor
    return abs(times) if form == unit * times else 0
