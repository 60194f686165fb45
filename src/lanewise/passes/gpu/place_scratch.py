"""Put each `sized_slot` in the launch's scratch memory, as `abi.scratch` lays it out.

Pointers into it become global ones, and the kernel gains the words that describe the memory. A
slot that outgrows its room takes at least twice as much from the heap, and gives nothing back.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lanewise.abi.scratch import GRAIN, Scratch
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.ir import formulas, ops
from lanewise.ir.inputs import ScalarInput
from lanewise.ir.nodes import (
    FALSE,
    Function,
    Message,
    Module,
    Op,
    Value,
    Var,
    const,
    i64,
    receivers,
)
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import GLOBAL, I32, I64, PRIVATE, U32, Type
from lanewise.passes.utils.launch_words import word_finder
from lanewise.passes.utils.local_arrays import access_units

_NO_ROOM = Message(
    "there is no room for this array, which needs {:,} bytes. Arrays whose size only the data "
    "gives share {:,} bytes among the threads in flight. Make one of the largest size that the "
    "arguments allow, and take a slice of it",
    ("int", "int"),
    "MemoryError",
)


class _Slot(NamedTuple):
    offset: Value  # of the thread's first element, from the block
    spread: Value  # what a distance in the array is multiplied by
    may_grow: Value
    cells: tuple[Value, Value] | None  # if it may outgrow its room: the present offset and room


def place_scratch(module: Module) -> Module:
    if not module.find(ops.SIZED_SLOT):
        return module
    names = [f"scratch_{name.lower()}" for name in Scratch.members()][: Scratch.SIZE]
    words = [Var(GLOBAL if k == Scratch.POINTER else I64, name) for k, name in enumerate(names)]
    for word in words[Scratch.HEAP :]:
        word.bounds = (0, I32.high >> 1)
    placer = _Placer(module, words)
    placer.copy_region(module.kernel.body)
    kernel = Function(module.kernel.name, [*module.kernel.params, *words], placer.builder.region)
    inputs = (*module.inputs, *(ScalarInput(word.name, word.type) for word in words))
    sizes = (formulas.write(v, word_finder(kernel)) for v in (placer.share, placer.needs_heap))
    return replace(module, kernel=kernel, inputs=inputs).with_launch(scratch=tuple(sizes))


class _Placer(Rewriter):
    def __init__(self, module: Module, words: list[Var]) -> None:
        super().__init__()
        emit, self.points_to = self.emit, PointsTo(Flow(module.kernel.body))
        self.block, self.heap = words[Scratch.POINTER], words[Scratch.HEAP]
        width, units = words[Scratch.WIDTH], access_units(module, self.points_to)
        needs = {
            slot: [*map(self.recompute, slot.operands)] for slot in module.find(ops.SIZED_SLOT)
        }
        self.share: Value = i64(0)
        self.needs_heap: Value = FALSE
        for room, may_grow in needs.values():
            self.share = emit(ops.ADD, self.share, room)
            self.needs_heap = emit(ops.OR, self.needs_heap, may_grow)
        number = emit(ops.HARDWARE, attr="global_x")
        for axis, step in (("y", Scratch.ROW), ("z", Scratch.PLANE))[: module.rank - 1]:
            number = self.plus(number, emit(ops.HARDWARE, attr=f"global_{axis}"), words[step])
        lane = emit(ops.AND, number, emit(ops.SUB, width, i64(1)))
        start = emit(ops.ADD, self.heap, i64(GRAIN))
        start = self.plus(start, emit(ops.SUB, number, lane), self.share)
        self.slots: dict[Value, _Slot] = {}
        for slot, (room, may_grow) in needs.items():
            apart = room
            spread: Value = i64(1)
            if units[slot]:
                apart = emit(ops.SELECT, may_grow, room, i64(units[slot]))
                spread = emit(ops.SELECT, may_grow, i64(1), width)
            offset = self.plus(start, lane, apart)
            cells = None if slot.attr else (self.cell(offset), self.cell(room))
            self.slots[slot] = _Slot(offset, spread, may_grow, cells)
            start = self.plus(start, room, width)

    def plus(self, base: Value, count: Value, step: Value) -> Value:
        return self.emit(ops.ADD, base, self.emit(ops.MUL, count, step))

    def cell(self, value: Value) -> Value:
        cell = self.emit(ops.LOCAL, attr=I64.size)
        self.emit(ops.STORE, cell, value)
        return cell

    def slot_of(self, pointer: Value) -> _Slot | None:
        """One of the slots that a value may point into, which are all laid out alike."""
        roots = self.points_to.of(pointer) if pointer.type is PRIVATE else ()
        return next((slot for root, slot in self.slots.items() if root in roots), None)

    def type_of(self, result: Var) -> Type:
        return GLOBAL if self.slot_of(result) else result.type

    def operands(self, op: Op) -> list[Value]:
        """A private pointer that merges with one into scratch memory is null, so retype it."""
        operands = super().operands(op)
        takers: Sequence[Value] = [op] * 3 if op.code is ops.SELECT else receivers(op)
        for k, taker in enumerate(takers):
            if operands[k].type is PRIVATE and self.slot_of(taker):
                operands[k] = const(GLOBAL, 0)
        return operands

    def rewrite(self, op: Op) -> Value | None:
        if op.code is ops.SIZED_SLOT:
            return None
        if (slot := self.slot_of(op)) is None:
            return super().rewrite(op)
        operands = self.operands(op)
        if op.code is ops.RESERVE:
            return self.builder.address(self.block, self.reserve(slot, operands[1]), 1)
        if op.code is ops.ADDRESS:
            operands[2::2] = [self.emit(ops.MUL, step, slot.spread) for step in operands[2::2]]
        return self.emit(op.code, *operands, type=GLOBAL, attr=op.attr)

    def reserve(self, slot: _Slot, size: Value) -> Value:
        """Find the offset of room for this size."""
        if slot.cells is None:
            return slot.offset
        builder, emit, (place, capacity) = self.builder, self.emit, slot.cells
        room = emit(ops.LOAD, capacity, type=I64)
        with builder.when(emit(ops.LT, room, size)):
            builder.append(ops.RARE)
            is_possible = emit(ops.AND, slot.may_grow, emit(ops.LE, size, self.heap))
            builder.check(is_possible, _NO_ROOM, size, self.heap)
            wanted = emit(ops.MIN, emit(ops.MAX, size, emit(ops.ADD, room, room)), self.heap)
            grains = emit(ops.FLOORDIV, emit(ops.ADD, wanted, i64(GRAIN - 1)), i64(GRAIN))
            taken = emit(ops.ATOMIC, self.block, builder.convert(grains, U32), attr="add")
            start = emit(ops.MUL, builder.convert(taken, I64), i64(GRAIN))
            room = emit(ops.MIN, emit(ops.MUL, grains, i64(GRAIN)), emit(ops.SUB, self.heap, start))
            builder.check(emit(ops.LE, size, room), _NO_ROOM, size, self.heap)
            emit(ops.STORE, place, emit(ops.ADD, start, i64(GRAIN)))
            emit(ops.STORE, capacity, room)
        return emit(ops.LOAD, place, type=I64)
