"""Reads what versions 1 to 3 of IR text spell differently from the newest.

Their loops need nothing here, since `recognise_counted_loops` finds those that count.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lanewise.ir import json_values
from lanewise.ir.nodes import Var

# Versions 1 and 2 mark the element of `a[j] op= v` with an operation that means nothing.
_UPDATE = re.compile(r"(?m)^[ \t]*+update \[.*+")


def without_updates(text: str) -> str:
    """The text less its `update` operations. Its lines keep their numbers."""
    return _UPDATE.sub("", text)


def inputs(triples: list[Any], origin: Any, params: Sequence[Var]) -> Iterator[dict[str, Any]]:
    """The JSON of typed inputs, for `[name, rank, item size]`, where a scalar has no rank.

    Their alignments are taken out of the origin's JSON, which calls them `widest`.
    """
    widest = origin.pop("widest", []) if isinstance(origin, dict) else []
    sizes, position = json_values.items(widest, "widest") or [1] * len(triples), 0
    if len(sizes) != len(triples):
        raise ValueError("the origin does not have one widest scalar for each input")
    for triple, alignment in zip(triples, sizes, strict=True):
        name, rank, itemsize = json_values.items(triple, "an input", 3)
        if position >= len(params):
            raise ValueError("the kernel's parameters do not match its inputs")
        array = {"rank": rank, "itemsize": itemsize, "alignment": alignment}
        fields = {"name": name} | ({"type": params[position].type.name} if rank is None else array)
        position += len(json_values.typed_input(fields).param_types())
        yield fields
