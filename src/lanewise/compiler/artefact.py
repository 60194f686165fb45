"""What a compilation produces. It is plain data, so that the cache can hold it."""

from typing import Any, NamedTuple

from lanewise.abi.launches import Layout, Site
from lanewise.abi.schedules import Pricing
from lanewise.abi.sharing.hazards import Hazards
from lanewise.capture.guards import Guard


class Artefact(NamedTuple):
    guards: tuple[Guard, ...]
    facts: tuple[int, ...]
    written: tuple[bool, ...]
    warnings: tuple[tuple[str, tuple[Any, ...]], ...]
    sites: tuple[Site, ...]
    lanes: int
    group: tuple[int, ...] | None  # None if the kernel makes no use of groups
    tile: tuple[int, ...]  # on the CPU, the threads in one unit of work
    cost: int  # of one vector, roughly in cycles; 0 if loops or prints make it unknown
    symbol: str
    binary: bytes
    layout: Layout | None = None  # for a GPU
    hazards: Hazards = Hazards()
    sharing: int = 0  # the level of `Sharing` that it serves
    extent_masks: tuple[int, ...] = ()  # of `abi.extents`: one for each input, or none
    has_atomics: bool = True  # on its arguments; a bundle that does not say may have some
    pricing: Pricing = Pricing()  # with no prices, it suits a launch of any shape
    seconds: float = 0  # that it took to compile

    def flatten(self) -> Any:
        return _plain(self)

    @classmethod
    def restore(cls, fields: Any) -> "Artefact":
        made = cls(*fields)
        return made._replace(
            guards=tuple(map(Guard.restore, fields[0])),
            sites=tuple(Site(*site) for site in made.sites),
            layout=made.layout and Layout(*made.layout),
            hazards=Hazards.restore(made.hazards),
            pricing=Pricing(*made.pricing),
        )


def _plain(value: Any) -> Any:
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value
