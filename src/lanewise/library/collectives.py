"""Warp operations and atomics that are loops over simpler ones."""

from collections.abc import Callable
from typing import Any

from lanewise.language import atomic, warp
from lanewise.language.semantics import LIBRARY as __lw_semantics__
from lanewise.library.primitives import matches_first, same_bits


def match_any(x: Any) -> Any:
    """Find the lanes with equal `x`. Each round, those that match the lowest leave together."""
    while True:
        if matches_first(x):
            return warp.active()


def update(element: Any, function: Callable[[Any], Any]) -> Any:
    """Apply `function` in a compare-exchange loop. Some lane succeeds in every round."""
    old = atomic.load(element, ())
    while True:
        seen = atomic.compare_exchange(element, (), old, function(old))
        if same_bits(seen, old):
            return old
        old = seen
