"""What a back end's half of the compiler hands back to the facade."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.abi.launches import Layout
from lanewise.ir.nodes import Module, Op


class Lowered(NamedTuple):
    module: Module
    source: str
    symbol: str
    sites: Sequence[Op]
    lanes: int
    tile: tuple[int, ...] = ()
    cost: int = 0
    layout: Layout | None = None
