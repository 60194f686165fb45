"""What a rule may use at one point of a random kernel, and the tables of rules."""

import itertools
import random
from dataclasses import dataclass, field, replace

from tests.fuzz.tree import Expr, Stmt
from tests.harness.devices import HOST_TRAITS, Traits

EXPRESSIONS = []
STATEMENTS = []
# Statements that a whole group runs together.
STEPS = []
# The rules that a kernel uses only if it has the feature, such as "warps".
NEEDS = {}


def expression(weight, types, needs=None):
    """Register `rule(scope, type, depth)`, which returns an Expr, or None to decline."""

    def register(rule):
        EXPRESSIONS.append((rule, weight, types))
        NEEDS[rule] = needs
        return rule

    return register


def statement(weight, nests=False, needs=None, table=STATEMENTS):
    """Register `rule(scope)`, which returns a list of Stmts, or None to decline."""

    def register(rule):
        table.append((rule, weight, nests))
        NEEDS[rule] = needs
        return rule

    return register


def step(weight, nests=False, needs="groups"):
    """Register a statement for a place that every thread of the group reaches."""
    return statement(weight, nests, needs, STEPS)


def some_taste(rng, *features):
    rules = [rule for rule, *_ in EXPRESSIONS + STATEMENTS + STEPS]
    return {r: rng.choice((0.05, 1, 1, 1, 3)) for r in rules if NEEDS[r] in (None, *features)}


@dataclass(frozen=True)
class Variable:
    """Any scalar that has a name: a local, a parameter, `p.x`, `t[0]`, or a thread's element."""

    name: str
    type: str
    bits: int = 0
    mutable: bool = False
    uniform: bool = False

    def read(self):
        return Expr(self.type, self.name, bits=self.bits)


@dataclass(frozen=True)
class Array:
    """An array or view that is not empty. Only one that the thread owns may be written."""

    name: str
    type: str
    rank: int
    owned: bool = False
    # Whether its shape is the launch's, so that the thread's own indices are in bounds.
    like_launch: bool = False
    uniform: bool = False


@dataclass(frozen=True)
class Axis:
    index: str
    extent: str


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Variable | Array, ...]
    result: str
    # The text of any arguments that come first and are the same at every call.
    leading: tuple[str, ...] = ()


@dataclass(frozen=True)
class Aggregate:
    """A variable that holds a struct or a tuple. `make` has one `{}` for each item."""

    name: str
    make: str
    items: tuple[str, ...]
    fields: tuple[str, ...] = ()
    mutable: bool = True


@dataclass
class Unit:
    """What all the scopes of one kernel share."""

    rng: random.Random
    types: list[str]
    # The chance of leaving out a guard, so that a check may fail.
    risk: float
    # Each kernel favours a few rules and drops others, which finds more than an even mix does.
    taste: dict
    statements_left: int
    traits: Traits = HOST_TRAITS
    definitions: list[Stmt] = field(default_factory=list)
    options: dict = field(default_factory=lambda: {"math": "exact"})
    # The one kind of failure that a kernel with groups may have, if any.
    failure: str | None = None
    counter: itertools.count = field(default_factory=itertools.count)


@dataclass
class Scope:
    unit: Unit
    names: list = field(default_factory=list)
    # The type that `return` gives here, or None in the kernel itself.
    result: str | None = None
    loops: int = 0
    depth: int = 0
    # Whether some threads may not be here.
    divergent: bool = False
    # The jump that only some threads may take out of here. None where they would miss a barrier.
    escape: str | None = "return"

    @property
    def rng(self):
        return self.unit.rng

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def risky(self):
        return self.chance(self.unit.risk)

    def fresh(self, prefix):
        return f"{prefix}{next(self.unit.counter)}"

    def some_type(self):
        return self.rng.choice(self.unit.types)

    def has(self, *types):
        """Whether the device computes in these types as Python does."""
        return self.unit.traits.doubles or not {"f64", "float"} & {*types}

    def find(self, kind, **wanted):
        """A random name of a kind with the wanted attributes, recent ones first; or None."""
        found = [
            name
            for name in self.names
            if isinstance(name, kind) and all(getattr(name, k) == v for k, v in wanted.items())
        ]
        return self.rng.choices(found, range(2, len(found) + 2))[0] if found else None

    def inner(self, **changes):
        """The scope of a nested block, whose new names are not seen outside it."""
        return replace(self, **{"names": list(self.names), "depth": self.depth + 1, **changes})

    def uniform(self):
        """The scope in which every expression has one value for all threads."""
        return replace(self, names=[n for n in self.names if getattr(n, "uniform", False)])

    def expr(self, type, depth=2):
        rules = [(rule, weight) for rule, weight, types in EXPRESSIONS if type in types]
        if depth <= 0 or self.chance(0.15):
            rules = rules[:1]  # the first rule is the leaf, which never declines
        return self._apply(rules, type, depth - 1)

    def block(self, length, table=STATEMENTS):
        body = []
        for _ in range(length):
            self.unit.statements_left -= 1
            may_nest = self.depth < MAX_DEPTH and self.unit.statements_left > 0
            body += self._apply([(r, w) for r, w, nests in table if may_nest or not nests])
        return body

    def _apply(self, rules, *arguments):
        weights = [weight * self.unit.taste.get(rule, 0) for rule, weight in rules]
        while True:
            ((rule, _),) = self.rng.choices(rules, weights)
            made = rule(self, *arguments)
            if made is not None:
                return made


MAX_DEPTH = 5
