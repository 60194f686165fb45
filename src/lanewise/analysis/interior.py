"""Finds the parts of a kernel that `split_interior` and `privatise_atomics` have made."""

from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, made_by


class Chunk(NamedTuple):
    """What runs once before a chunk of the launch, what each thread runs, and what runs after."""

    prologue: Region
    body: Region
    epilogue: Region


def split_chunk(body: Region) -> Chunk:
    for position, op in enumerate(body):
        if op.code is ops.CHUNK_LOOP:
            return Chunk(body[:position], op.regions[0], body[position + 1 :])
    return Chunk([], body, [])


def find_split(body: Region) -> Op | None:
    """The `if` whose first arm is for the interior, and whose second is for every thread."""
    body = split_chunk(body).body
    splits = (op for op in body if op.code is ops.IF and made_by(op.operands[0], ops.INTERIOR))
    return next(splits, None)


def usual_path(body: Region) -> Region:
    split = find_split(body)
    return split.regions[0] if split else split_chunk(body).body
