"""Lay out the copies of each local array, and of each slot, that the lanes of a vector have.

Where an array is only ever accessed in aligned units of one size, the lanes' elements are
interleaved, so that a uniform index is one vector access and LLVM can keep a small array in
registers. Otherwise each lane has a stretch of its own.

Scratch memory has copies only for as many lanes as a row of the launch can fill. The other lanes
are never on, and what they write back is what they have just read.
"""

from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.ir import ops
from lanewise.ir.nodes import Message, Module, Op, Value, i64, made_by
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I64, PRIVATE
from lanewise.passes.utils.local_arrays import (
    MAX_BLOCK_BYTES,
    SLOT_BYTES,
    access_units,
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
        self.units = access_units(module, self.points_to)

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
                return self.of_lane(block, self.units[op] or op.attr)
            case ops.SLOT:
                return self.emit(ops.HEAP_SLOTS, attr=self.vectors)
            case ops.RESERVE:
                return self.reserve(op)
            case ops.ADDRESS if op.type is PRIVATE:
                operands, root = self.operands(op), next(iter(self.points_to.of(op)), None)
                if root and self.units[root]:
                    copies = self.copies(root)
                    operands[2::2] = [self.emit(ops.MUL, step, copies) for step in operands[2::2]]
                return self.copy(op, operands)
        return super().rewrite(op)

    def reserve(self, op: Op) -> Value:
        root, (slots, size) = op.operands[0], self.operands(op)
        request = self.of_vector(slots, SLOT_BYTES), size, self.copies(root)
        block, capacity = self.builder.with_results(ops.GROW, request, (PRIVATE, I64))
        self.builder.check(self.emit(ops.LT, size, capacity), _NO_ROOM, *request[1:])
        return self.of_lane(block, self.units[root] or capacity)
