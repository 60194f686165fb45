"""What the access analysis leaves for a launch to decide, as plain data."""

import struct
from enum import IntEnum
from typing import Any, NamedTuple


class Sharing(IntEnum):
    """What a launch needs. Code for one level is right for every level below it."""

    NONE = 0  # no two threads update one element
    USUAL = 1  # atomics for the updates that are shared in any launch of some size
    UNPROVEN = 2  # and for those whose elements are their threads' own in some launches
    ALL = 3  # and for the rest, since arrays overlap
    SERIAL = 4  # one thread at a time, in row-major order


class Kind(IntEnum):
    """What a dependence between threads amounts to. A later kind takes precedence."""

    USUAL_UPDATE = Sharing.USUAL
    UNPROVEN_UPDATE = Sharing.UNPROVEN
    ALIASED_UPDATE = Sharing.ALL
    SERIAL_UPDATE = Sharing.SERIAL  # no atomic can make it
    GLOBAL_BARRIER = 5  # a barrier is missing, unless other groups touch the element too
    CONFLICT = 6
    GUARDED_STORES = 7  # the test of an element guards a store to it, and another store
    SHARED_BARRIER = 8

    @property
    def sharing(self) -> Sharing:
        return Sharing(min(self, Sharing.SERIAL))


class Hazard(NamedTuple):
    """A dependence that may occur. A location has the fields of an `ir.nodes.Location`."""

    kind: int
    first_verb: str
    first: tuple[Any, ...] | None
    second_verb: str
    second: tuple[Any, ...] | None


class Hazards(NamedTuple):
    """A kernel's hazards. They see a launch as words, which end with the kernel's parameters."""

    program: tuple[int, ...] = ()  # for `inspector`, which gives a position in `found`
    found: tuple[Hazard, ...] = ()
    # For each array that may matter if it overlaps: its first word, rank, item size, and whether it
    # is written.
    arrays: tuple[tuple[int, int, int, bool], ...] = ()
    # The words that the program reads if no arrays overlap, or None if it then has nothing to do.
    plain_words: tuple[int, ...] | None = None
    words: tuple[int, ...] = ()  # those that it reads if some do
    pointers: tuple[int, ...] = ()  # those of them that are addresses
    can_run_in_order: bool = True

    @classmethod
    def restore(cls, fields: Any) -> "Hazards":
        made = cls(*fields)
        return made._replace(found=tuple(Hazard(*item) for item in made.found))


# The first words say whether the launch has more than one thread, and whether arrays may overlap.
SEVERAL, OVERLAPS, SHAPE, PARAMETERS = 0, 1, 2, 6
# Arrays that cannot overlap, such as those in different memories, get addresses this far apart.
SPACE = 1 << 52


def float_word(value: float) -> int:
    """The word that stands for a float argument: the bits of a double."""
    return int.from_bytes(struct.pack("<d", value), "little", signed=True)
