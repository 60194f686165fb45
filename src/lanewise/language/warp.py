"""`lw.warp`: runs of consecutive threads in a group, which exchange values without memory.

The kernel needs a `group=` option. An operation acts on the lanes that are together: those that
took the same branches in the same round of every enclosing loop. Bit `k` of a mask is lane `k`.
"""

import builtins as _builtins
import operator as _operator
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar

import numpy as _np

from lanewise.language import collectives as _collectives
from lanewise.language.scalars import scalar_name as _scalar_name
from lanewise.language.structs import field_names as _field_names
from lanewise.language.threads import _member

__all__ = [
    "active",
    "all",
    "any",
    "ballot",
    "barrier",
    "first",
    "id",
    "lane",
    "match_all",
    "match_any",
    "reduce",
    "scan",
    "shuffle",
    "shuffle_down",
    "shuffle_up",
    "shuffle_xor",
    "size",
]

T = TypeVar("T")


def _exchange(name: str, x: T) -> dict[int, T]:
    """Exchange `x` among the lanes that are here, in lane order."""
    name = f"lw.warp.{name}()"
    return _member(name).meet("warp", name, x, lambda values: values)


def _mask(votes: dict[int, bool]) -> _np.uint64:
    return _np.uint64(sum(1 << lane for lane, vote in votes.items() if vote))


def _bits(x: Any) -> Any:
    """Make a key that is equal for values with the same bits."""
    names = _field_names(type(x))
    if names is not None:
        return tuple(_bits(getattr(x, name)) for name in names)
    if isinstance(x, tuple):
        return tuple(map(_bits, x))
    if _scalar_name(type(x)) is None:
        return x
    if isinstance(x, int | _np.integer | _np.bool_):
        return int(x)
    return _np.complex128(x).tobytes()


def size() -> int:
    """The number of lanes in a full warp, a compile-time value."""
    return _member("lw.warp.size()").warp_size


def id() -> int:
    """The index of this thread's warp within its group."""
    member = _member("lw.warp.id()")
    return member.number // member.warp_size


def lane() -> int:
    """This thread's index within its warp."""
    member = _member("lw.warp.lane()")
    return member.number % member.warp_size


def active() -> _np.uint64:
    """The mask of the lanes that are together."""
    return _mask(_exchange("active", True))


def barrier() -> None:
    """Order memory among the lanes that are together."""
    _member("lw.warp.barrier()").barrier("warp")


def first(x: T) -> T:
    """The `x` of the lowest lane that is here."""
    return next(iter(_exchange("first", x).values()))


def shuffle(x: T, lane: SupportsIndex) -> T:
    """The `x` of another lane, or the caller's own if that lane is absent or out of range."""
    return _exchange("shuffle", x).get(_operator.index(lane), x)


def shuffle_up(x: T, n: SupportsIndex) -> T:
    """The `x` of the lane `n` below this one, or the caller's own if that lane is absent."""
    return _exchange("shuffle_up", x).get(lane() - _operator.index(n), x)


def shuffle_down(x: T, n: SupportsIndex) -> T:
    """The `x` of the lane `n` above this one, or the caller's own if that lane is absent."""
    return _exchange("shuffle_down", x).get(lane() + _operator.index(n), x)


def shuffle_xor(x: T, mask: SupportsIndex) -> T:
    """The `x` of the lane `lane() ^ mask`, or the caller's own if that lane is absent."""
    return _exchange("shuffle_xor", x).get(lane() ^ _operator.index(mask), x)


def ballot(p: object) -> _np.uint64:
    """The mask of the lanes here in which `p` is true."""
    return _mask(_exchange("ballot", bool(p)))


def match_any(x: object) -> _np.uint64:
    """The mask of the lanes here whose `x` has the same bits as the caller's."""
    own = _bits(x)
    return _mask({lane: bits == own for lane, bits in _exchange("match_any", own).items()})


def match_all(x: object) -> bool:
    """Whether `x` has the same bits in every lane here."""
    own = _bits(x)
    return _builtins.all(bits == own for bits in _exchange("match_all", own).values())


def any(p: object) -> bool:
    """Whether `p` is true in some lane here."""
    return _builtins.any(_exchange("any", bool(p)).values())


def all(p: object) -> bool:
    """Whether `p` is true in every lane here."""
    return _builtins.all(_exchange("all", bool(p)).values())


def reduce(x: T, op: Callable[[T, T], T]) -> T:
    """The `x` of the lanes here, combined in lane order by the associative `op`."""
    result: T = _collectives.reduce("warp", x, op)
    return result


def scan(x: T, op: Callable[[T, T], T], exclusive: bool = False, initial: T | None = None) -> T:
    """As `lw.group.scan`, over the lanes here."""
    result: T = _collectives.scan("warp", x, op, exclusive, initial)
    return result
