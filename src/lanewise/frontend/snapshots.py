"""Private copies of the parts of an element that are too large for registers.

A record is read whole, though most of it may never be used. So each copy is made in a block of its
own, which is emptied at the end if nothing reads the copy.
"""

from collections import defaultdict
from collections.abc import Iterator

from lanewise.analysis.uses import closure
from lanewise.frontend import elements
from lanewise.frontend.arrays import allocation, lazy
from lanewise.frontend.context import Frame, Snapshot, Unit
from lanewise.frontend.values import Array, Number, Tuple, Val, leaves
from lanewise.ir import ops
from lanewise.ir.nodes import Function, Op, Value, find, walk


def take(frame: Frame, source: Array) -> Array:
    """Copy an array. Its items are read as the original's are."""
    copy = allocation.allocate(frame, source.shape, source.tag)

    def store(index: list[Value]) -> None:
        item = lazy.item(frame, source, index, source.shape)
        elements.write(frame, lazy.place(frame, copy, index), item)

    with frame.builder.enclosed(ops.BLOCK, results=()) as block:
        lazy.for_each(frame, source.shape, store)
        frame.builder.jump(ops.EXIT, block)
    frame.unit.snapshots.append(Snapshot(copy.pointer, block))
    return Array(copy.parts, source.tag)


def back(frame: Frame, items: Tuple, source: Array) -> None:
    """Keep a copy of the buffer that a long tuple was just read from, for loops to use instead."""
    values = [leaf.ir for leaf in leaves(items)]
    frame.unit.buffers[values[0]] = values, take(frame, source)


def backing(frame: Frame, items: Val) -> Array | None:
    """Find the copy that holds just these items."""
    first = next(leaves(items), None) if isinstance(items, Tuple) else None
    if not isinstance(first, Number) or first.ir not in frame.unit.buffers:
        return None
    values, copy = frame.unit.buffers[first.ir]
    is_same = isinstance(items, Tuple) and len(items.parts) == copy.parts[1].constant
    return copy if is_same and values == [leaf.ir for leaf in leaves(items)] else None


def settle(unit: Unit) -> list[Snapshot]:
    """Drop the copies that a translated kernel never reads, and list those that it stores to."""
    if not unit.snapshots:
        return []
    sources: dict[Value, list[Value]] = defaultdict(list)
    reads, writes, listed = list[Value](), list[Value](), list[Value]()
    filling = {
        op: snapshot.pointer
        for snapshot in unit.snapshots
        for op in find(snapshot.block.regions[0], ops.STORE)
    }
    for op in _operations(unit.module.kernel):
        if op.code is ops.TO_TOKEN:
            listed.append(op.operands[0])
        elif op.code is ops.FROM_TOKEN:
            sources[op] = listed
        pairs = [*_moves(op)]
        for to, value in pairs:
            sources[to].append(value)
        if op.code in ops.WRITES and op not in filling:
            writes.append(op.operands[0])
        if not pairs and op.code not in (ops.STORE, ops.RETURN):
            reads += (value for value in op.operands if value.type.is_pointer)
    read, written = (closure(start, sources.__getitem__) for start in (reads, writes))
    for pointer, block, _ in unit.snapshots:
        if pointer not in read:
            block.regions[0][:] = [Op(ops.EXIT, attr=block)]
    return [snapshot for snapshot in unit.snapshots if snapshot.pointer in written]


def _operations(kernel: Function) -> Iterator[Op]:
    def callees(function: Function) -> list[Function]:
        return [op.attr for op in walk(function.body) if op.code.attribute == "callee"]

    return (op for function in closure([kernel], callees) for op in walk(function.body))


def _moves(op: Op) -> Iterator[tuple[Value, Value]]:
    """Pair each value that an operation makes or sets with a pointer that it may come from."""
    pairs: list[tuple[Value, Value]] = []
    if op.code is ops.CALL:
        pairs += zip(op.attr.params, op.operands, strict=True)
        if (last := op.attr.body[-1]).code is ops.RETURN:
            pairs += zip(op.results, last.operands, strict=True)
    elif op.code is ops.EXIT:
        pairs += zip(op.attr.results, op.operands, strict=True)
    elif op.code in (ops.LOOP, ops.CONTINUE):
        pairs += zip((op if op.code is ops.LOOP else op.attr).params, op.operands, strict=True)
    elif op.type.is_pointer:
        pairs += ((op, operand) for operand in op.operands)
    return (pair for pair in pairs if pair[1].type.is_pointer)
