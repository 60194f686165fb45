"""Arithmetic that is not linear, as forms over new variables with linear definitions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lanewise.abi.sharing.inspector import AND, FLOORDIV, LT, MAX, MIN, REQUIRE
from lanewise.analysis.access import forms
from lanewise.analysis.access.forms import (
    Condition,
    Form,
    Scope,
    Variable,
    at_most,
    below,
    both,
    computed,
    either,
    equal,
    number,
)
from lanewise.ir.types import Type

# Sums of indices with factors and a constant up to these are taken to fit in 32 bits.
_SMALL_FACTOR, _SMALL_OFFSET = 256, 1 << 24
_MAX_RUNS = 6


class Arithmetic:
    def __init__(self, numbers: Iterator[int]) -> None:
        self.numbers = numbers
        self._known: dict[Any, Form] = {}

    def variable(self, scope: Scope, define: Callable[[Form], Condition], **traits: Any) -> Form:
        made = Variable(next(self.numbers), scope, forms.TRUE, **traits)
        made.definition = define(forms.of(made))
        return forms.of(made)

    def _derived(
        self, key: Any, inputs: Sequence[Form], define: Callable[[Form], Condition], scope: Scope
    ) -> Form:
        if key not in self._known:
            scope = max([scope, *(form.scope for form in inputs)])
            is_exact = all(form.is_exact for form in inputs)
            self._known[key] = self.variable(scope, define, is_exact=is_exact)
        return self._known[key]

    def choice(self, key: Any, cases: Sequence[tuple[Condition, Form]], scope: Scope) -> Form:
        """The form of whichever case holds, as one always must."""
        cases = [case for case in cases if case[0] != forms.FALSE]
        if len({form for _, form in cases}) == 1:
            return cases[0][1]
        return self._derived(
            key,
            [form for _, form in cases],
            lambda x: either(*(both(holds, equal(x, form)) for holds, form in cases)),
            scope,
        )

    def product(self, a: Form, b: Form) -> Form:
        """`a * b`, with an unknown for `a` times each variable of `b`, unless `a` is fixed."""
        total = forms.ZERO
        for variable, factor in b.coefficients().items():
            if a.is_fixed or variable is forms.ONE:
                total += a * (forms.of(variable) * factor)
                continue
            if (key := ("product", a, variable)) not in self._known:
                scope = max(a.scope, variable.scope)
                traits = {"is_exact": False, "factors": (a, forms.of(variable))}
                self._known[key] = self.variable(scope, lambda _: forms.TRUE, **traits)
            total += self._known[key] * factor
        return total

    def least(self, a: Form, b: Form) -> Form:
        if a.is_fixed and b.is_fixed:
            return computed(MIN, a, b)
        cases = [(at_most(a, b), a), (below(b, a), b)]
        return self.choice(("least", a, b), cases, max(a.scope, b.scope))

    def greatest(self, a: Form, b: Form) -> Form:
        if a.is_fixed and b.is_fixed:
            return computed(MAX, a, b)
        return a + b - self.least(a, b) if (a - b).constant is not None else -self.least(-a, -b)

    def divide(self, x: Form, divisor: Form) -> tuple[Form, Form]:
        """Python's `divmod`, for a fixed divisor. Zero is taken for one."""
        divisor += number(1) - computed(LT, 0, divisor) - computed(LT, divisor, 0)
        if divisor.constant and not any(f % divisor.constant for f in x.terms.values()):
            return Form({key: f // divisor.constant for key, f in x.terms.items()}), forms.ZERO
        if x.is_fixed:
            quotient = computed(FLOORDIV, x, divisor)
        else:
            low, high = (computed(MIN, divisor + 1, 0), computed(MAX, divisor - 1, 0))
            quotient = self._derived(
                ("divide", x, divisor),
                [x],
                lambda q: both(at_most(low, x - q * divisor), at_most(x - q * divisor, high)),
                Scope.LAUNCH,
            )
        return quotient, x - quotient * divisor

    def masked(self, x: Form, mask: Form) -> Form | None:
        """`x & mask`, for a fixed mask. One that comes with the launch must be one run of ones."""
        if x.is_fixed:
            return computed(AND, x, mask)
        bits = mask.constant
        if bits is None:
            return self._run(x, mask)
        total = forms.ZERO
        for _ in range(_MAX_RUNS):
            if not bits:
                return total
            rest = bits & bits + (bits & -bits)
            total, bits = total + self._run(x, number(bits - rest)), rest
        return None

    def _run(self, x: Form, mask: Form) -> Form:
        low = computed(AND, mask, -mask)
        high = mask + low  # the bit above the run, which is zero if the run has no end
        is_one_run = computed(LT, computed(AND, high, high - 1), 1)
        is_one_run *= computed(LT, -1, high)
        low = computed(REQUIRE, low, is_one_run)
        return x * computed(LT, mask, 0) + self.divide(x, high)[1] - self.divide(x, low)[1]

    def wrapped(self, x: Form, type_: Type) -> Form:
        if type_.bits == 64 or (type_.bits == 32 and _is_modest(x, type_)):
            return x
        return self.divide(x - type_.low, number(1 << type_.bits))[1] + type_.low


def _is_modest(x: Form, type_: Type) -> bool:
    """Whether a form is taken to fit in 32 bits. Fewer unsigned ones are, since they often wrap."""
    is_signed = type_.kind == "i"

    def fits(variable: Variable, monomial: forms.Monomial, factor: int) -> bool:
        if factor < 0 and not is_signed:
            return False
        if variable is not forms.ONE:
            return not monomial and abs(factor) <= _SMALL_FACTOR
        if monomial:
            return is_signed and len(monomial) == 1 and abs(factor) <= _SMALL_FACTOR
        return -_SMALL_FACTOR <= factor < _SMALL_OFFSET

    return all(fits(*key, factor) for key, factor in x.terms.items())
