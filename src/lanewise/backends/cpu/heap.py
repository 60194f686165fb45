"""Writes scratch memory: blocks of the heap, which the vectors of a chunk use one after another.

A block that is too small is replaced by one of at least twice the size. Lanes that are off may
still have arrays in the old one, so all are freed together when the chunk ends, however it ends.
"""

from lanewise.backends.cpu import warps
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.writer import RARELY
from lanewise.ir.nodes import Op
from lanewise.passes.utils.local_arrays import MAX_BLOCK_BYTES, SLOT_BYTES

# Before a block come the link to the one before, and what aligns it. After it comes a vector's
# worth, which lanes that are off may read and write back.
_HEAD, _TAIL = 128, 512
_LEAST_BYTES = 256

# A slot holds its block, then the bytes that each lane has in it. The blocks are cleared, since
# lanes that are off compute on what they find, and a subnormal number would slow the others.
_GROW = f"""define internal void @grow(ptr %slot, i64 %need, i64 %lanes, ptr %list) noinline cold {{
  %field = getelementptr i64, ptr %slot, i64 1
  %old = load i64, ptr %field
  %twice = shl i64 %old, 1
  %beyond = add i64 %need, 64
  %ample = call i64 @llvm.umax.i64(i64 %beyond, i64 %twice)
  %wanted = call i64 @llvm.umax.i64(i64 %ample, i64 {_LEAST_BYTES})
  %most = udiv i64 {MAX_BLOCK_BYTES - _TAIL}, %lanes
  %allowed = call i64 @llvm.umin.i64(i64 %wanted, i64 %most)
  %new = and i64 %allowed, -64
  %suffices = icmp ult i64 %need, %new
  br i1 %suffices, label %ask, label %done
ask:
  %size = mul i64 %new, %lanes
  %padded = add i64 %size, {_HEAD + _TAIL}
  %memory = call ptr @calloc(i64 1, i64 %padded)
  %lacking = icmp eq ptr %memory, null
  br i1 %lacking, label %done, label %keep
keep:
  %earlier = load ptr, ptr %list
  store ptr %earlier, ptr %memory
  store ptr %memory, ptr %list
  %past = getelementptr i8, ptr %memory, i64 {_HEAD}
  %block = call ptr @llvm.ptrmask.p0.i64(ptr %past, i64 -64)
  store ptr %block, ptr %slot
  store i64 %new, ptr %field
  br label %done
done:
  ret void
}}"""


class Heap:
    def __init__(self, vectors: Vectors) -> None:
        self.vectors, self.writer = vectors, vectors.writer
        self._list = ""  # a slot for the latest block, which leads to the others

    def slots(self, op: Op) -> str:
        return self.vectors.storage.allocate(SLOT_BYTES * op.attr, zeroed=True)

    def grow(self, op: Op) -> None:
        vectors, writer = self.vectors, self.writer
        self._define()
        slot, need, lanes = vectors.scalar(op.operands[0]), *op.operands[1:]
        if vectors.uniformity.is_uniform(need):
            most = vectors.scalar(need)
        else:
            most = warps.reduce(vectors, need.type, "max", warps.fill_inactive(vectors, need, 0))
        field = writer.word(slot, 1)
        with writer.when(writer.i64("icmp uge", most, writer.load("i64", field)), RARELY):
            arguments = f"ptr {slot}, i64 {most}, i64 {vectors.scalar(lanes)}, ptr {self._list}"
            writer.do(f"call void @grow({arguments})")
        block, capacity = op.results
        vectors.names[block] = writer.load("ptr", slot)
        vectors.names[capacity] = writer.load("i64", field)

    def _define(self) -> None:
        writer = self.writer
        if self._list:
            return
        self._list = writer.slot("ptr")
        writer.at_entry(f"store ptr null, ptr {self._list}")
        writer.declare("ptr", "@calloc", "i64", "i64")
        writer.declare("ptr", "@llvm.ptrmask.p0.i64", "ptr", "i64")
        for name in ("umin", "umax"):
            writer.declare("i64", f"@llvm.{name}.i64", "i64", "i64")
        writer.define("@grow", _GROW)

    def release(self) -> None:
        if not self._list:
            return
        writer = self.writer
        with writer.loop() as done:
            block = writer.load("ptr", self._list)
            writer.goto_if(writer.value(f"icmp eq ptr {block}, null"), done)
            writer.store("ptr", writer.load("ptr", block), self._list)
            writer.call("void", "@free", ("ptr", block))
