"""The rules of `abi.facts` in native code, for the launcher and exported libraries."""

from lanewise.abi.extents import (
    AXES,
    AXIS_BITS,
    EXTENT,
    LONG,
    MAX_EXTENT,
    PACKED,
    SEVERAL,
    at,
    everywhere,
)
from lanewise.abi.facts import (
    ALIGNED,
    CHANNELS_SHIFT,
    COLUMNS,
    CONTIGUOUS,
    MAX_CHANNELS,
    SMALL,
    SMALL_LIMIT,
    SPAN_LIMIT,
    WIDE,
    WIDE_BYTES,
)
from lanewise.launcher.words import Program, Word


def array_facts(
    p: Program, data: Word, extents: Word, strides: Word, rank: Word, size: Word, widest: Word
) -> tuple[Word, Word]:
    """The facts, with the alignment's unless `widest` is 0; and the longest extent."""
    span, longest, found = p.variable(size), p.variable(), p.variable()
    outer, inner = p.variable(data), p.variable()
    with p.count(0, rank) as axis:
        extent, stride = extents[axis], strides[axis]
        outer.set(outer.get() | inner.get())
        inner.set(stride)
        reach = abs(stride).at_most(SPAN_LIMIT)
        span.set(span.get() + reach * extent.at_most(SMALL_LIMIT))
        span.set(span.get().at_most(SPAN_LIMIT))
        longest.set(longest.get().at_least(extent))
    with p.when(rank > 0):
        last = extents[rank - 1]
        found.set(strides[rank - 1].equals(size) | (last < 2))
        with p.when(found.get() & (rank > 1) & (last > 1) & (last < MAX_CHANNELS + 1)):
            packed = strides[rank - 2].equals(last * size)
            found.set(found.get() | packed * last * (1 << CHANNELS_SHIFT))
        with p.when(found.get().equals(0) & strides[0].equals(size)):
            found.set(COLUMNS)
    with p.when(widest):
        every = outer.get() | inner.get()
        wide = ((found.get() & CONTIGUOUS).choose(outer.get(), every) & (WIDE_BYTES - 1)).equals(0)
        aligned = (every & (widest - 1)).equals(0)
        found.set(found.get() | aligned * (wide * WIDE + ALIGNED))
    small = (longest.get() < SMALL_LIMIT) & (span.get() < SPAN_LIMIT)
    return found.get() | small * SMALL, longest.get()


def extent_facts(p: Program, extents: Word, rank: Word, itemsize: Word) -> Word:
    """The facts of `abi.extents`, for an array whose strides follow its extents."""
    found, size, unit = p.variable(), p.variable(itemsize), p.variable(at(0, 1))
    with p.count(1, rank.at_most(AXES) + 1) as back:
        extent, stride = extents[rank - back], extents[rank + rank - back]
        small = (extent > MAX_EXTENT).choose(0, extent)
        is_packed = (size.get() > 0) & stride.equals(size.get())
        bits = extent.at_most(LONG) | (extent > 1) * SEVERAL | is_packed * PACKED
        found.set(found.get() | bits * unit.get())
        size.set(size.get() * small * (is_packed | extent.equals(1)))
        unit.set(unit.get() * (1 << AXIS_BITS))
    return found.get()


def implies(known: Word, assumed: Word) -> Word:
    """The channels and the extents are numbers, which must be the same. The rest are bits."""
    channels = MAX_CHANNELS << CHANNELS_SHIFT
    compared = assumed | (assumed & channels).choose(channels, 0)
    # An extent that is not 0 carries into the bit above it.
    carries = ((assumed & everywhere(EXTENT)) + everywhere(EXTENT)) & everywhere(EXTENT + 1)
    compared = compared | carries // (EXTENT + 1) * EXTENT
    # In a contiguous array, WIDE says nothing of the last stride.
    compared = compared | (assumed & WIDE).choose(CONTIGUOUS, 0)
    return (known & compared).equals(assumed)
