"""Merges variables where control joins. Each takes one type, promoted as for `+`.

A `schema` is a value that stands for all that may arrive: its leaves are constants where they agree
on one, and placeholders elsewhere.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, NoReturn, TypeVar, cast

from lanewise.frontend import containers, conversions, kinds, optionals, references, times
from lanewise.frontend.arrays import either, literals
from lanewise.frontend.context import Frame, Unreachable
from lanewise.frontend.heap import alignment
from lanewise.frontend.rules import PYTHON, Rules
from lanewise.frontend.values import (
    ABSENT,
    NONE,
    Array,
    Bytes,
    Complex,
    Composite,
    MaybeNone,
    MaybeSet,
    Member,
    Mismatch,
    Number,
    Struct,
    Time,
    Tuple,
    Val,
    holds_handle,
    is_static,
    leaves,
    map_leaves,
    number,
    variable_leaves,
    with_leaves,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Const, Location, Op, Region, Value, Var, const
from lanewise.ir.types import GENERIC

V = TypeVar("V", bound=Val | None)
# The key under which a join carries an expression's value, or a function's result.
RESULT = ".result"
_GENERIC = kinds.BY_NAME[GENERIC.name]

_ONE_TYPE = (
    "A value has one type wherever paths meet: convert them to one, or use two variables.\n"
    "  In place of None for an attribute, a list or an object, use a flag."
)


def _unify_numbers(values: Sequence[Number], rules: Rules) -> Val:
    first = values[0]
    if isinstance(first.ir, Const) and all(
        (v.ir, v.kind, v.literals) == (first.ir, first.kind, first.literals) for v in values
    ):
        return first
    kind = first.kind
    for value in values:
        if value.kind is not kind:
            promoted = _GENERIC if kind.type.is_pointer else rules.promote(kind, value.kind)
            if promoted is None:
                return Mismatch(f"{kind} and {value.kind} values")
            kind = promoted
    spans = [value.literals for value in values if value.literals]
    span = (min(low for low, _ in spans), max(high for _, high in spans)) if spans else None
    if span and kind.is_int and not kind.weak and not kind.type.holds(*span):
        if kind is kinds.U64:
            return Mismatch(f"u64 values and the constant {span[0] if span[0] < 0 else span[1]}")
        kind = kinds.I64
    wraps = next((v.wraps for v in values if v.wraps and v.kind is kind), None)
    return Number(Var(kind.type), kind, span if kind is kinds.INT else None, wraps)


def _as_complex(value: Val) -> Val:
    return Complex([value, number(0.0)]) if isinstance(value, Number) else value


def _as_int(value: Val) -> Val:
    return value.parts[0] if isinstance(value, Member) and issubclass(value.tag.obj, int) else value


def unify_variable(frame: Frame, name: str, values: Sequence[Val | None]) -> Val | None:
    """As `unify`, but a variable or a result of the program's own may take more forms.

    It may become a `MaybeNone` or an `Either`.
    """
    schema = unify(values, frame.rules)
    if isinstance(schema, Mismatch) and (name == RESULT or name.lstrip("^").isidentifier()):
        optional = unify(values, frame.rules, optional=True)
        if not isinstance(optional, Mismatch):
            frame.unit.has_optionals = True
            return optional
        mixed = unify(values, frame.rules, mixing=True)
        if not isinstance(mixed, Mismatch):
            frame.unit.has_either = True
            return mixed
        return optional
    return schema


def unify(
    values: Sequence[Val | None],
    rules: Rules = PYTHON,
    mixing: bool = False,
    optional: bool = False,
) -> Val | None:
    """Find a schema that can hold any of the values. None stands for a variable that is not set."""
    values = [value for value in values if value is not ABSENT]
    present = [v.parts[1] if isinstance(v, MaybeSet) else v for v in values if v is not None]
    if not present:
        return None
    schema = _unify(present, rules, mixing, optional)
    is_set = all(v is not None and not isinstance(v, MaybeSet) for v in values)
    if is_set or isinstance(schema, Mismatch):
        return schema
    return MaybeSet([Number(Var(kinds.BOOL.type), kinds.BOOL), schema])


def _unify_optionals(values: Sequence[Val], rules: Rules) -> Val:
    payloads = [payload for payload in map(optionals.payload_of, values) if payload is not ABSENT]
    schema = _unify(payloads, rules, optional=True) if payloads else ABSENT
    if isinstance(schema, Mismatch):
        return schema
    if not optionals.can_be_payload(schema):
        return Mismatch(f"{schema.describe()} and None")
    return MaybeNone([Number(Var(kinds.BOOL.type), kinds.BOOL), schema])


def _unify(
    values: Sequence[Val], rules: Rules, mixing: bool = False, optional: bool = False
) -> Val:
    if mixing:
        values = either.alike([value for value in values if value is not ABSENT])
    first = values[0]
    if mismatch := next((value for value in values if isinstance(value, Mismatch)), None):
        return mismatch
    if MaybeNone in map(type, values) or (optional and 0 < values.count(NONE) < len(values)):
        return _unify_optionals(values, rules)
    if len({(type(value), getattr(value, "tag", None)) for value in values}) > 1:
        values = containers.alike(references.alike(times.alike([*map(_as_int, values)])))
        if any(isinstance(value, Complex) for value in values):
            values = [_as_complex(value) for value in values]
        first = values[0]
    for value in values:
        if type(value) is not type(first) or not _same_form(first, value):
            return Mismatch(
                f"{first.describe()} and {value.describe()}", references.meeting(values)
            )
    if isinstance(first, Number):
        return _unify_numbers(values, rules)  # type: ignore[arg-type]
    if not isinstance(first, Composite):
        return first
    columns = zip(*(v.parts for v in values), strict=True)  # type: ignore[attr-defined]
    optional = optional and type(first) in (Tuple, Struct)
    parts = [_unify(column, rules, mixing, optional) for column in columns]
    if mismatch := next((part for part in parts if isinstance(part, Mismatch)), None):
        return mismatch
    if isinstance(first, Complex) and parts[0].kind is not parts[1].kind:  # type: ignore[attr-defined]
        part = _unify([*parts, number(0.0)], rules)
        parts = [part, part]
    if isinstance(first, Complex) and parts[0].kind not in kinds.COMPLEX_NAMES:  # type: ignore[attr-defined]
        parts = [Number(Var(kinds.F32.type), kinds.F32)] * 2
    schema = first.with_parts(parts)
    schema.sites = schema.sites.union(*(v.sites for v in values))  # type: ignore[attr-defined]
    return schema


def _same_form(a: Val, b: Val) -> bool:
    if isinstance(a, Composite) and isinstance(b, Composite):
        return a.tag == b.tag and len(a.parts) == len(b.parts)
    return isinstance(a, Number) or a == b


def loosen(value: Val) -> Val:
    """Make the schema of a variable that a loop assigns. Only an array's layout stays constant."""
    if isinstance(value, Array | Bytes):
        return map_leaves(value, lambda leaf: leaf if isinstance(leaf.ir, Const) else _open(leaf))
    if isinstance(value, Composite):
        return value.with_parts(map(loosen, value.parts))
    return map_leaves(value, _open)


def _open(leaf: Number) -> Number:
    return Number(Var(leaf.ir.type), leaf.kind, leaf.literals, leaf.wraps)


def coerce(frame: Frame, value: Val | None, schema: Val) -> Iterator[Value]:
    """Yield the IR that `value` puts in each placeholder of a schema."""
    value = None if value is ABSENT else value
    if isinstance(schema, MaybeSet):
        if isinstance(value, MaybeSet):
            is_set, value = value.parts
            yield is_set.ir
        else:
            yield FALSE if value is None else TRUE
        yield from coerce(frame, value, schema.parts[1])
    elif value is None:
        yield from (const(ir.type, 0) for ir in variable_leaves(schema))
    elif isinstance(schema, MaybeNone):
        is_present = FALSE if is_static(value, None) else TRUE
        yield value.is_present if isinstance(value, MaybeNone) else is_present
        yield from coerce(frame, optionals.payload_of(value), schema.payload)
    elif isinstance(schema, Number):
        if schema.kind is _GENERIC and isinstance(value, Number):
            yield generic(frame, value.ir)
        elif not isinstance(schema.ir, Const):
            yield conversions.convert(frame, conversions.as_number(frame, value), schema.kind).ir
    elif isinstance(schema, Composite):
        if isinstance(schema, Complex):
            value = _as_complex(_as_int(value))
        elif isinstance(schema, either.Either):
            value = either.wrapped(value) or value
        elif isinstance(schema, Time):
            value = times.cast(frame, value, schema.tag)
        elif isinstance(schema, Array) and isinstance(value, Tuple):
            value = literals.as_array(frame, value, schema.tag)
        for part, inner in zip(value.parts, schema.parts, strict=True):  # type: ignore[attr-defined]
            yield from coerce(frame, part, inner)


def generic(frame: Frame, pointer: Value) -> Value:
    return pointer if pointer.type is GENERIC else frame.emit(ops.TO_GENERIC, pointer)


def mismatch_error(frame: Frame, subject: str, mismatch: Mismatch) -> Exception:
    references.refer(frame.unit, mismatch.sites)
    return frame.error(f"{subject} cannot be both {mismatch.complaint}", _ONE_TYPE)


def merged(frame: Frame, values: Sequence[Val], subject: str) -> Val:
    schema = _unify(values, frame.rules)
    if isinstance(schema, Mismatch):
        raise mismatch_error(frame, subject, schema)
    return schema


def is_live(name: str, live: Container[str] | None) -> bool:
    """Whether a variable is needed. A hidden one, whose name no program can spell, always is."""
    return live is None or name in live or not name[0].isidentifier()


class Edge(NamedTuple):
    region: Region
    variables: dict[str, Val]
    location: Location | None


class Join:
    """A point where control joins. The regions that jump to it stay open until types are known."""

    def __init__(self, frame: Frame, construct: Op, live: Container[str] | None = None) -> None:
        """`live` names the variables to keep; None keeps all."""
        self.frame, self.construct, self.live = frame, construct, live
        self.before, self.clauses = frame.variables, len(frame.shadows)
        self.edges: list[Edge] = []

    def jump(self, result: Val | None = None) -> NoReturn:
        frame = self.frame
        variables = frame.variables_outside(self.clauses)
        variables = variables if result is None else {**variables, RESULT: result}
        frame.unit.jumps.append((self, len(self.edges)))
        self.edges.append(Edge(frame.builder.region, variables, frame.builder.location))
        raise Unreachable

    def require(self, condition: Value) -> None:
        """Jump here unless the condition holds."""
        branch(self.frame, condition, lambda: None, self.jump)

    def patch(self, code: ops.Opcode, schemas: dict[str, Val]) -> None:
        """End each waiting region with its jump."""
        builder, location = self.frame.builder, self.frame.builder.location
        for region, variables, builder.location in self.edges:
            with builder.resumed(region):
                try:
                    values = [
                        value
                        for name, schema in schemas.items()
                        for value in coerce(self.frame, variables.get(name), schema)
                    ]
                except Unreachable:
                    continue
                builder.jump(code, self.construct, *values)
        builder.location = location

    def _pad(self, schemas: dict[str, Val]) -> None:
        outer = Tuple([*self.before.values(), *self.frame.captured.values()])
        at_hand = set(variable_leaves(outer))
        for name, schema in schemas.items():
            column = [edge.variables.get(name, ABSENT) for edge in self.edges]
            for k, value in enumerate(optionals.padded(column, schema, at_hand)):
                if value is not column[k]:
                    edge = self.edges[k]
                    self.edges[k] = edge._replace(variables=edge.variables | {name: value})

    def close(self, subject: str = "this expression") -> Val | None:
        """Go on after the construct with the merged variables, and return the merged result."""
        frame = self.frame
        if frame.unit.objects:
            self.edges = alignment.at_join(frame, self.edges, self.before, self.live)
        if not self.edges:
            frame.stop()
        variables, schemas = {}, {}
        for name in {name: None for edge in self.edges for name in edge.variables}:
            column = [edge.variables.get(name) for edge in self.edges]
            if name in self.before and all(value is self.before[name] for value in column):
                variables[name] = self.before[name]
            elif is_live(name, self.live):
                if (schema := unify_variable(frame, name, column)) is not None:
                    schemas[name] = schema
        if isinstance(mismatch := schemas.get(RESULT), Mismatch):
            raise mismatch_error(frame, subject, mismatch)
        if frame.unit.has_optionals:
            self._pad(schemas)
        self.patch(ops.EXIT, schemas)
        self.construct.results = results = fresh_variables(schemas, self.construct)
        supply = iter(results)
        variables |= {name: with_leaves(schema, supply) for name, schema in schemas.items()}
        result = variables.pop(RESULT, None)
        frame.variables = variables
        return result


def label(name: str) -> str:
    """Give the part of a variable's name that a user would know."""
    return name.rpartition(".")[2].lstrip("#") if name[0] == "@" else name.lstrip("^.")


def fresh_variables(schemas: dict[str, Val], owner: Op) -> list[Var]:
    return [
        Var(ir.type, label(name), owner)
        for name, schema in schemas.items()
        for ir in variable_leaves(schema)
    ]


@contextmanager
def block(frame: Frame, live: Container[str] | None = None) -> Iterator[Join]:
    """Translate into a block, and go on after it. Every path must leave by a `Join`."""
    construct = frame.builder.construct(ops.BLOCK)
    join = Join(frame, construct, live)
    with frame.arm(construct.regions[0]):
        yield join
    join.close()


def branch(
    frame: Frame,
    condition: Value,
    yes: Callable[[], V],
    no: Callable[[], V],
    live: Container[str] | None = None,
) -> V:
    """Translate an `if`, as a statement or an expression. A side that cannot run is not read."""
    if isinstance(condition, Const):
        return yes() if condition is TRUE else no()
    construct = frame.builder.construct(ops.IF, condition)
    join = Join(frame, construct, live)
    for region, side in zip(construct.regions, (yes, no), strict=True):
        with frame.arm(region):
            join.jump(side())
    return cast(V, join.close())


def select(frame: Frame, condition: Value, yes: Val, no: Val) -> Val:
    """Choose between values that are already computed."""
    if isinstance(condition, Const):
        return yes if condition is TRUE else no
    if holds_handle(yes) or holds_handle(no) or is_static(yes, None) != is_static(no, None):
        return branch(frame, condition, lambda: yes, lambda: no)
    schema = merged(frame, [yes, no], "this expression")
    if any(leaf.kind is kinds.INT for leaf in (*leaves(yes), *leaves(no))) and any(
        leaf.kind.is_int and not leaf.kind.weak for leaf in leaves(schema)
    ):  # an `int` must fit the narrower type only if it is the one chosen
        return branch(frame, condition, lambda: yes, lambda: no)
    pairs = [*zip(coerce(frame, yes, schema), coerce(frame, no, schema), strict=True)]
    return with_leaves(schema, (frame.emit(ops.SELECT, condition, a, b) for a, b in pairs))
