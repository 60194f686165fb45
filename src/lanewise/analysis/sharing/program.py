"""Writes the tests that a launch must make as a program for `abi.sharing.inspector`."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from lanewise.abi.sharing import feasibility, inspector
from lanewise.abi.sharing.hazards import PARAMETERS, SEVERAL, Hazard, Hazards, Kind
from lanewise.analysis.access import forms
from lanewise.analysis.access.accesses import Access, Accesses
from lanewise.analysis.access.forms import Clause, Form, Monomial, Symbol
from lanewise.analysis.sharing.dependences import Dependence
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value

_MAX_WORDS = inspector.MAX_VALUES // 2
UPDATING = ("updates", "updates")


class RuntimeTest(NamedTuple):
    """A dependence that is tested at launch, and the hazard that it amounts to."""

    hazard: Hazard
    dependence: Dependence
    want: int
    when: Form | int = inspector.EVERY_LAUNCH
    is_for_one_thread: bool = False  # so that it is needed even by a launch of one


def hazard(kind: Kind, first: Op, second: Op, verbs: Sequence[str] = ()) -> Hazard:
    verbs = verbs or ["reads" if op.code is ops.LOAD else "writes" for op in (first, second)]
    return Hazard(int(kind), verbs[0], first.location, verbs[1], second.location)


class _Full(Exception):
    """The program has no room for another value or variable."""


def write_program(accesses: Accesses, tests: Sequence[RuntimeTest]) -> Hazards:
    """Write the tests. One that does not fit is dropped, or always holds if it asks what may be."""
    writer, written = _Writer(accesses), list[tuple[RuntimeTest, list[int]]]()
    plain_words: tuple[int, ...] | None = None
    for is_overlap in (False, True):
        for test in tests:
            if (test.when == inspector.OVERLAPPING) is is_overlap:
                written += [(test, fields) for fields in writer.test(test)]
        if written and not is_overlap:
            plain_words = (*sorted(writer.words),)
    if not written:
        return Hazards()
    written.sort(key=lambda pair: -pair[0].hazard.kind)
    arrays = [writer.arrays[array] for array in writer.numbers]
    layouts = {k for word, rank, *_ in arrays for k in range(word, word + 1 + 2 * rank)}
    return Hazards(
        writer.finish([fields for _, fields in written]),
        tuple(test.hazard for test, _ in written),
        tuple(writer.arrays[array] for array in writer.numbers if array in writer.watched),
        plain_words or () if writer.always_holds else plain_words,
        (*sorted(writer.words | layouts),),
        tuple(word for word, *_ in writer.arrays.values() if word in writer.words | layouts),
    )


class _Writer:
    def __init__(self, accesses: Accesses) -> None:
        self.count = min(PARAMETERS + len(accesses.module.kernel.params), _MAX_WORDS)
        words, written = accesses.indices.words, accesses.numbering.written
        self.arrays = {
            root: (words[array.pointer], array.input.rank, array.input.itemsize, root in written)
            for root, array in accesses.arguments.items()
        }
        self.program = [0] * (inspector.TESTS + 1)
        self.steps: list[int] = []
        self.words: set[int] = set()
        self.numbers: dict[Value, int] = {}  # of the arrays
        self.watched: set[Value] = set()  # those whose overlaps matter
        self.variables: dict[int, int] = {}
        self.known: dict[Any, int] = {}
        self.always_holds = False  # whether a test of overlaps has had to apply to every launch

    def put(self, *items: int) -> int:
        if items not in self.known:
            self.known[items] = len(self.program)
            self.program += items
        return self.known[items]

    def put_list(self, items: Iterable[int], width: int = 1) -> int:
        listed = [*items]
        return self.put(len(listed) // width, *listed)

    def step(self, code: int, a: int, b: int = 0) -> int:
        if (key := ("step", code, a, b)) not in self.known:
            number = self.count + len(self.steps) // inspector.STEP_WORDS
            if number == inspector.MAX_VALUES:
                raise _Full
            self.known[key] = number
            self.steps += key[1:]
        return self.known[key]

    def symbol(self, symbol: Symbol) -> int:
        if symbol.code != forms.WORD:
            return self.step(symbol.code, self.value(symbol.a), self.value(symbol.b))
        if (word := symbol.a.constant or 0) >= self.count:
            raise _Full
        self.words.add(word)
        return word

    def term(self, monomial: Monomial, factor: int) -> int:
        parts = [*map(self.symbol, monomial)]
        if factor != 1 or not parts:
            fits = -(1 << 63) <= factor < 1 << 63
            parts.append(self.step(inspector.NUMBER, factor if fits else inspector.UNDEFINED))
        return self.fold(inspector.MUL, parts)

    def fold(self, code: int, parts: list[int]) -> int:
        return reduce(partial(self.step, code), parts)

    def value(self, form: Form) -> int:
        if (key := ("value", form)) not in self.known:
            terms = [self.term(monomial, factor) for (_, monomial), factor in form.terms.items()]
            self.known[key] = self.fold(inspector.ADD, terms or [self.term((), 0)])
        return self.known[key]

    def form(self, form: Form) -> int:
        if form not in self.known:
            coefficients, terms = form.coefficients(), list[int]()
            constant = self.value(coefficients.pop(forms.ONE, forms.ZERO))
            for variable, coefficient in coefficients.items():
                if len(self.variables) == inspector.MAX_VARIABLES:
                    raise _Full
                number = self.variables.setdefault(variable.number, len(self.variables))
                scope = variable.scope + inspector.SECOND * variable.is_primed
                terms += [number, scope, self.value(coefficient)]
            self.known[form] = self.put(constant, len(coefficients), *terms)
        return self.known[form]

    def clauses(self, clauses: Iterable[Clause]) -> int:
        def alternative(constraints: Iterable[forms.Constraint]) -> int:
            states = (feasibility.LIVE, feasibility.EQUAL)
            pairs = ((states[is_equality], self.form(form)) for form, is_equality in constraints)
            return self.put_list((item for pair in pairs for item in pair), 2)

        return self.put_list(self.put_list(map(alternative, clause)) for clause in clauses)

    def access(self, access: Access, *, by_axis: bool | None) -> int:
        """Write an access with the forms that a test will read: none if `by_axis` is None."""
        if (key := (access, by_axis)) not in self.known:
            array = -1
            if access.array in self.arrays:
                word, rank, *_ = self.arrays[access.array]
                if word + 2 * rank >= self.count:
                    raise _Full
                array = self.numbers.setdefault(access.array, len(self.numbers))
            offset = self.form(access.offset) if by_axis is False else 0
            subscripts = self.put_list(map(self.form, access.subscripts if by_axis else ()))
            domain = 0 if by_axis is None else self.clauses(access.domain[0])
            self.known[key] = self.put(array, access.size, offset, subscripts, domain)
        return self.known[key]

    def test(self, test: RuntimeTest) -> list[list[int]]:
        """A test's fields, unless it is left out or is the same as an earlier one."""
        dependence, is_overlap = test.dependence, test.when == inspector.OVERLAPPING
        pair = (dependence.first, dependence.second)
        try:
            when = test.when if isinstance(test.when, int) else self.value(test.when)
            is_solved = test.want != inspector.APPLIES
            by_axis = (dependence.is_by_axis and not is_overlap) if is_solved else None
            first, second = (self.access(access, by_axis=by_axis) for access in pair)
            known = 0 if by_axis is None else self.clauses(forms.clauses(dependence.known)[0])
            fields = [when, test.want, int(dependence.shared), first, second, known]
            self.watched.update(access.array for access in pair if is_overlap)
        except _Full:
            if test.is_for_one_thread and test.want != inspector.APPLIES:
                return self.test(test._replace(want=inspector.APPLIES))
            if test.is_for_one_thread:
                fields = [inspector.EVERY_LAUNCH, inspector.APPLIES, 0, 0, 0, 0]
                self.always_holds = True
            elif is_overlap or test.want == inspector.CERTAIN:
                return []
            else:
                self.words.add(SEVERAL)
                fields = [SEVERAL, inspector.APPLIES, 0, 0, 0, 0]
        key = ("test", test.hazard.kind, *fields)
        is_new, self.known[key] = key not in self.known, 0
        return [fields] * is_new

    def finish(self, tests: list[list[int]]) -> tuple[int, ...]:
        program = self.program
        program[inspector.WORDS], program[inspector.VARIABLES] = self.count, len(self.variables)
        program[inspector.ARRAYS] = len(program)
        program += (
            item for array in self.numbers for item in self.arrays[array][: inspector.ARRAY_WORDS]
        )
        program[inspector.STEPS] = self.put_list(self.steps, inspector.STEP_WORDS)
        program[inspector.TESTS] = self.put_list(
            (f for fields in tests for f in fields), inspector.TEST_WORDS
        )
        return (*program,)
