"""Writes the loops over a chunk's units of work, from %begin to %end."""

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
def _each_stretch(writer: Writer, strides: MultiStride | None) -> Iterator[tuple[str, str]]:
    if strides is None:
        yield "%begin", "%end"
        return
    value, length = writer.value, writer.value("sub i64 %end, %begin")
    share = value(f"udiv i64 {value(f'add i64 {length}, {strides.parts - 1}')}, {strides.parts}")
    share = value(f"select i1 {strides.large}, i64 {share}, i64 {length}")
    stretch = value(f"select i1 {strides.large}, i64 {strides.units}, i64 {length}")
    with writer.count(0, share, stretch) as done:
        size = smin(writer, stretch, value(f"sub i64 {share}, {done}"))
        with writer.count(value(f"add i64 %begin, {done}"), "%end", share) as begin:
            yield begin, smin(writer, value(f"add i64 {begin}, {size}"), "%end")


@contextmanager
def each_row(
    writer: Writer, extents: list[str], strides: MultiStride | None = None
) -> Iterator[tuple[list[str], str, str]]:
    """Loop over the rows of a grid of units. Yield the outer indices, and a range of the last."""
    with _each_stretch(writer, strides) as (begin, end), _rows(writer, extents, begin, end) as row:
        yield row


@contextmanager
def _rows(
    writer: Writer, extents: list[str], begin: str, end: str
) -> Iterator[tuple[list[str], str, str]]:
    if len(extents) == 1:
        yield [], begin, end
        return
    slots, rest = [writer.slot("i64") for _ in extents], begin
    for slot, extent in zip(slots[:0:-1], extents[:0:-1], strict=True):
        writer.store("i64", writer.value(f"urem i64 {rest}, {extent}"), slot)
        rest = writer.value(f"udiv i64 {rest}, {extent}")
    writer.store("i64", rest, slots[0])
    left = writer.slot("i64")
    writer.store("i64", writer.value(f"sub i64 {end}, {begin}"), left)
    with writer.loop() as done:
        *outer, first = (writer.load("i64", slot) for slot in slots)
        reach = writer.value(f"add i64 {first}, {writer.load('i64', left)}")
        yield outer, first, smin(writer, reach, extents[-1])
        beyond = writer.value(f"sub i64 {reach}, {extents[-1]}")
        writer.goto_if(writer.value(f"icmp sle i64 {beyond}, 0"), done)
        writer.store("i64", beyond, left)
        writer.store("i64", "0", slots[-1])
        carry = "1"
        for index, slot, extent in reversed([*zip(outer, slots, extents, strict=False)]):
            onward = writer.value(f"add i64 {index}, {carry}")
            wraps = writer.value(f"icmp eq i64 {onward}, {extent}")
            writer.store("i64", writer.value(f"select i1 {wraps}, i64 0, i64 {onward}"), slot)
            carry = writer.value(f"zext i1 {wraps} to i64")
