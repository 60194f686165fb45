"""`lw.grid`: the launch as a whole."""

from lanewise.language import threads as _threads

__all__ = ["size"]


def size(axis: int | None = None) -> int:
    """The launch's extent along `axis`, which only a launch of rank 1 may leave out."""
    rank = len(_threads._current("lw.grid.size()"))
    if axis is None and rank > 1:
        raise TypeError(f"lw.grid.size() needs an axis in a launch of rank {rank}")
    return _threads.position.shape[axis or 0]
