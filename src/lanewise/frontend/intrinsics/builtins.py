"""Python's builtins, the `operator` module, and `functools.partial`."""

import dataclasses
import operator
from functools import partial, reduce

from lanewise.frontend import (
    attributes,
    calls,
    captures,
    comparisons,
    constructors,
    elements,
    folds,
    formats,
    iteration,
    kinds,
    merging,
    messages,
    names,
    operators,
    protocols,
    references,
    subclasses,
    subscripts,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import indexing
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances, storage
from lanewise.frontend.intrinsics import tables
from lanewise.frontend.intrinsics.registry import intrinsic, of_arity
from lanewise.frontend.operator_table import BINARY, COMPARISONS, UNARY
from lanewise.frontend.scopes import parameter_names
from lanewise.frontend.values import (
    NONE,
    Array,
    Enumerate,
    Handle,
    Member,
    Number,
    OneShot,
    Partial,
    Range,
    Reversed,
    Shaped,
    Slice,
    Static,
    Struct,
    Super,
    Tuple,
    Val,
    Zip,
    boolean,
    integer,
    is_static,
    is_string,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64
from lanewise.language import structs

_ZERO, _ONE, _FALSE = number(0), number(1), number(False)

intrinsic(print)(messages.print_call)
intrinsic(str)(of_arity(1, formats.converted, "s"))
intrinsic(repr)(of_arity(1, formats.converted, "r"))
intrinsic(format)(formats.format_call)
intrinsic(structs.replace, dataclasses.replace)(constructors.replace)
intrinsic(isinstance)(protocols.is_instance)
intrinsic(issubclass)(protocols.is_subclass)
intrinsic(type)(protocols.type_of)
intrinsic(abs)(lambda frame, x, /: operators.unary(frame, "abs", x))
intrinsic(operator.truth)(lambda frame, x, /: boolean(conv.truth(frame, x)))
intrinsic(operator.not_)(lambda frame, x, /: boolean(frame.emit(ops.NOT, conv.truth(frame, x))))
intrinsic(operator.index)(lambda frame, x, /: integer(conv.as_index(frame, x, "operator.index")))
intrinsic(operator.is_)(lambda frame, a, b, /: boolean(comparisons.identical(frame, a, b)))
intrinsic(operator.is_not)(
    lambda frame, a, b, /: boolean(frame.emit(ops.NOT, comparisons.identical(frame, a, b)))
)
intrinsic(operator.contains)(lambda frame, a, b, /: boolean(comparisons.contains(frame, a, b)))
intrinsic(operator.getitem)(
    lambda frame, a, key, /: references.read(frame, subscripts.subscript(frame, a, key))
)


for _name in BINARY:
    intrinsic(getattr(operator, f"__{_name}__"))(of_arity(2, operators.binary, _name))
    _in_place = partial(operators.binary, in_place=True)
    intrinsic(getattr(operator, f"__i{_name}__"))(of_arity(2, _in_place, _name))
for _name in COMPARISONS:
    intrinsic(getattr(operator, _name))(of_arity(2, comparisons.compare, _name))
for _name in UNARY:
    intrinsic(getattr(operator, _name))(of_arity(1, operators.unary, _name))
intrinsic(operator.inv)(of_arity(1, operators.unary, "invert"))


@intrinsic(operator.setitem)
def _setitem(frame: Frame, array: Val, key: Val, value: Val, /) -> Val:
    if subscripts.is_mutable(frame, array):
        subscripts.assign(frame, array, key, value)
        return NONE
    if subscripts.is_advanced(array, key, frame) and isinstance(array, Array):
        indexing.store(frame, array, key, value)
        return NONE
    target = subscripts.subscript(frame, array, key)
    if not isinstance(target, Array):
        raise frame.error(f"part of {array.describe()} cannot be assigned")
    elements.write(frame, target, value)
    return NONE


@intrinsic(partial)
def _partial(frame: Frame, function: Val, /, *args: Val, **kwargs: Val) -> Val:
    return Partial([function, *args, *kwargs.values()], tuple(kwargs))


@intrinsic(reduce)
def _reduce(frame: Frame, function: Val, items: Val, initial: Val | None = None, /) -> Val:
    return folds.fold(frame, items, initial, lambda a, b: calls.call(frame, function, [a, b]))


@intrinsic(super)
def _super(frame: Frame, cls: Val | None = None, instance: Val | None = None, /) -> Val:
    first = parameter_names(frame.definition.node.args)[:1]
    is_method = first and "__class__" in frame.definition.function.obj.__code__.co_freevars
    if cls is None and not is_method:
        raise frame.error("super() works only in a method")
    return Super([cls or names.read(frame, "__class__"), instance or names.read(frame, first[0])])


@intrinsic(range)
def _range(frame: Frame, first: Val, stop: Val | None = None, step: Val = _ONE, /) -> Val:
    bounds = (_ZERO, first, step) if stop is None else (first, stop, step)
    parts = [conv.as_index(frame, bound, "range()") for bound in bounds]
    moves = frame.emit(ops.NE, parts[2], i64(0))
    frame.check(moves, "ValueError", "range() arg 3 must not be zero", optional=False)
    return Range(map(integer, parts))


@intrinsic(slice)
def _slice(frame: Frame, first: Val, stop: Val | None = None, step: Val = NONE, /) -> Val:
    return Slice((NONE, first, step) if stop is None else (first, stop, step))


@intrinsic(enumerate)
def _enumerate(frame: Frame, iterable: Val, start: Val = _ZERO) -> Val:
    first = integer(conv.as_index(frame, start, "enumerate()"))
    return Enumerate([iteration.opened(frame, iterable), first])


@intrinsic(zip)
def _zip(frame: Frame, *iterables: Val, strict: Val = _FALSE) -> Val:
    sources = [iteration.opened(frame, iterable) for iterable in iterables]
    return Zip(sources, bool(conv.constant_int(frame, strict, "zip's strict")))


@intrinsic(reversed)
def _reversed(frame: Frame, value: Val, /) -> Val:
    """Reverse as Python does, by `__len__` and `__getitem__`, whatever `__iter__` gives."""
    if storage.is_list(value):
        return Reversed([value, integer(storage.length(frame, value))])
    if (own := protocols.call_method(frame, value, "__reversed__")) is not None:
        return own
    if any(protocols.overrides(frame, value, f"__{name}__") for name in ("iter", "getitem")):
        if protocols.is_tuple(value) or protocols.overrides(frame, value, "__iter__"):
            count = conv.constant_int(frame, _len(frame, value), "the length of what is reversed")
            places = (subscripts.subscript(frame, value, number(k)) for k in range(count))
            value = Tuple(elements.read(frame, place) for place in places)
    return Reversed([value])


@intrinsic(len)
def _len(frame: Frame, value: Val, /) -> Val:
    if isinstance(value, Static):
        return protocols.compiled_or_asked(frame, lambda: _own_len(frame, value), "len", value)
    if protocols.overrides(frame, value, "__len__"):
        return _own_len(frame, value)
    if isinstance(value, calls.Keywords) or protocols.is_tuple(value):
        return number(len(value.parts))
    if isinstance(value, Shaped) and value.rank:
        return integer(value.shape[0])
    if storage.is_list(value):
        return integer(storage.length(frame, value))
    if isinstance(value, Number | OneShot | Struct | Member | Handle):
        raise frame.error(f"{value.describe()} has no len()")
    return integer(iteration.cursor(frame, value).length)


def _own_len(frame: Frame, value: Val) -> Val:
    if (own := protocols.call_method(frame, value, "__len__")) is not None:
        return integer(conv.as_index(frame, own, "a length"))
    if isinstance(value, Static) and captures.is_immutable(value):
        return captures.answer(frame, "len", Static(value.obj))
    raise frame.error(f"{value.describe()} has no len()")


def _attribute_name(frame: Frame, name: Val) -> str:
    if not is_string(name):
        raise frame.error("an attribute's name must be known at compile time")
    return str(name.obj)


@intrinsic(hasattr)
def _hasattr(frame: Frame, value: Val, name: Val, /) -> Val:
    return number(attributes.has_attribute(frame, value, _attribute_name(frame, name)))


@intrinsic(getattr)
def _getattr(frame: Frame, value: Val, name: Val, default: Val | None = None, /) -> Val:
    text = _attribute_name(frame, name)
    if default is not None and not attributes.has_attribute(frame, value, text):
        return default
    return references.read(frame, attributes.attribute(frame, value, text))


@intrinsic(setattr)
def _setattr(frame: Frame, target: Val, name: Val, value: Val, /) -> Val:
    if not isinstance(target, Handle):
        raise frame.error(
            f"setattr() needs an object that the kernel made, not {target.describe()}"
        )
    instances.set_attribute(frame, target, _attribute_name(frame, name), value)
    return NONE


@intrinsic(sum)
def _sum(frame: Frame, items: Val, /, start: Val = _ZERO) -> Val:
    items = tables.unordered(frame, items)
    return folds.summed(frame, items, start, lambda a, b: operators.binary(frame, "add", a, b))


def _quantifier(stop_at: bool, frame: Frame, items: Val, /) -> Val:
    def decided(value: Val) -> Value:
        holds = conv.truth(frame, value)
        return holds if stop_at else frame.emit(ops.NOT, holds)

    start, items = number(not stop_at), tables.unordered(frame, items)
    return folds.fold(frame, items, start, lambda _, x: boolean(conv.truth(frame, x)), decided)


intrinsic(any)(partial(_quantifier, True))
intrinsic(all)(partial(_quantifier, False))


def extreme(frame: Frame, name: str, a: Val, b: Val) -> Val:
    """`min(a, b)` or `max(a, b)`: the first, unless the second is strictly better."""
    better = conv.truth(frame, comparisons.compare(frame, "lt" if name == "min" else "gt", b, a))
    if not (isinstance(a, Number) and isinstance(b, Number)):
        return merging.select(frame, better, b, a)
    kind = merging.merged(frame, [a, b], f"{name}()").kind  # type: ignore[attr-defined]
    if a.constant is not None and b.constant is not None and a.kind is b.kind:
        return merging.select(frame, better, b, a)
    has_variable_int = any(v.kind is kinds.INT and v.constant is None for v in (a, b))
    if kind.is_int and (kind.weak or not has_variable_int):
        pair = (conv.convert(frame, value, kind).ir for value in (a, b))
        return Number(frame.emit(ops.BY_NAME[name], *pair), kind)
    if kind.is_int and kind is not kinds.U64:  # only the one that is chosen must fit
        pair = (conv.convert(frame, value, kinds.INT).ir for value in (a, b))
        return conv.convert(frame, integer(frame.emit(ops.BY_NAME[name], *pair)), kind)
    if not kind.is_int:
        a, b = conv.convert(frame, a, kind), conv.convert(frame, b, kind)
    return merging.select(frame, better, b, a)


def _extremum(
    name: str, frame: Frame, first: Val, /, *more: Val, key: Val = NONE, default: Val | None = None
) -> Val:
    def keyed(a: Val, b: Val) -> Val:
        ranks = [calls.call(frame, key, [value]) for value in (b, a)]
        better = comparisons.compare(frame, "lt" if name == "min" else "gt", *ranks)
        return merging.select(frame, conv.truth(frame, better), b, a)

    combine = partial(extreme, frame, name) if is_static(key, None) else keyed
    if more:
        return reduce(combine, more, first)
    first = tables.unordered(frame, first) if is_static(key, None) else first
    return folds.fold(frame, first, None, combine, default=default)


intrinsic(min)(partial(_extremum, "min"))
intrinsic(max)(partial(_extremum, "max"))


@intrinsic(divmod)
def _divmod(frame: Frame, a: Val, b: Val, /) -> Val:
    own = operators.by_method(frame, "divmod", a, b)
    x, y = subclasses.plain(frame, a, b), subclasses.plain(frame, b, a)
    return own or Tuple([operators.binary(frame, name, x, y) for name in ("floordiv", "mod")])


@intrinsic(pow)
def _pow(frame: Frame, base: Val, exp: Val, mod: Val = NONE) -> Val:
    if is_static(mod, None):
        return operators.binary(frame, "pow", base, exp)
    if (own := protocols.call_method(frame, base, "__pow__", exp, mod)) is not None:
        return own
    values = [integer(conv.as_index(frame, x, "pow() with a modulus")) for x in (base, exp, mod)]
    return calls.call_library(frame, "arithmetic", "modular_power", *values)
