"""Writes the loops over a chunk's units of work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.backends.llvm.writer import Writer


class MultiStride(NamedTuple):
    """Several prefetch streams from one: if `large` holds, `parts` of the chunk alternate.

    Each runs so many `units` at a time.
    """

    parts: int
    units: int
    large: str


def smin(writer: Writer, a: str, b: str) -> str:
    return writer.call("i64", "@llvm.smin.i64", ("i64", a), ("i64", b))


@contextmanager
def each_stretch(
    writer: Writer, strides: MultiStride | None, first: str, end: str
) -> Iterator[tuple[str, str]]:
    """Loop over the runs of consecutive units in the chunk. Yield each one's range."""
    if strides is None:
        yield first, end
        return
    value, i64, length = writer.value, writer.i64, writer.i64("sub", end, first)
    share = i64("udiv", i64("add", length, strides.parts - 1), strides.parts)
    share = value(f"select i1 {strides.large}, i64 {share}, i64 {length}")
    stretch = value(f"select i1 {strides.large}, i64 {strides.units}, i64 {length}")
    with writer.count(0, share, stretch) as done:
        size = smin(writer, stretch, i64("sub", share, done))
        with writer.count(i64("add", first, done), end, share) as begin:
            yield begin, smin(writer, i64("add", begin, size), end)


@contextmanager
def each_row(
    writer: Writer, extents: list[str], begin: str, end: str
) -> Iterator[tuple[list[str], str, str]]:
    """Loop over the rows of a grid of units. Yield the outer indices, and a range of the last."""
    if len(extents) == 1:
        yield [], begin, end
        return
    i64, slots, rest = writer.i64, [writer.slot("i64") for _ in extents], begin
    for slot, extent in zip(slots[:0:-1], extents[:0:-1], strict=True):
        writer.store("i64", i64("urem", rest, extent), slot)
        rest = i64("udiv", rest, extent)
    writer.store("i64", rest, slots[0])
    left = writer.slot("i64")
    writer.store("i64", i64("sub", end, begin), left)
    with writer.loop() as done:
        *outer, first = (writer.load("i64", slot) for slot in slots)
        reach = i64("add", first, writer.load("i64", left))
        yield outer, first, smin(writer, reach, extents[-1])
        beyond = i64("sub", reach, extents[-1])
        writer.goto_if(i64("icmp sle", beyond, 0), done)
        writer.store("i64", beyond, left)
        writer.store("i64", "0", slots[-1])
        carry = "1"
        for index, slot, extent in reversed([*zip(outer, slots, extents, strict=False)]):
            onward = i64("add", index, carry)
            wraps = i64("icmp eq", onward, extent)
            writer.store("i64", writer.value(f"select i1 {wraps}, i64 0, i64 {onward}"), slot)
            carry = writer.value(f"zext i1 {wraps} to i64")
