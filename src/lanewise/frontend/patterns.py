"""The `match` statement. Each case is a block that a failed test leaves."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from lanewise.capture import classes
from lanewise.capture.arrays import Indexing
from lanewise.frontend import (
    attributes,
    captures,
    comparisons,
    comprehensions,
    expressions,
    iteration,
    merging,
    optionals,
    protocols,
    references,
    statements,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import lists, storage
from lanewise.frontend.scopes import read_names
from lanewise.frontend.values import (
    Array,
    Handle,
    MaybeNone,
    Number,
    Static,
    Tuple,
    Val,
    is_class,
    is_static,
    is_string,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Value, i64

Require = Callable[[Value], None]
# Classes whose one positional pattern matches the whole subject.
_SELF_MATCHING = (int, float, str, tuple, list)


def match_statement(frame: Frame, node: ast.Match) -> None:
    subject = expressions.evaluate(frame, node.subject)
    after = frame.definition.scope.live(node)
    with merging.block(frame, after) as done:
        for position, case in enumerate(node.cases):
            with merging.block(frame, after | read_names(*node.cases[position + 1 :])) as failed:
                frame.builder.location = frame.definition.locate(case.pattern)
                bindings = _match(frame, case.pattern, subject, failed.require)
                frame.variables = frame.variables | bindings
                if case.guard:
                    failed.require(expressions.condition(frame, case.guard))
                statements.run(frame, case.body)
                done.jump()
        done.jump()


def _match(frame: Frame, pattern: ast.pattern, subject: Val, require: Require) -> dict[str, Val]:
    """Test the subject, and give the names that the pattern binds once all of it has matched."""
    match pattern:
        case ast.MatchValue():
            wanted = expressions.evaluate(frame, pattern.value)
            equals = partial(comparisons.compare, frame, "eq")
            equal = optionals.each_case(frame, equals, subject, wanted, may_raise=False)
            require(conv.truth(frame, equal))
        case ast.MatchSingleton(value=None) if isinstance(subject, MaybeNone):
            require(frame.emit(ops.NOT, subject.is_present))
        case ast.MatchSingleton(value=None):
            require(TRUE if is_static(subject, None) else FALSE)
        case ast.MatchSingleton() | ast.MatchSequence() if isinstance(subject, MaybeNone):
            require(subject.is_present)
            return _match(frame, pattern, subject.payload, require)
        case ast.MatchSingleton():
            require(TRUE if isinstance(subject, Number) and subject.kind.name == "bool" else FALSE)
            equal = comparisons.compare(frame, "eq", subject, number(pattern.value))
            require(conv.truth(frame, equal))
        case ast.MatchAs():
            bound = _match(frame, pattern.pattern, subject, require) if pattern.pattern else {}
            return bound | ({pattern.name: subject} if pattern.name else {})
        case ast.MatchStar():
            return {pattern.name: subject} if pattern.name else {}
        case ast.MatchOr():
            return _alternatives(frame, pattern, subject, require)
        case ast.MatchSequence():
            return _sequence(frame, pattern, subject, require)
        case ast.MatchClass():
            return _instance(frame, pattern, subject, require)
        case _:
            raise frame.error(
                "kernels do not support mapping patterns", "Match a struct or a tuple."
            )
    return {}


def _alternatives(
    frame: Frame, pattern: ast.MatchOr, subject: Val, require: Require
) -> dict[str, Val]:
    block = frame.builder.construct(ops.BLOCK)
    matched = merging.Join(frame, block)
    names: list[str] = []

    with frame.arm(block.regions[0]):
        for option in pattern.patterns:
            with merging.block(frame) as failed:
                bound = _match(frame, option, subject, failed.require)
                names = sorted(bound)
                matched.jump(Tuple(bound[name] for name in names))
        require(FALSE)
    values = matched.close("a name that this pattern binds")
    assert isinstance(values, Tuple)
    return dict(zip(names, values.parts, strict=True))


def _is_sequence(frame: Frame, subject: Val) -> bool:
    if isinstance(subject, Array) and subject.tag.indexing is Indexing.PYTHON:
        raise frame.error("a kernel cannot match a Python buffer against a sequence pattern")
    cls = subject.shown_class if isinstance(subject, Handle) else protocols.class_of(frame, subject)
    if issubclass(cls.obj, tuple):
        protocols.refuse_overrides(frame, cls, "__len__", "__getitem__")
        return True
    return not issubclass(cls.obj, str) and bool(
        protocols.is_subclass(frame, cls, Static(Sequence)).constant  # type: ignore[attr-defined]
    )


def _sequence(
    frame: Frame, pattern: ast.MatchSequence, subject: Val, require: Require
) -> dict[str, Val]:
    require(TRUE if _is_sequence(frame, subject) else FALSE)
    stars = [k for k, part in enumerate(pattern.patterns) if isinstance(part, ast.MatchStar)]
    count = len(pattern.patterns) - len(stars)
    if isinstance(subject, Handle) and not storage.is_list(subject):
        subject = comprehensions.as_list(frame, subject)
    if storage.is_list(subject):
        require(frame.emit(ops.LE if stars else ops.EQ, i64(count), storage.length(frame, subject)))
    if stars:
        items = lists.split(frame, subject, stars[0], count - stars[0]) or []
    else:
        items = iteration.items(frame, subject, count if storage.is_list(subject) else None)
    require(TRUE if len(items) == len(pattern.patterns) else FALSE)
    bound: dict[str, Val] = {}
    for part, item in zip(pattern.patterns, items, strict=True):
        bound |= _match(frame, part, item, require)
    return bound


def _instance(
    frame: Frame, pattern: ast.MatchClass, subject: Val, require: Require
) -> dict[str, Val]:
    cls = expressions.evaluate(frame, pattern.cls)
    if not is_class(cls):
        raise frame.error(f"a class pattern needs a class, not {cls.describe()}")
    is_instance = optionals.each_case(frame, partial(protocols.is_instance, frame), subject, cls)
    require(conv.truth(frame, is_instance))
    if pattern.patterns or pattern.kwd_patterns:
        subject = optionals.required(frame, subject)
    bound: dict[str, Val] = {}
    parts, positional = pattern.patterns, []
    if parts and protocols.role(frame, cls, "__match_args__") != classes.ABSENT:
        names = iteration.items(frame, captures.child(frame, cls, ("attr", "__match_args__")))
        positional = [name.obj for name in names if is_string(name)]
    elif issubclass(cls.obj, _SELF_MATCHING) and len(parts) == 1:
        bound, parts = _match(frame, parts[0], subject, require), []
    if len(parts) > len(positional):
        raise frame.error(f"{cls.obj.__name__}() takes {len(positional)} positional patterns")
    named = zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True)
    for name, part in [*zip(positional, parts, strict=False), *named]:
        field = references.read(frame, attributes.attribute(frame, subject, name))
        bound |= _match(frame, part, field, require)
    return bound
