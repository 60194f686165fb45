"""What a back end makes of a lowered module."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.abi.cpu_target import Target
from lanewise.abi.launches import Layout
from lanewise.abi.targets import GpuTarget
from lanewise.ir.nodes import Location, Message


class Lowered(NamedTuple):
    source: str
    symbol: str
    sites: Sequence[tuple[Message, Location | None]]  # the checks and prints, by number
    target: Target | GpuTarget  # with the options that the toolchain needs for this source
    tile: tuple[int, ...] = ()
    layout: Layout | None = None
