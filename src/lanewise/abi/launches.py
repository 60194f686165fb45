"""What a GPU kernel and the runtime agree on: arguments, the grid, and the status memory.

A kernel's arguments are 64-bit words: a `Header`, then its inputs as the native launcher packs
them. An integer or a bool is an i64, a float is a double, and an array is its pointer, its extents
and its strides. A kernel with scratch memory has the words of `abi.scratch` last.

- CUDA and HIP take all the words as one struct.
- Metal takes that struct in buffer 0, and `Layout.buffers` in the buffers from 1 on.
- OpenCL and SPIR-V take `Layout.buffers`, then each of `Layout.words` as an argument of 8 bytes,
  then the shared region if there is one.

Where a target has no addresses, a pointer's word holds the offset into its buffer. Every buffer
begins at a multiple of 16 bytes.

The hardware's x is the launch's last axis, y the one before, and z all the others in row-major
order. A launch that is larger than the hardware's grid is run in pieces.
"""

from typing import Any, NamedTuple

from lanewise.abi.facts import MAX_RANK


class Constants:
    """A class of named integers. As `IntEnum`s, they would add 3 ms to a cached first launch."""

    @classmethod
    def members(cls) -> dict[str, int]:
        return {name: value for name, value in vars(cls).items() if name.isupper()}


class Header(Constants):
    STATUS = 0  # a pointer to the stream's `Status`
    TICKET = 1  # below 2**31; it comes back in each record, to say which kernel wrote it
    FIRST = 2  # for x, y and z: where this piece begins, in threads; in groups if it has `group`
    SHAPE = 5
    INPUTS = SHAPE + MAX_RANK


class Report(Constants):
    """What a thread writes when a check fails or it prints. A value starts its word."""

    SITE = 0  # on a GPU, the ticket is in the upper half
    INDEX = 1
    VALUES = INDEX + MAX_RANK
    SIZE = VALUES + 32  # of a failure; a print is as long as its values need


class Site(NamedTuple):
    """A check or a print. `error` names the exception class, and is empty for a print."""

    template: str
    classes: tuple[str, ...]
    error: str
    location: tuple[Any, ...] | None


class Status(Constants):
    """Words of device memory. The runtime zeroes the first `RECORD` of them."""

    FAILED = 0  # a u32, set by the one thread that writes the record
    PRINTED = 1  # a u32: how many words of the log have been asked for
    RECORD = 2
    LOG = RECORD + Report.SIZE
    # Prints are packed from `LOG`. One is written only if it fits whole; the first that does not
    # leaves a site word of -1, if there is room for that.
    LOG_WORDS = 1 << 20
    SIZE = LOG + LOG_WORDS


class Layout(NamedTuple):
    """How to launch one kernel. Fields that name words count from the start of the header."""

    # For a kernel that uses groups: the hardware's group, and then the hardware's grid counts the
    # launch's groups. Otherwise None: any size will do, and surplus threads do nothing.
    group: tuple[int, int, int] | None
    buffers: tuple[int, ...]  # the pointers that the kernel uses
    words: tuple[int, ...]  # all the words that it uses, pointers included
    singles: tuple[int, ...]  # the doubles that must be replaced by an f32, in the lower half
    shared: tuple[Any, ...]  # the formula of the shared region's size; empty if there is none
    scratch: tuple[Any, ...] = ()  # see `abi.scratch`; empty if there is none
