"""Comparisons, which are exact between integers of any types."""

import enum
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lanewise.capture import classes
from lanewise.capture.arrays import Indexing
from lanewise.frontend import (
    arithmetic,
    attributes,
    byte_strings,
    calls,
    captured,
    captures,
    complexes,
    enums,
    folds,
    iteration,
    kinds,
    merging,
    optionals,
    protocols,
    subclasses,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import literals, ufuncs, vectors
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import lists, objects, pools, storage
from lanewise.frontend.operator_table import CODES, SYMBOLS
from lanewise.frontend.values import (
    Array,
    Handle,
    MaybeNone,
    Member,
    Number,
    Range,
    Shaped,
    Slice,
    Static,
    Struct,
    Text,
    Tuple,
    Val,
    boolean,
    holds_iterator,
    is_static,
    is_string,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import FALSE, TRUE, Value, const, i64

_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def _emit(frame: Frame, name: str, a: Value, b: Value) -> Value:
    if name in ("gt", "ge"):
        name, a, b = _MIRRORED[name], b, a
    return frame.emit(CODES[name], a, b)


def _known(name: str, a: object, b: object) -> Value:
    return const(types.BOOL, getattr(operator, name)(a, b))


def compare_numbers(frame: Frame, name: str, a: Number, b: Number) -> Value:
    for side in (a, b):
        conv.note_wrap(frame, side, "compared")
    if a.kind is b.kind is kinds.BOOL and name in ("eq", "ne"):
        return _emit(frame, name, a.ir, b.ir)
    if a.kind.weak and b.kind.weak and a.constant is not None and b.constant is not None:
        return _known(name, a.constant, b.constant)
    if not (a.kind.is_float or b.kind.is_float):
        return _compare_integers(frame, name, a, b)
    if {a.kind, b.kind} == {kinds.INT, kinds.FLOAT}:
        mirrored = a.kind is kinds.FLOAT
        whole, real = (b, a) if mirrored else (a, b)
        return _compare_exactly(frame, _MIRRORED[name] if mirrored else name, whole, real)
    kind = arithmetic.common_kind(frame, a, b)
    x, y = (conv.widen_half(frame, conv.convert(frame, side, kind)) for side in (a, b))
    return _emit(frame, name, x, y)


def _compare_integers(frame: Frame, name: str, a: Number, b: Number) -> Value:
    if a.kind is kinds.INT and a.constant is not None:
        name, a, b = _MIRRORED[name], b, a
    if b.kind is kinds.INT and b.constant is not None and a.kind is not kinds.BOOL:
        if not a.kind.type.holds(b.constant, b.constant):
            return _compare_with_huge(frame, name, a, b.constant)
        return _emit(frame, name, a.ir, const(a.kind.type, b.constant))
    left, right = (side if side is kinds.BOOL else kinds.strong(side) for side in (a.kind, b.kind))
    if kind := kinds.promote(left, right):
        return _emit(frame, name, *(frame.builder.convert(side.ir, kind.type) for side in (a, b)))
    if a.kind is kinds.U64:
        name, a, b = _MIRRORED[name], b, a
    negative = frame.emit(ops.LT, a.ir, const(a.kind.type, 0))
    otherwise = _emit(frame, name, frame.builder.convert(a.ir, types.U64), b.ir)
    return frame.emit(ops.SELECT, negative, _known(name, -1, 0), otherwise)


def _compare_with_huge(frame: Frame, name: str, a: Number, bound: int) -> Value:
    """Compare with a constant beyond the type. An `int` must still be checked for overflow."""
    if a.kind is kinds.INT:
        nearest = min(max(bound, 2**63), 2**64 - 1)
        holds = _emit(frame, name, a.ir, conv.convert(frame, number(nearest), kinds.INT).ir)
        if nearest == bound:
            return holds
    return _known(name, 0, bound)


def _compare_exactly(frame: Frame, name: str, whole: Number, real: Number) -> Value:
    """Compare an `int` with a `float` as Python does, without rounding it."""
    emit, near = frame.emit, conv.convert(frame, whole, kinds.FLOAT)
    plain = _emit(frame, name, near.ir, real.ir)
    if whole.constant is not None:
        tie = _known(name, whole.constant, near.constant)
        is_exact = whole.constant == near.constant
        return plain if is_exact else emit(ops.SELECT, emit(ops.EQ, near.ir, real.ir), tie, plain)
    if real.constant is not None and not abs(real.constant) >= 2**53:
        return plain
    rounds = emit(ops.NOT, emit(ops.WITHIN, emit(ops.ADD, whole.ir, i64(2**53)), i64(2**54)))
    tie = _emit(frame, name, whole.ir, frame.builder.convert(real.ir, types.I64))
    is_past = emit(ops.EQ, real.ir, const(types.FLOAT, 2**63))
    tie = emit(ops.SELECT, is_past, _known(name, 0, 1), tie)
    return emit(ops.SELECT, emit(ops.AND, rounds, emit(ops.EQ, near.ir, real.ir)), tie, plain)


def _negated_unless(frame: Frame, name: str, equal: Value) -> Val:
    return boolean(equal if name == "eq" else frame.emit(ops.NOT, equal))


def compare(frame: Frame, name: str, a: Val, b: Val) -> Val:
    """Apply a comparison to any two values. `name` is a key of `COMPARISONS`."""
    if isinstance(a, Number) and isinstance(b, Number):
        return boolean(compare_numbers(frame, name, a, b))
    if captured.is_view(a) or captured.is_view(b):
        advice = "Compare set() or list() of them."
        raise frame.error("a kernel cannot compare the keys, values or items of a dict", advice)
    a, b = byte_strings.alike([a, b])
    if isinstance(b, Shaped) and vectors.is_componentwise(a) and name in ("eq", "ne"):
        a, b = b, a  # the vector declines, so Python asks the array
    if isinstance(a, Shaped) or (isinstance(b, Shaped) and not isinstance(a, Struct)):
        return ufuncs.operator(frame, name, a, b)
    x, y = _as_static(a), _as_static(b)
    if x is None or y is None:
        return _dispatch(frame, name, a, b)
    if not (captures.is_immutable(x) and captures.is_immutable(y)):
        return protocols.compiled_or_asked(frame, lambda: _dispatch(frame, name, a, b), name, x, y)
    return captures.answer(frame, name, Static(x.obj), Static(y.obj))


def _as_static(value: Val) -> Static | None:
    """Return an operand in a form that can be handed to Python, or None."""
    if isinstance(value, Number) and value.kind is kinds.INT and value.constant is not None:
        return Static(value.constant)
    return value if isinstance(value, Static) else None


def _dispatch(frame: Frame, name: str, a: Val, b: Val) -> Val:
    """Ask each operand in turn, as Python does. If neither answers, `==` means `is`."""
    attempts = [(name, a, b), (_MIRRORED[name], b, a)]
    for attempt in attempts[:: -1 if subclasses.right_goes_first(frame, a, b) else 1]:
        if (result := _rich_comparison(frame, *attempt)) is not None:
            return result
    if name not in ("eq", "ne"):
        raise frame.error(f"{SYMBOLS[name]} cannot order {a.describe()} and {b.describe()}")
    if isinstance(a, Static | Member | Handle) or isinstance(b, Static | Member | Handle):
        return _negated_unless(frame, name, _same_object(frame, a, b))
    if protocols.class_of(frame, a) != protocols.class_of(frame, b):
        return _negated_unless(frame, name, FALSE)
    raise frame.error(
        f"{SYMBOLS[name]} asks whether {a.describe()} is the same object as another, which a "
        "kernel cannot tell",
        "Give the class an __eq__." if isinstance(a, Struct) else "",
    )


def _rich_comparison(frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    """`left.__name__(right)`, or None for NotImplemented."""
    method = f"__{name}__"
    if protocols.overrides(frame, left, method):
        return protocols.try_method(frame, left, method, right)
    if isinstance(left, Array | Text):
        conv.as_number(frame, left, "a comparison")
    cls = protocols.class_of(frame, left)
    role = classes.role(cls.obj, method)
    if role == classes.GENERATED:
        return _compare_dataclasses(frame, name, cls, left, right)
    if role == f"{classes.BUILTIN}object":
        equal = _rich_comparison(frame, "eq", left, right) if name == "ne" else None
        return equal and _negated_unless(frame, name, conv.truth(frame, equal))
    if role.startswith(classes.BUILTIN):
        if subclasses.number_class(left):
            return _compare_as_numbers(frame, name, left, right)
        if handler := _BUILTIN.get(role.removeprefix(classes.BUILTIN)):
            return handler(frame, name, left, right)
    raise _cannot_compare(frame, left, right)


def _cannot_compare(frame: Frame, a: Val, b: Val) -> Exception:
    return frame.error(f"a kernel cannot compare {a.describe()} with {b.describe()}")


def _compare_as_numbers(frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    if not subclasses.takes(left, right):
        if subclasses.is_numpys(left) and not is_string(right):
            cls = protocols.class_of(frame, right).obj  # NumPy makes an array of these
            if issubclass(cls, str) and name in ("eq", "ne"):
                return number(name == "ne")
            if issubclass(cls, tuple | range | list):
                raise _cannot_compare(frame, left, right)
        return None
    a, b = subclasses.plain(frame, left, right), subclasses.plain(frame, right, left)
    if isinstance(a, Number) and isinstance(b, Number):
        return boolean(compare_numbers(frame, name, a, b))
    if isinstance(a, Static) or isinstance(b, Static):
        raise _cannot_compare(frame, left, right)
    if name not in ("eq", "ne"):
        return None
    return _negated_unless(frame, name, complexes.equal(frame, a, b))


def _compare_sequences(base: type, frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    """Compare strings or tuples. An enum's member stands for the one that it is."""
    if not issubclass(protocols.class_of(frame, right).obj, base):
        return None
    again: Callable[[Val, Val], Any] = partial(_compare_sequences, base, frame, name)
    if isinstance(left, Member):
        return enums.by_data(frame, left, lambda data: again(data, right))
    if isinstance(right, Member):
        return enums.by_data(frame, right, lambda data: again(left, data))
    if is_string(left) and is_string(right):
        return boolean(_known(name, str(left.obj), str(right.obj)))
    if protocols.is_tuple(left) and protocols.is_tuple(right):
        return _compare_items(frame, name, left.parts, right.parts)
    raise _cannot_compare(frame, left, right)


def _compare_containers(frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    """Compare a container that a kernel cannot make, so only a captured one could be equal."""
    if isinstance(right, Static | calls.Keywords):
        raise _cannot_compare(frame, left, right)
    return None


def _compare_lists(frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    for side in (left, right):
        objects.require_known_class(frame, side)
    if not (storage.is_list(left) and storage.is_list(right)):
        return None if storage.is_list(left) else _compare_containers(frame, name, left, right)
    a, b = storage.held(frame, left), storage.held(frame, right)
    if a is None or b is None:
        return lists.compare(frame, name, left, right)
    return _compare_items(frame, name, a, b)


def _compare_ranges(frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    """Compare ranges, which are equal if their items are."""
    if not (isinstance(left, Range) and isinstance(right, Range) and name in ("eq", "ne")):
        return None
    emit, (size, other) = frame.emit, (iteration.cursor(frame, r).length for r in (left, right))
    equal = emit(ops.EQ, size, other)
    for position, unused_at in ((0, 0), (2, 1)):
        same = emit(ops.EQ, left.parts[position].ir, right.parts[position].ir)
        equal = emit(ops.AND, equal, emit(ops.OR, same, emit(ops.LE, size, i64(unused_at))))
    return _negated_unless(frame, name, equal)


def _compare_slices(frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    both = isinstance(left, Slice) and isinstance(right, Slice)
    return _compare_items(frame, name, left.parts, right.parts) if both else None  # type: ignore[attr-defined]


def _compare_elements(frame: Frame, name: str, left: Val, right: Val) -> Val | None:
    """Compare elements of a structured dtype that has no class."""
    if isinstance(left, Struct) and isinstance(right, Struct) and left.tag == right.tag:
        if name in ("eq", "ne"):
            pairs = zip(left.parts, right.parts, strict=True)
            equal = frame.builder.all_of([_same_field(frame, *pair) for pair in pairs])
            return _negated_unless(frame, name, equal)
    raise _cannot_compare(frame, left, right)


def _same_field(frame: Frame, a: Val, b: Val) -> Value:
    equal = compare(frame, "eq", a, b)
    if isinstance(equal, Shaped):
        equal = calls.call(frame, Static(np.all), [equal])
    return conv.truth(frame, equal)


_BUILTIN: dict[str, Callable[[Frame, str, Val, Val], Val | None]] = {
    "str": partial(_compare_sequences, str),
    "tuple": partial(_compare_sequences, tuple),
    "list": _compare_lists,
    "range": _compare_ranges,
    "slice": _compare_slices,
    "void": _compare_elements,
    "NoneType": lambda *_: None,
    **dict.fromkeys(("dict", "set", "frozenset", "SimpleNamespace"), _compare_containers),
}


def _compare_dataclasses(frame: Frame, name: str, cls: Static, left: Val, right: Val) -> Val | None:
    if protocols.class_of(frame, right) != cls:
        return None
    names = captures.ask(frame, "compared fields", cls, f"__{name}__").split()
    fields = ((*(attributes.attribute(frame, side, n) for n in names),) for side in (left, right))
    return _compare_items(frame, name, *fields)


def _same_item(frame: Frame, a: Val, b: Val) -> Value:
    """Compare items as containers do: an object equals itself, whatever its `__eq__` says."""
    same: Value = FALSE
    if isinstance(a, Static | Member | Handle) and protocols.overrides(frame, a, "__eq__"):
        same = _same_object(frame, a, b)
    if same is TRUE or (isinstance(a, Static) and a == b):
        return TRUE
    return frame.emit(ops.OR, same, conv.truth(frame, compare(frame, "eq", a, b)))


def _compare_items(frame: Frame, name: str, a: tuple[Val, ...], b: tuple[Val, ...]) -> Val:
    """Compare sequences: the first pair that differs decides, and then the lengths."""
    result, pairs = _known(name, len(a), len(b)), [*zip(a, b, strict=False)]
    if any(_may_fail(item) for pair in pairs for item in pair):
        return _compare_in_turn(frame, name, pairs, result)
    for x, y in reversed(pairs):
        equal = _same_item(frame, x, y)
        if name in ("eq", "ne"):
            decided: Value = _known(name, 0, 1)
        elif equal is TRUE:
            continue
        else:
            decided = conv.truth(frame, compare(frame, name, x, y))
        result = frame.emit(ops.SELECT, equal, result, decided)
    return boolean(result)


def _may_fail(item: Val) -> bool:
    """Whether comparing an item may raise, as it does for an array, or for an object with one."""
    is_nested = isinstance(item, Tuple | Struct) and any(map(_may_fail, item.parts))
    return is_nested or isinstance(item, Shaped | Handle)


def _compare_in_turn(frame: Frame, name: str, pairs: list[tuple[Val, Val]], tie: Value) -> Val:
    """Compare sequences without looking past the pair that decides."""
    if not pairs:
        return boolean(tie)
    (x, y), *rest = pairs

    def decided() -> Val:
        if name in ("eq", "ne"):
            return number(name == "ne")
        return boolean(conv.truth(frame, compare(frame, name, x, y)))

    go_on = partial(_compare_in_turn, frame, name, rest, tie)
    return merging.branch(frame, _same_item(frame, x, y), go_on, decided)


def identical(frame: Frame, a: Val, b: Val) -> Value:
    """`a is b`"""
    for value, other in ((a, b), (b, a)):
        if isinstance(value, MaybeNone) and is_static(other, None):
            return frame.emit(ops.NOT, value.is_present)
    if isinstance(a, MaybeNone) or isinstance(b, MaybeNone):
        return optionals.each_case(frame, lambda x, y: boolean(identical(frame, x, y)), a, b).ir
    for member, other in ((a, b), (b, a)):
        if isinstance(member, Member) and issubclass(member.tag.obj, int):
            if isinstance(other, Number) and other.constant is None:  # they merge into a number
                raise frame.error(
                    f"`is` cannot tell whether {other.describe()} was {member.describe()}",
                    "Compare values with ==.",
                )
    return _same_object(frame, a, b)


def _same_object(frame: Frame, a: Val, b: Val) -> Value:
    if isinstance(a, Static) and isinstance(b, Static) and all(map(captured.is_container, (a, b))):
        return TRUE if a == b or captures.ask(frame, "is", a, b) else FALSE
    if isinstance(a, Static) or isinstance(b, Static):
        return TRUE if a == b else FALSE
    if isinstance(a, Member) and isinstance(b, Member) and a.tag == b.tag:
        return frame.emit(ops.EQ, a.parts[0].ir, b.parts[0].ir)
    if isinstance(a, Handle) and isinstance(b, Handle):
        return pools.identical(frame, a, b)
    if isinstance(a, Member | Handle) or isinstance(b, Member | Handle):
        return FALSE
    raise frame.error(
        "`is` works only with None, classes, functions, enum members, lists and objects",
        "Compare values with ==.",
    )


def contains(frame: Frame, container: Val, item: Val) -> Value:
    if optionals.is_in(frame, container, item):

        def holds(*pair: Val) -> Number:
            return boolean(contains(frame, *pair))

        container = optionals.iterated(frame, container)
        return optionals.each_case(frame, holds, container, item, may_raise=False).ir
    container, item = byte_strings.alike([container, item])
    if isinstance(container, Static):
        return conv.truth(frame, _in_captured(frame, container, item))
    if (result := protocols.call_method(frame, container, "__contains__", item)) is not None:
        return conv.truth(frame, result)
    if isinstance(container, Member) and enums.is_flag(container):
        if not (isinstance(item, Member) and item.tag == container.tag):
            raise frame.error(f"{item.describe()} cannot be in {container.describe()}")
        bits = item.parts[0].ir
        return frame.emit(ops.EQ, frame.emit(ops.AND, container.parts[0].ir, bits), bits)
    if isinstance(container, Range) and container.parts[2].constant == 1:
        whole = conv.as_integer(frame, item, "`in range(...)`")
        above = compare_numbers(frame, "ge", whole, container.parts[0])
        return frame.emit(ops.AND, above, compare_numbers(frame, "lt", whole, container.parts[1]))
    if isinstance(container, Shaped) and container.element.indexing is Indexing.NUMPY:
        if container.rank != 1 or literals.is_array_like(frame, item):
            found = calls.call_library(frame, "arrays.searching", "contains", container, item)
            return conv.truth(frame, found)
    if isinstance(container, calls.Keywords):
        container = Tuple(map(Static, container.tag))
    elif protocols.is_tuple(container):
        container = Tuple(container.parts)  # a subclass's `__iter__` plays no part
    return _found_in(frame, container, item)


def _found_in(frame: Frame, container: Val, item: Val) -> Value:
    def accumulate(found: Val, other: Val) -> Val:
        return merging.select(frame, _same_item(frame, other, item), number(True), found)

    container = iteration.opened(frame, container)
    is_stored = storage.is_list(container) and storage.held(frame, container) is None
    stops = is_stored or holds_iterator(container)
    until = partial(conv.truth, frame) if stops else None
    return conv.truth(frame, folds.fold(frame, container, number(False), accumulate, until))


def _in_captured(frame: Frame, container: Static, item: Val) -> Val:
    def compiled() -> Val:
        if (result := protocols.call_method(frame, container, "__contains__", item)) is not None:
            return result
        if isinstance(container.obj, enum.EnumType):  # Pythons differ on values and combined flags
            if isinstance(item, Member) and item.tag == container and not enums.is_flag(item):
                return number(True)
            if isinstance(item, Member) and not subclasses.number_class(item):
                if item.tag != container and not issubclass(item.tag.obj, str):
                    return number(False)
        raise frame.error(
            f"a kernel cannot look for {item.describe()} in {container.describe()}",
            "Look in a tuple or an array.",
        )

    if (known := _as_static(item)) is None:
        return compiled()
    return protocols.compiled_or_asked(frame, compiled, "contains", container, known)
