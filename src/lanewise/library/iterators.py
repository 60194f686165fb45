"""Python's `map` and `filter`, and `itertools`, as generators.

A function that only returns a generator does at once what Python does at once.
"""

import operator
from collections.abc import Iterator
from typing import Any

from lanewise.language.semantics import LIBRARY as __lw_semantics__
from lanewise.library.arrays.primitives import known


def snapshot(iterable: Any) -> Any:
    """A sequence of the items as they are now. The compiler provides this."""
    return tuple(iterable)


def map_(function: Any, iterable: Any, /, *others: Any) -> Iterator[Any]:
    for items in zip(iterable, *others):  # noqa: B905
        yield function(*items)


def filter_(function: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if item if function is None else function(item):
            yield item


def filterfalse(function: Any, iterable: Any, /) -> Iterator[Any]:
    return filter_(lambda item: not (item if function is None else function(item)), iterable)


def starmap(function: Any, iterable: Any, /) -> Iterator[Any]:
    for items in iterable:
        yield function(*items)


def compress(data: Any, selectors: Any) -> Iterator[Any]:
    for item, is_chosen in zip(data, selectors):  # noqa: B905
        if is_chosen:
            yield item


def takewhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if not predicate(item):
            return
        yield item


def dropwhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    is_dropping = True
    for item in iterable:
        is_dropping = is_dropping and bool(predicate(item))
        if not is_dropping:
            yield item


def chain(*iterables: Any) -> Iterator[Any]:
    return from_iterable(iterables)


def from_iterable(iterables: Any, /) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


def count(start: Any, step: Any) -> Iterator[Any]:
    while True:
        yield start
        start += step


def repeat(object: Any, times: Any = None) -> Iterator[Any]:
    for _ in range(2**63 - 1 if times is None else times):
        yield object


def cycle(iterable: Any, /) -> Iterator[Any]:
    seen = []
    for item in iterable:
        seen.append(item)
        yield item
    while seen:
        yield from seen


def islice(iterable: Any, first: Any, /, *more: Any) -> Iterator[Any]:
    start, stop, step = (first, *more, None)[:3] if more else (None, first, None)
    start, step = 0 if start is None else start, 1 if step is None else step
    if start < 0 or step < 1 or (stop is not None and stop < 0):
        raise ValueError("islice() takes no negative index, and only a positive step")
    return _between(iterable, start, 2**63 - 1 if stop is None else stop, step)


def _between(iterable: Any, start: int, stop: int, step: int) -> Iterator[Any]:
    for position, item in zip(range(max(start, stop)), iterable):  # noqa: B905
        if position >= start and (position - start) % step == 0:
            yield item


def pairwise(iterable: Any, /) -> Iterator[Any]:
    has_previous = False
    for item in iterable:
        if has_previous:
            yield previous, item  # type: ignore[has-type]  # noqa: F821
        previous, has_previous = item, True  # noqa: F841


def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    has_total = initial is not None
    if has_total:
        total = initial
        yield total
    for item in iterable:
        total = (operator.add if func is None else func)(total, item) if has_total else item
        has_total = True
        yield total


def combinations(iterable: Any, r: int) -> Iterator[Any]:
    return _ascending(snapshot(iterable), _size(r), 0, 1)


def combinations_with_replacement(iterable: Any, r: int) -> Iterator[Any]:
    return _ascending(snapshot(iterable), _size(r), 0, 0)


def permutations(iterable: Any, r: Any = None) -> Iterator[Any]:
    pool = snapshot(iterable)
    return _distinct(pool, _size(len(pool) if r is None else r), ())


def _size(r: int) -> int:
    """Check the size of the tuples, which only a constant can give."""
    known(r=r)
    if operator.index(r) < 0:
        raise ValueError("r must be non-negative")
    return operator.index(r)


def _ascending(pool: Any, r: int, start: int, gap: int) -> Iterator[Any]:
    if r == 0:
        yield ()
        return
    for k in range(start, len(pool) - gap * (r - 1)):
        for rest in _ascending(pool, r - 1, k + gap, gap):
            yield (pool[k], *rest)


def _distinct(pool: Any, r: int, taken: tuple[int, ...]) -> Iterator[Any]:
    if len(taken) == r:
        yield tuple(pool[k] for k in taken)
        return
    for k in range(len(pool)):
        if k not in taken:
            yield from _distinct(pool, r, (*taken, k))
