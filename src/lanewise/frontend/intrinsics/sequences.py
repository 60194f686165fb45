"""The builtins that make lists and iterators, and `itertools`."""

import itertools

from lanewise.frontend import calls, comprehensions, folds, iteration, kinds
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import lists, storage
from lanewise.frontend.intrinsics import tables
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import (
    NONE,
    Array,
    Count,
    Handle,
    Number,
    OneShot,
    Product,
    Range,
    Static,
    Tuple,
    Val,
    is_static,
    number,
)
from lanewise.ir.nodes import TRUE
from lanewise.library import iterators
from lanewise.library import lists as library

_ZERO, _ONE, _FALSE, _NOTHING = number(0), number(1), number(False), Tuple(())
_ITERTOOLS = (
    "accumulate chain combinations combinations_with_replacement compress cycle dropwhile "
    "filterfalse islice pairwise permutations repeat starmap takewhile"
)

intrinsic(iter)(lambda frame, x, /: OneShot([iteration.opened(frame, x)]))
intrinsic(list)(lambda frame, x=_NOTHING, /: comprehensions.as_list(frame, x))
intrinsic(tuple)(lambda frame, x=_NOTHING, /: Tuple(iteration.items(frame, x)))


for _name in _ITERTOOLS.split():
    intrinsic(getattr(itertools, _name))(tables.forwarded(getattr(iterators, _name)))
intrinsic(itertools.chain.from_iterable)(tables.forwarded(iterators.from_iterable))
intrinsic(map)(tables.forwarded(iterators.map_))
intrinsic(filter)(tables.forwarded(iterators.filter_))


@intrinsic(library.truncate)
def _truncate(frame: Frame, xs: Handle, length: Number) -> Val:
    storage.set_length(frame, xs, conv.convert(frame, length, kinds.I64).ir)
    return NONE


@intrinsic(sorted)
def _sorted(frame: Frame, iterable: Val, /, *, key: Val = NONE, reverse: Val = _FALSE) -> Val:
    source = tables.unordered(frame, iterable) if is_static(key, None) else iterable
    made = comprehensions.as_list(frame, source)
    lists.sort(frame, made, key=key, reverse=reverse)
    return made


@intrinsic(next)
def _next(frame: Frame, iterator: Val, default: Val | None = None, /) -> Val:
    if not isinstance(iterator, OneShot):
        raise frame.error(f"next() needs a generator or the like, not {iterator.describe()}")
    empty = "StopIteration", "the iterator has no item"
    return folds.fold(frame, iterator, None, lambda a, _: a, lambda _: TRUE, default, empty)


@intrinsic(iterators.snapshot)
def _snapshot(frame: Frame, iterable: Val) -> Val:
    source = iteration.opened(frame, iterable)
    if isinstance(source, Array):  # its rows are views, which Python does not copy either
        return allocation.copy(frame, source) if source.rank == 1 else source
    return source if isinstance(source, Range | Tuple) else comprehensions.as_list(frame, source)


@intrinsic(itertools.product)
def _product(frame: Frame, *iterables: Val, repeat: Val = _ONE) -> Val:
    times = conv.constant_int(frame, repeat, "product's repeat")
    if times < 0:
        frame.fail("ValueError", "repeat argument cannot be negative")
    frame.spend(times, times * len(iterables))
    return Product([_snapshot(frame, iterable) for iterable in iterables] * times)


@intrinsic(itertools.count)
def _count(frame: Frame, start: Val = _ZERO, step: Val = _ONE) -> Val:
    if all(isinstance(x, Number) and x.kind is kinds.INT for x in (start, step)):
        return Count([start, step])
    return calls.call(frame, Static(iterators.count), [start, step])
