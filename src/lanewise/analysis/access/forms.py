"""Linear forms, and conditions on them.

A form is linear in variables, such as a thread's index or a loop's round. Its coefficients are
polynomials in symbols, which are numbers that are known once a launch is: `i * n + j` is a form.
"""

import math
from collections.abc import Iterable, Iterator, KeysView
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from lanewise.abi.sharing import inspector
from lanewise.analysis import uses
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value


class Scope(IntEnum):
    """The threads over which a variable is uniform."""

    LAUNCH = 0
    GROUP = 1
    ROUND = 2  # a group's, while they are in the same round of loops that hold barriers
    THREAD = 3


@dataclass(eq=False)
class Variable:
    """An unknown integer. Its definition holds on every path, and is all that is known of it."""

    number: int
    scope: Scope
    definition: "Condition"
    is_exact: bool = True  # False if it takes values from data, or from unknown arithmetic
    value: Value | None = None  # what it stands for, if it is not exact
    loop: Op | None = None  # the loop whose rounds it counts
    # An argument of which it is a one-to-one function, where the second form is not zero.
    preimage: "tuple[Form, Form] | None" = None
    factors: "tuple[Form, Form] | None" = None  # the two of which it is the product
    is_primed: bool = False  # whether it is a second thread's, in a condition over two


class Symbol(NamedTuple):
    """A word of the launch, or one of `inspector`'s operations on forms without variables."""

    code: int
    a: "Form"
    b: "Form"


WORD = -1
Monomial: TypeAlias = tuple[Symbol, ...]


class Form:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[tuple[Variable, Monomial], int]) -> None:
        self.terms, self._hash = terms, 0

    def __hash__(self) -> int:
        if not self._hash:  # of numbers, since it orders symbols and must hold in any process
            self._hash = hash(frozenset(((v.number, m), f) for (v, m), f in self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.terms == other.terms

    def __add__(self, other: "Form | int") -> "Form":
        terms = dict(self.terms)
        for key, factor in _form(other).terms.items():
            if total := terms.get(key, 0) + factor:
                terms[key] = total
            else:
                del terms[key]
        return Form(terms)

    def __neg__(self) -> "Form":
        return self * -1

    def __sub__(self, other: "Form | int") -> "Form":
        return self + -other

    def __mul__(self, other: "Form | int") -> "Form":
        """The product, of which one factor must be fixed."""
        if isinstance(other, int):
            return Form({key: f * other for key, f in self.terms.items() if other})
        total = ZERO
        for (left, first), factor in other.terms.items():
            products = {
                (right if left is ONE else left, (*sorted(first + second, key=hash),)): f * factor
                for (right, second), f in self.terms.items()
            }
            total += Form(products)
        return total

    @property
    def constant(self) -> int | None:
        return self.terms.get(_UNIT, 0) if len(self.terms) == (_UNIT in self.terms) else None

    @property
    def constant_term(self) -> int:
        return self.terms.get(_UNIT, 0)

    @property
    def residue(self) -> tuple[int, int]:
        """A modulus, or 0, and what the form always is by that modulus."""
        factors = (factor for key, factor in self.terms.items() if key != _UNIT)
        return math.gcd(*factors), self.constant_term

    @property
    def values(self) -> dict[Value, int]:
        """The factor of each value, in a form whose variables all stand for values."""
        return {variable.value: f for (variable, _), f in self.terms.items() if variable.value}

    @property
    def is_fixed(self) -> bool:
        """Whether the launch alone decides it."""
        return all(variable is ONE for variable, _ in self.terms)

    @property
    def variables(self) -> list[Variable]:
        return [variable for variable, _ in self.terms if variable is not ONE]

    @property
    def is_exact(self) -> bool:
        return all(variable.is_exact for variable, _ in self.terms)

    @property
    def scope(self) -> Scope:
        return max((variable.scope for variable, _ in self.terms), default=Scope.LAUNCH)

    def beyond(self, scope: Scope) -> "Form":
        """The terms on which the threads of a scope may differ."""
        return Form({key: f for key, f in self.terms.items() if key[0].scope > scope})

    def coefficients(self) -> dict[Variable, "Form"]:
        """Each variable's coefficient. The constant term is that of `ONE`."""
        found: dict[Variable, Form] = {}
        for (variable, monomial), factor in self.terms.items():
            found.setdefault(variable, Form({})).terms[ONE, monomial] = factor
        return found


class Constraint(NamedTuple):
    """Says that a form is zero, or at least zero."""

    form: Form
    is_equality: bool = False


@dataclass(frozen=True)
class All:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Either:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Unknown:
    """A test that is not linear. It may be true."""

    value: Value


Condition: TypeAlias = Constraint | All | Either | Unknown
# Some alternative holds, each of which is a set of constraints that all hold.
Clause: TypeAlias = tuple[tuple[Constraint, ...], ...]

TRUE, FALSE = All(()), Either(())
ONE = Variable(0, Scope.LAUNCH, TRUE)
_UNIT: tuple[Variable, Monomial] = (ONE, ())
ZERO = Form({})
_MAX_ALTERNATIVES = 12
# The most terms and symbols in a coefficient that is kept multiplied out.
_MAX_COEFFICIENT = 48
# Products are multiplied out to this depth.
_MAX_PRODUCTS = 3


def number(value: int) -> Form:
    return Form({_UNIT: value} if value else {})


def _form(value: Form | int) -> Form:
    return number(value) if isinstance(value, int) else value


def of(variable: Variable) -> Form:
    return Form({(variable, ()): 1})


def unknown(number: int, value: Value) -> Form:
    """A variable that stands for a value, and of which nothing more is known."""
    return of(Variable(number, Scope.THREAD, TRUE, value=value))


def word(position: int) -> Form:
    return Form({(ONE, (Symbol(WORD, number(position), ZERO),)): 1})


def computed(code: int, a: Form | int, b: Form | int) -> Form:
    """An operation of `inspector` on fixed forms."""
    a, b = _form(a), _form(b)
    if a.constant is not None and b.constant is not None:
        if (result := inspector.compute(code, a.constant, b.constant)) != inspector.UNDEFINED:
            return number(result)
    return Form({(ONE, (Symbol(code, a, b),)): 1})


def linear(code: ops.Opcode, a: Form, b: Form) -> Form | None:
    """The result of an operation on its first and last operands, if it is linear in them."""
    match code:
        case ops.CONVERT | ops.BITCAST:
            return a
        case ops.ADD | ops.SUB:
            return a + b if code is ops.ADD else a - b
        case ops.NEG | ops.NOT:
            return -a - (code is ops.NOT)
        case ops.MUL if a.is_fixed or b.is_fixed:
            return a * b
        case ops.SHL if b.is_fixed:
            return a * computed(inspector.SHL, 1, b)
    return None


def polynomial(form: Form, depth: int = _MAX_PRODUCTS) -> dict[tuple[int, ...], Form]:
    """A form with its products multiplied out: the coefficient of each product of variables."""
    found: dict[tuple[int, ...], Form] = {}
    terms: list[tuple[tuple[int, ...], Form]]
    for variable, coefficient in form.coefficients().items():
        terms = [(() if variable is ONE else (variable.number,), coefficient)]
        if variable.factors and depth:
            left, right = (polynomial(part, depth - 1).items() for part in variable.factors)
            if len(left) * len(right) <= _MAX_COEFFICIENT:
                terms = [
                    ((*sorted(u + v),), coefficient * f * g) for u, f in left for v, g in right
                ]
        for key, part in terms:
            found[key] = found.get(key, ZERO) + part
    return {key: part for key, part in found.items() if part != ZERO}


def compact(form: Form) -> Form:
    """Replace each long coefficient with one symbol, since products multiply their lengths."""

    def is_long(part: Form) -> bool:
        return sum(1 + len(monomial) for _, monomial in part.terms) > _MAX_COEFFICIENT

    if not is_long(form):
        return form
    terms: dict[tuple[Variable, Monomial], int] = {}
    for variable, part in form.coefficients().items():
        coefficient = computed(inspector.ADD, part, 0) if is_long(part) else part
        terms |= {(variable, monomial): f for (_, monomial), f in coefficient.terms.items()}
    return Form(terms)


def at_most(a: Form | int, b: Form | int) -> Condition:
    form = _form(b) - a
    return Constraint(form) if form.constant is None else TRUE if form.constant >= 0 else FALSE


def below(a: Form | int, b: Form | int) -> Condition:
    return at_most(_form(a) + 1, b)


def within(index: Form, extent: Form | int) -> Condition:
    return both(at_most(0, index), below(index, extent))


def equal(a: Form | int, b: Form | int) -> Condition:
    form = _form(b) - a
    return Constraint(form, True) if form.constant is None else FALSE if form.constant else TRUE


def unequal(a: Form | int, b: Form | int) -> Condition:
    return either(below(a, b), below(b, a))


def both(*conditions: Condition) -> Condition:
    parts = dict.fromkeys(p for c in conditions for p in (c.parts if isinstance(c, All) else [c]))
    return FALSE if FALSE in parts else next(iter(parts)) if len(parts) == 1 else All((*parts,))


def either(*conditions: Condition) -> Condition:
    flat = (p for c in conditions for p in (c.parts if isinstance(c, Either) else [c]))
    parts = dict.fromkeys(flat)
    return TRUE if TRUE in parts else next(iter(parts)) if len(parts) == 1 else Either((*parts,))


def leaves(condition: Condition) -> Iterator[Constraint | Unknown]:
    if isinstance(condition, All | Either):
        for part in condition.parts:
            yield from leaves(part)
    else:
        yield condition


def constraints(condition: Condition) -> Iterator[Constraint]:
    return (leaf for leaf in leaves(condition) if isinstance(leaf, Constraint))


def closure(forms: Iterable[Form]) -> KeysView[Variable]:
    """The variables of some forms, and those in which they are defined."""
    return uses.closure(
        (variable for form in forms for variable in form.variables),
        lambda variable: (v for c in constraints(variable.definition) for v in c.form.variables),
    )


def _alternatives(condition: Condition) -> list[tuple[Constraint, ...]] | None:
    """A condition in disjunctive normal form, or None if that would be too long."""
    if isinstance(condition, Constraint | Unknown):
        return [(condition,) if isinstance(condition, Constraint) else ()]
    found: list[tuple[Constraint, ...]] = [()] if isinstance(condition, All) else []
    for part in condition.parts:
        if (more := _alternatives(part)) is None:
            return None
        found = [a + b for a in found for b in more] if isinstance(condition, All) else found + more
        found = [()] if () in found else [*dict.fromkeys(found)]
        if len(found) > _MAX_ALTERNATIVES:
            return None
    return found


def clauses(condition: Condition) -> tuple[list[Clause], bool]:
    """A condition as clauses that all hold, and whether none was left out for its size."""
    found: list[Clause] = []
    is_whole = True
    for part in condition.parts if isinstance(condition, All) else [condition]:
        alternatives = _alternatives(part)
        is_whole &= alternatives is not None
        if alternatives is not None and () not in alternatives:
            found.append((*alternatives,) or ((Constraint(number(-1)),),))
    return found, is_whole
