"""The compiler's decisions about a kernel that its operations do not show."""

from typing import NamedTuple


class Tiling(NamedTuple):
    """A group as rows of threads, each covered by vectors. No vector spans two rows."""

    rows: int
    length: int
    lanes: int

    @property
    def vectors_a_row(self) -> int:
        return -(-self.length // self.lanes)

    @property
    def vectors(self) -> int:
        return self.rows * self.vectors_a_row


class Schedule(NamedTuple):
    """How the launch's threads are put into vectors, and in what order those run."""

    lanes: int = 1  # threads in a vector, or on a GPU in a warp
    in_order: bool = False  # whether the threads must run one at a time, in row-major order
    tiling: Tiling | None = None  # for a kernel with groups, once its collectives are lowered
    folded_row: int = 0  # the likely length of the launch's last axis, if each lane runs all of it
    tile_rows: int = 1  # how many rows are walked together, a few columns at a time
    tile_axis: int = 0  # the outer axis that numbers those rows
    disjoint: bool = False  # whether the interior assumes that no written array overlaps another
    clears_stack: bool = False  # whether a chunk begins by zeroing its local storage, on a CPU
    axes: tuple[int, ...] = ()  # the launch's axis for each of the kernel's, if they are reordered
    block_rows: int = 1  # how many rows each lane runs; the last index but one then counts blocks
    is_tentative: bool = False  # whether the lanes are yet to be priced
