"""Lay out the copies of each local array, and of each slot, that the lanes of a vector have.

Where the accesses to an array agree on its scalars, the lanes' copies of each scalar lie side by
side, so that a uniform index is one vector access and LLVM can keep a small array in registers.
Otherwise, as under a view of another size, each lane has a stretch of its own.

Scratch memory has copies only for as many lanes as a row of the launch can fill. The other lanes
are never on, and what they write back is what they have just read.
"""

from lanewise.analysis.array_layouts import array_layouts
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo, access_size, accesses
from lanewise.ir import ops
from lanewise.ir.nodes import Message, Module, Op, Value, i64, made_by
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64, PRIVATE
from lanewise.passes.utils.local_arrays import (
    MAX_BLOCK_BYTES,
    SLOT_BYTES,
    check_group_size,
)

# The stack that the local arrays of a whole group may take.
MAX_BYTES = 1024 * 1024

_NO_ROOM = Message(
    "there is no room for this array, which needs {:,} bytes in each of the {} threads that one "
    f"core runs together; they may have {MAX_BLOCK_BYTES >> 30} GiB in all, if the system has that",
    ("int", "int"),
    "MemoryError",
)


def lay_out_local_arrays(module: Module) -> Module:
    return _Layout(module).run(module) if module.find(ops.LOCAL, ops.SLOT) else module


class _Layout(Rewriter):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.module, self.lanes, tiling = module, module.schedule.lanes, module.schedule.tiling
        self.vectors = tiling.vectors if tiling and module.find(ops.BARRIER) else 1
        check_group_size(module.find(ops.LOCAL), self.lanes * self.vectors, MAX_BYTES)
        self.points_to = PointsTo(Flow(module.kernel.body))
        self.layouts, self.accesses = array_layouts(module, self.points_to), {*accesses(module)}

    def copies(self, root: Value) -> Value:
        if made_by(root, ops.LOCAL) or self.module.group or self.lanes == 1:
            return i64(self.lanes)
        row = self.emit(ops.GRID_SIZE, attr=self.module.rank - 1)
        return self.emit(ops.MIN, row, i64(self.lanes))

    def of_vector(self, storage: Value, size: int) -> Value:
        """The part of a group's storage that is this vector's."""
        if self.vectors == 1:
            return storage
        return self.builder.address(storage, self.emit(ops.WARP_ID), size)

    def of_lane(self, block: Value, stride: Value | int) -> Value:
        return self.builder.address(block, self.emit(ops.LANE, attr=self.lanes), stride)

    def rewrite(self, op: Op) -> Value | None:
        match op.code:
            case ops.LOCAL:
                block = self.emit(ops.SCRATCH, attr=op.attr * self.lanes * self.vectors)
                block = self.of_vector(block, op.attr * self.lanes)
                return block if self.layouts[op] else self.of_lane(block, op.attr)
            case ops.SLOT:
                return self.emit(ops.HEAP_SLOTS, attr=self.vectors)
            case ops.RESERVE:
                return self.reserve(op)
        operands = self.operands(op)
        if op.code is ops.ADDRESS and (root := self.interleaved_root(op)):
            operands[2::2] = [self.emit(ops.MUL, s, self.copies(root)) for s in operands[2::2]]
        elif op in self.accesses and self.interleaved_root(op.operands[0]):
            operands[0] = self.of_lane(operands[0], access_size(op))
        return self.copy(op, operands)

    def interleaved_root(self, pointer: Value) -> Value | None:
        roots = self.points_to.of(pointer) if pointer.type is PRIVATE else ()
        return next((root for root in roots if self.layouts[root]), None)

    def reserve(self, op: Op) -> Value:
        root, (slots, size) = op.operands[0], self.operands(op)
        request = self.of_vector(slots, SLOT_BYTES), size, self.copies(root)
        block, capacity = self.builder.with_results(ops.GROW, request, (PRIVATE, I64))
        self.builder.check(self.emit(ops.LT, size, capacity), _NO_ROOM, *request[1:])
        return block if self.layouts[root] else self.of_lane(block, capacity)
