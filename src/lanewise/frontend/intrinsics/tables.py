"""Dictionaries, sets and queues, which are classes and functions of the library."""

import bisect
import heapq
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from lanewise.frontend import attributes, calls, protocols, subscripts
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import Handle, Static, Tuple, Val
from lanewise.library import queues, tables


def forwarded(function: Any) -> Callable[..., Val]:
    """Make the handler that calls a function of the library."""
    return lambda frame, /, *args, **kwargs: calls.call(frame, Static(function), args, kwargs)


def _construct(cls: Any, frame: Frame, /, *args: Val, **kwargs: Val) -> Val:
    is_mapping = issubclass(cls, tables.Dict)
    made = instances.construct(frame, Static(cls), args, {} if is_mapping else kwargs)
    for name, value in kwargs.items() if is_mapping else ():
        subscripts.assign(frame, made, Static(name), value)
    return made


for _cls in (tables.Dict, tables.DefaultDict, tables.Set, queues.Deque):
    intrinsic(_cls, _cls.__lw_class__)(partial(_construct, _cls))
for _view in (tables.Keys, tables.Values, tables.Items):
    intrinsic(_view)(partial(_construct, _view))
for _module, _names in (
    (heapq, "heapify heappop heappush heappushpop heapreplace"),
    (bisect, "bisect_left bisect_right insort_left insort_right"),
):
    for _name in _names.split():
        intrinsic(getattr(_module, _name))(forwarded(getattr(queues, _name)))


def _call_method(frame: Frame, value: Val, name: str) -> Val:
    return calls.call(frame, attributes.attribute(frame, value, name), [])


@intrinsic(tables.pairs)
def _pairs(frame: Frame, items: Val) -> Val:
    if isinstance(items, calls.Keywords):
        return Tuple(map(Tuple, zip(map(Static, items.tag), items.parts, strict=True)))
    is_mapping = issubclass(protocols.class_of(frame, items).obj, tables.Dict | Mapping)
    return _call_method(frame, items, "items") if is_mapping else items


@intrinsic(tables.unordered)
def unordered(frame: Frame, items: Val) -> Val:
    is_set = isinstance(items, Handle) and items.cls.obj is tables.Set
    return _call_method(frame, items, "_members") if is_set else items
