"""A GPU kernel's scratch memory: one block, which the pieces of a launch use in turn.

The block holds a counter, then the heap, then a *share* for each thread of the piece. A share has
room for the arrays whose sizes the host can work out or bound. The shares of `WIDTH` neighbouring
threads are interleaved, so that their accesses coalesce. Other arrays are taken from the heap, by
adding to the counter, which the host zeroes before each piece.

`Layout.scratch` has two formulas: the bytes of a share, and whether the heap is needed.
"""

from lanewise.abi.launches import Constants


class Scratch(Constants):
    """The words that follow the inputs of a kernel that has scratch memory."""

    POINTER = 0
    HEAP = 1  # its size in bytes
    ROW = 2  # the threads of the piece along x
    PLANE = 3  # and along x and y
    WIDTH = 4  # a power of two
    SIZE = 5


# The counter is a u32 that counts the heap in grains, and has the first one to itself.
GRAIN = 1024
# The size of the heap, and the most that shares take unless one group needs more.
BUDGET = 512 << 20
# On a device without room for that, the budget is divided by this, down to the least.
BUDGET_STEP, LEAST_BUDGET = 4, 8 << 20
# The heap has this much for each thread of a piece. That leaves so few threads that the counter
# cannot wrap, even if each asks for the whole heap.
HEAP_SHARE = 256 << 10
# A piece has no more threads than this for each compute unit, which is twice what one can hold.
THREADS_A_UNIT = 4096
