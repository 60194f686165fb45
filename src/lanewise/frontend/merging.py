"""Where control joins, each variable takes one type, promoted as for `+`."""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple, NoReturn

from lanewise.frontend import containers, conversions, kinds, subarrays
from lanewise.frontend.context import Frame, Leave
from lanewise.frontend.values import (
    Array,
    Clash,
    Complex,
    Composite,
    Maybe,
    Member,
    Number,
    Val,
    leaves,
    map_leaves,
    number,
    variable_leaves,
    with_leaves,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Const, Location, Op, Region, Value, Var, const

# The key under which a join carries an expression's value, or a function's result.
RESULT = ".result"

_ONE_TYPE = (
    "A value has one type wherever paths meet: convert them to one, or use two variables.\n"
    "  In place of None, use a flag or a value such as -1."
)


def _unify_numbers(values: Sequence[Number]) -> Val:
    first = values[0]
    if isinstance(first.ir, Const) and all(
        (v.ir, v.kind, v.literals) == (first.ir, first.kind, first.literals) for v in values
    ):
        return first
    kind = first.kind
    for value in values:
        if value.kind is not kind:
            promoted = None if kind.type.is_pointer else kinds.promote(kind, value.kind)
            if promoted is None:
                what = "memory" if kind.type.is_pointer else "values"
                return Clash(f"{kind} and {value.kind} {what}")
            kind = promoted
    spans = [value.literals for value in values if value.literals]
    span = (min(low for low, _ in spans), max(high for _, high in spans)) if spans else None
    if span and kind.is_int and not kind.weak and not kind.type.holds(*span):
        if kind is kinds.U64:
            return Clash(f"u64 values and the constant {span[0] if span[0] < 0 else span[1]}")
        kind = kinds.I64
    wraps = next((v.wraps for v in values if v.wraps and v.kind is kind), None)
    return Number(Var(kind.type), kind, span if kind is kinds.INT else None, wraps)


def _as_complex(value: Val) -> Val:
    return Complex([value, number(0.0)]) if isinstance(value, Number) else value


def _as_plain(value: Val) -> Val:
    if isinstance(value, Member) and issubclass(value.tag.obj, int):
        code: Val = value.parts[0]
        return code
    return value


def unify(values: Sequence[Val | None]) -> Val | None:
    """A pattern that can hold any of the values; None stands for a variable that is not set.

    Its leaves are constants where the values agree on one, and placeholders elsewhere.
    """
    present = [v.parts[1] if isinstance(v, Maybe) else v for v in values if v is not None]
    if not present:
        return None
    pattern = _unify(present)
    if isinstance(pattern, Clash) or all(
        v is not None and not isinstance(v, Maybe) for v in values
    ):
        return pattern
    return Maybe([Number(Var(kinds.BOOL.type), kinds.BOOL), pattern])


def _unify(values: Sequence[Val]) -> Val:
    first = values[0]
    if clash := next((value for value in values if isinstance(value, Clash)), None):
        return clash
    if len({(type(value), getattr(value, "tag", None)) for value in values}) > 1:
        values = containers.alike(subarrays.alike([_as_plain(value) for value in values]))
        if any(isinstance(value, Complex) for value in values):
            values = [_as_complex(value) for value in values]
        first = values[0]
    for value in values:
        if type(value) is not type(first) or not _same_form(first, value):
            return Clash(f"{first.describe()} and {value.describe()}")
    if isinstance(first, Number):
        return _unify_numbers(values)  # type: ignore[arg-type]
    if not isinstance(first, Composite):
        return first
    parts = [_unify(column) for column in zip(*(v.parts for v in values), strict=True)]  # type: ignore[attr-defined]
    if clash := next((part for part in parts if isinstance(part, Clash)), None):
        return clash
    if isinstance(first, Complex) and parts[0].kind is not parts[1].kind:  # type: ignore[attr-defined]
        part = _unify([*parts, number(0.0)])
        parts = [part, part]
    if isinstance(first, Complex) and parts[0].kind not in kinds.COMPLEX_NAMES:  # type: ignore[attr-defined]
        parts = [Number(Var(kinds.F32.type), kinds.F32)] * 2
    return first.with_parts(parts)


def _same_form(a: Val, b: Val) -> bool:
    if isinstance(a, Composite) and isinstance(b, Composite):
        return a.tag == b.tag and len(a.parts) == len(b.parts)
    return isinstance(a, Number) or a == b


def loosen(value: Val) -> Val:
    """The pattern of a variable that a loop assigns. Only an array's layout may stay constant."""
    if isinstance(value, Array) or not isinstance(value, Composite):
        keep = not isinstance(value, Number)
        return map_leaves(
            value, lambda leaf: leaf if keep and isinstance(leaf.ir, Const) else _open(leaf)
        )
    return value.with_parts(map(loosen, value.parts))


def _open(leaf: Number) -> Number:
    return Number(Var(leaf.ir.type), leaf.kind, leaf.literals, leaf.wraps)


def coerce(frame: Frame, value: Val | None, pattern: Val) -> Iterator[Value]:
    """The IR that `value` puts in each placeholder of a pattern made by `unify`."""
    if isinstance(pattern, Maybe):
        is_set = value.parts[0].ir if isinstance(value, Maybe) else FALSE if value is None else TRUE
        yield is_set
        yield from coerce(
            frame, value.parts[1] if isinstance(value, Maybe) else value, pattern.parts[1]
        )
    elif value is None:
        yield from (const(ir.type, 0) for ir in variable_leaves(pattern))
    elif isinstance(pattern, Number):
        if not isinstance(pattern.ir, Const):
            yield conversions.convert(frame, conversions.as_number(frame, value), pattern.kind).ir
    elif isinstance(pattern, Composite):
        value = _as_complex(_as_plain(value)) if isinstance(pattern, Complex) else value
        for part, inner in zip(value.parts, pattern.parts, strict=True):  # type: ignore[attr-defined]
            yield from coerce(frame, part, inner)


def clash_error(frame: Frame, subject: str, clash: Clash) -> Exception:
    return frame.error(f"{subject} cannot be both {clash.complaint}", _ONE_TYPE)


def merged(frame: Frame, values: Sequence[Val], subject: str) -> Val:
    pattern = _unify(values)
    if isinstance(pattern, Clash):
        raise clash_error(frame, subject, pattern)
    return pattern


class Arrival(NamedTuple):
    region: Region
    variables: dict[str, Val]
    location: Location | None


class Join:
    """The jumps to one point. Their regions stay open until all of their types are known."""

    def __init__(self, frame: Frame, construct: Op, live: Container[str] | None = None) -> None:
        """`live` names the variables to keep; None keeps all."""
        self.frame, self.construct, self.live = frame, construct, live
        self.before = frame.variables
        self.arrivals: list[Arrival] = []

    def arrive(self, result: Val | None = None) -> NoReturn:
        frame = self.frame
        variables = frame.variables if result is None else {**frame.variables, RESULT: result}
        self.arrivals.append(Arrival(frame.builder.region, variables, frame.builder.location))
        raise Leave

    def wants(self, name: str) -> bool:
        return self.live is None or name.startswith(".") or name in self.live

    def patch(self, code: ops.Opcode, patterns: dict[str, Val]) -> None:
        """End each waiting region with its jump."""
        builder, location = self.frame.builder, self.frame.builder.location
        for region, variables, builder.location in self.arrivals:
            with builder.resumed(region):
                try:
                    values = [
                        value
                        for name, pattern in patterns.items()
                        for value in coerce(self.frame, variables.get(name), pattern)
                    ]
                except Leave:
                    continue
                builder.jump(code, self.construct, *values)
        builder.location = location

    def close(self, subject: str = "this expression") -> Val | None:
        """Go on after the construct with the merged variables, and return the merged result."""
        frame = self.frame
        if not self.arrivals:
            frame.stop()
        variables, patterns = {}, {}
        for name in {name: None for arrival in self.arrivals for name in arrival.variables}:
            column = [arrival.variables.get(name) for arrival in self.arrivals]
            if name in self.before and all(value is self.before[name] for value in column):
                variables[name] = self.before[name]
            elif self.wants(name) and (pattern := unify(column)) is not None:
                patterns[name] = pattern
        if isinstance(clash := patterns.get(RESULT), Clash):
            raise clash_error(frame, subject, clash)
        self.patch(ops.EXIT, patterns)
        self.construct.results = results = fresh_variables(patterns, self.construct)
        supply = iter(results)
        variables |= {name: with_leaves(pattern, supply) for name, pattern in patterns.items()}
        result = variables.pop(RESULT, None)
        frame.variables = variables
        return result


def fresh_variables(patterns: dict[str, Val], owner: Op) -> list[Var]:
    return [
        Var(ir.type, name.lstrip("."), owner)
        for name, pattern in patterns.items()
        for ir in variable_leaves(pattern)
    ]


def choose(frame: Frame, condition: Value, yes: Callable[[], Val], no: Callable[[], Val]) -> Val:
    """`yes() if condition else no()`, translating only what can run."""
    if isinstance(condition, Const):
        return yes() if condition is TRUE else no()
    construct = frame.builder.construct(ops.IF, condition)
    join = Join(frame, construct)
    for region, side in zip(construct.regions, (yes, no), strict=True):
        with frame.arm(region):
            join.arrive(side())
    result = join.close()
    assert result is not None
    return result


def select(frame: Frame, condition: Value, yes: Val, no: Val) -> Val:
    """`choose` between values that are already computed."""
    if isinstance(condition, Const):
        return yes if condition is TRUE else no
    pattern = merged(frame, [yes, no], "this expression")
    if any(leaf.kind is kinds.INT for leaf in (*leaves(yes), *leaves(no))) and any(
        leaf.kind.is_int and not leaf.kind.weak for leaf in leaves(pattern)
    ):  # an `int` must fit the narrower type only if it is the one chosen
        return choose(frame, condition, lambda: yes, lambda: no)
    pairs = [*zip(coerce(frame, yes, pattern), coerce(frame, no, pattern), strict=True)]
    return with_leaves(pattern, (frame.emit(ops.SELECT, condition, a, b) for a, b in pairs))
