"""Reads what versions 1 to 3 of IR text spell differently from the newest.

Their loops need nothing here, since `recognise_counted_loops` finds those that count.
"""

import re
from collections.abc import Sequence
from typing import Any

from lanewise.ir import json_values
from lanewise.ir.inputs import Input
from lanewise.ir.nodes import Location, Var

# Versions 1 and 2 mark the element of `a[j] op= v` with an operation that means nothing.
_UPDATE = re.compile(r"(?m)^[ \t]*+update \[.*+")


def without_updates(text: str) -> str:
    """The text less its `update` operations. Its lines keep their numbers."""
    return _UPDATE.sub("", text)


def inline_location(value: Any) -> Location | None:
    """A location of version 1, which has no table of places, so that callers nest."""
    return None if value is None else json_values.location(value, inline_location)


def take_alignments(origin: Any) -> Any:
    """Remove the inputs' alignments from the JSON of an origin, which calls them `widest`."""
    return origin.pop("widest", []) if isinstance(origin, dict) else []


def inputs(triples: list[Any], alignments: Any, params: Sequence[Var]) -> tuple[Input, ...]:
    """Typed inputs for `[name, rank, item size]`, where a scalar has no rank and no type."""
    sizes = json_values.items(alignments, "widest") or [1] * len(triples)
    if len(sizes) != len(triples):
        raise ValueError("the origin does not have one widest scalar for each input")
    found, position = [], 0
    for triple, alignment in zip(triples, sizes, strict=True):
        name, rank, itemsize = json_values.items(triple, "an input", 3)
        if position >= len(params):
            raise ValueError("the kernel's parameters do not match its inputs")
        array = {"rank": rank, "itemsize": itemsize, "alignment": alignment}
        fields = {"type": params[position].type.name} if rank is None else array
        found.append(json_values.typed_input({"name": name, **fields}))
        position += len(found[-1].param_types())
    return tuple(found)
