"""Facts: what the launcher checks of an argument, so that compiled code may assume it."""

import functools
import operator
from enum import Enum
from typing import Any

import numpy as np

from lanewise.abi import extents
from lanewise.abi.buffers import address_of

# Facts are bit sets, whose higher bits are in `extents`. The native launcher computes them too.
CONTIGUOUS = 1  # the last axis has unit stride
SMALL = 2  # extents and integers are below 2**30, and an array spans less than 2**31 bytes
CHANNELS_SHIFT = 2  # three bits from here hold a last extent of 2 to 7 whose rows are packed
MAX_CHANNELS = 7
# Only GPUs ask about alignment.
ALIGNED = 32  # the pointer and every stride are multiples of the element's widest scalar
WIDE = 64  # and of WIDE_BYTES, but for the stride of a contiguous last axis
WIDE_BYTES = 16
COLUMNS = 128  # the first axis has unit stride, and the last has not

MAX_RANK = 4  # of a launch
SMALL_LIMIT, SPAN_LIMIT = 2**30, 2**31
EXTENT_LIMIT = 2**48  # no array's or launch's extent reaches it, so index arithmetic has room


def array_facts(array: np.ndarray[Any, Any]) -> int:
    shape, strides, size = array.shape, array.strides, array.itemsize
    facts = 0
    if shape and (strides[-1] == size or shape[-1] <= 1):
        facts = CONTIGUOUS
        if len(shape) > 1 and 2 <= shape[-1] <= MAX_CHANNELS and strides[-2] == shape[-1] * size:
            facts |= shape[-1] << CHANNELS_SHIFT
    elif shape and strides[0] == size:
        facts = COLUMNS
    span = size + sum(abs(stride) * extent for extent, stride in zip(shape, strides, strict=True))
    if max(shape, default=0) < SMALL_LIMIT and span < SPAN_LIMIT:
        facts |= SMALL
    return facts


def channels(facts: int) -> int:
    return facts >> CHANNELS_SHIFT & 7


def implies(known: int, assumed: int) -> bool:
    """Whether code that assumes some facts about an input is right where others are known."""
    flags = CONTIGUOUS | COLUMNS | SMALL | ALIGNED | WIDE
    if assumed & WIDE and known & ~assumed & CONTIGUOUS:  # WIDE then omits the last stride
        return False
    if (known ^ assumed) & extents.mask_of(assumed):
        return False
    return not assumed & flags & ~known and channels(assumed) in (0, channels(known))


class Detail(Enum):
    """How much a variant assumes of its launch's extents. Each value is the bits that it drops."""

    EXACT = 0
    NONE = extents.EVERY_FACT | MAX_CHANNELS << CHANNELS_SHIFT
    BROADCASTING = NONE & ~extents.everywhere(extents.SEVERAL)  # only which are at least 2

    def of(self, facts: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(known & ~self.value for known in facts)


def widest_scalar(dtype: np.dtype[Any]) -> int:
    dtype = dtype.base
    if dtype.names is not None:
        return max((widest_scalar(dtype[name]) for name in dtype.names), default=1)
    if dtype.kind in "SUO" or dtype.type is np.void or not dtype.isnative or dtype.char in "gG":
        return 1  # such a field is moved byte by byte
    return dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize


def alignment_facts(array: np.ndarray[Any, Any]) -> int:
    strides = array.strides
    outer = strides[:-1] if array_facts(array) & CONTIGUOUS else strides
    bits = functools.reduce(operator.or_, outer, address_of(array))
    if functools.reduce(operator.or_, strides, bits) % widest_scalar(array.dtype):
        return 0
    return ALIGNED if bits % WIDE_BYTES else ALIGNED | WIDE


def integer_facts(number: int) -> int:
    return SMALL if -SMALL_LIMIT < number < SMALL_LIMIT else 0
