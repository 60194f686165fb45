"""Writes atomics. One group runs on one core, so shared and private memory need no lock.

Nor does an argument, while `private_copies` says so.
"""

from collections.abc import Callable, Iterable

from lanewise.analysis.update_runs import Run
from lanewise.analysis.uses import Uses
from lanewise.backends.cpu import warps
from lanewise.backends.cpu.accesses import VectorAccess
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.ir import ops, types
from lanewise.ir.identities import atomic_identity
from lanewise.ir.idioms import unsigned
from lanewise.ir.nodes import Op, Region, Value

_USUALLY = ', !prof !{!"branch_weights", i32 100, i32 1}'


def _combine(arithmetic: Arithmetic, name: str, old: str, new: str) -> str:
    if name == "exchange":
        return new
    if arithmetic.type.is_float and name in ("min", "max"):  # -0.0 is below 0.0, and NaN loses
        return arithmetic.intrinsic(f"{name}imumnum", old, new)
    return warps.combine(arithmetic, name, old, new)


def update_plainly(arithmetic: Arithmetic, name: str, pointer: str, operand: str) -> str:
    """Write an update with no lock, and give the old value."""
    old = arithmetic.value(f"load {arithmetic.text}, ptr {pointer}, align 1")
    new = _combine(arithmetic, name, old, operand)
    arithmetic.writer.do(f"store {arithmetic.text} {new}, ptr {pointer}, align 1")
    return old


def update_atomically(arithmetic: Arithmetic, name: str, pointer: str, operand: str) -> str:
    """Write one scalar update with a lock, and give the old value."""
    writer, type_, element = arithmetic.writer, arithmetic.type, arithmetic.text
    if type_.is_int or name in ("add", "exchange"):
        is_unsigned = type_.kind == "u" and name in ("min", "max")
        prefix = "f" if type_.is_float else "u" if is_unsigned else ""
        kind = "xchg" if name == "exchange" else prefix + name
        return writer.value(f"atomicrmw {kind} ptr {pointer}, {element} {operand} monotonic")
    bits = arithmetic.of(unsigned(type_))
    with writer.loop() as done:
        seen = _load(bits, pointer)
        old = bits.cast("bitcast", seen, arithmetic)
        new = arithmetic.cast("bitcast", _combine(arithmetic, name, old, operand), bits)
        writer.goto_if(_exchange_atomically(bits, pointer, seen, new)[1], done)
    return old


def _load(arithmetic: Arithmetic, pointer: str) -> str:
    load = f"load atomic {arithmetic.text}, ptr {pointer}"
    return arithmetic.value(f"{load} monotonic, align {arithmetic.type.size}")


def _exchange_atomically(bits: Arithmetic, pointer: str, expected: str, new: str) -> list[str]:
    """Give the old value, and whether it was replaced."""
    operands = f"ptr {pointer}, {bits.text} {expected}, {bits.text} {new}"
    pair = bits.value(f"cmpxchg {operands} monotonic monotonic")
    return [bits.value(f"extractvalue {{{bits.text}, i1}} {pair}, {k}") for k in (0, 1)]


def _exchange_plainly(bits: Arithmetic, pointer: str, expected: str, new: str) -> str:
    old = _load(bits, pointer)
    with bits.writer.when(bits.compare(ops.EQ, old, expected)):
        bits.writer.do(f"store {bits.text} {new}, ptr {pointer}, align 1")
    return old


class Atomics:
    def __init__(
        self,
        vectors: Vectors,
        body: Region,
        runs: Iterable[Run],
        needs_no_lock: Callable[[Value], str | None],
    ) -> None:
        """`needs_no_lock` writes the test for a pointer into an argument, if there is one."""
        self.vectors, self.writer = vectors, vectors.writer
        self.used, self.needs_no_lock = Uses(body), needs_no_lock
        # Lanes that share an address have a better way: they combine their operands first.
        apart = (
            r
            for r in runs
            if vectors.count == 1 or vectors.uniformity.stride(r[0].operands[0]) != 0
        )
        self.runs = {op: run for run in apart for op in run}

    def emit(self, op: Op) -> str | None:
        vectors, writer = self.vectors, self.writer
        if run := self.runs.get(op):
            if op is run[-1]:
                self._in_each_form(op, lambda is_locked: self._update_run(run, is_locked))
            return None
        if op.code is ops.ATOMIC and op not in self.used:
            self._in_each_form(op, lambda is_locked: self._update_all(op, is_locked))
            return None
        found = writer.slot(wide := vectors.wide(scalar_type(op.type)))
        writer.store(wide, "zeroinitializer", found)
        self._in_each_form(op, lambda is_locked: self._collect(op, found, is_locked))
        return writer.load(vectors.type_of(op), found)

    def _in_each_form(self, op: Op, write: Callable[[bool], None]) -> None:
        """Call `write` with whether to lock, on each side of a test if only the launch shows."""
        writer, pointer = self.writer, op.operands[0]
        if pointer.type is not types.GLOBAL or op.code is ops.ATOMIC_LOAD:
            write(False)
        elif is_plain := self.needs_no_lock(pointer):
            after = writer.fresh("after")
            with writer.when(is_plain, _USUALLY):
                write(False)
                writer.goto(after)
            write(True)
            writer.enter(after)
        else:
            write(True)

    def _update_all(self, op: Op, is_locked: bool) -> None:
        """Apply every lane's operand, where no lane wants the old value."""
        vectors, (pointer, value) = self.vectors, op.operands
        update = update_atomically if is_locked else update_plainly
        one, wide = (Arithmetic(vectors, op.type, varying) for varying in (False, True))
        stride = vectors.uniformity.stride(pointer)
        is_run = stride == op.type.size and not is_locked
        if op.attr == "exchange" or vectors.count == 1 or not (stride == 0 or is_run):
            with vectors.each_lane(pointer, value) as (_, at, operand):
                update(one, op.attr, at, operand)
        elif is_run and pointer.type is not types.PRIVATE:
            access, start = VectorAccess(vectors, pointer, op.type), vectors.scalar(pointer)
            old = access.load_contiguous(start, vectors.mask)
            new = _combine(wide, op.attr, old, vectors.vector(value))
            access.store_contiguous(start, new, vectors.mask, None)
        else:
            operand = warps.fill_inactive(vectors, value, atomic_identity(op.attr, op.type))
            if not is_run:
                operand = warps.reduce(vectors, op.type, op.attr, operand, _combine)
            update(wide if is_run else one, op.attr, vectors.scalar(pointer), operand)

    def _update_run(self, run: Run, is_locked: bool) -> None:
        """Update each lane's neighbouring items, as one short vector if they need no lock."""
        vectors, writer, first = self.vectors, self.writer, run[0]
        one, values = Arithmetic(vectors, first.type, False), [op.operands[1] for op in run]
        items = Arithmetic(vectors.of_width(len(run)), first.type, True)
        with vectors.each_lane(first.operands[0], *values) as (_, start, *operands):
            joined = "poison"
            for k, operand in enumerate(operands):
                if is_locked:
                    update_atomically(one, first.attr, writer.offset(start, k, one.text), operand)
                else:
                    item = f"{one.text} {operand}, i32 {k}"
                    joined = writer.value(f"insertelement {items.text} {joined}, {item}")
            if not is_locked:
                update_plainly(items, first.attr, start, joined)

    def _collect(self, op: Op, found: str, is_locked: bool) -> None:
        """Give each lane the value that it found."""
        writer, one = self.writer, Arithmetic(self.vectors, op.type, False)
        with self.vectors.each_lane(*op.operands) as (lane, pointer, *operands):
            if op.code is ops.ATOMIC:
                update = update_atomically if is_locked else update_plainly
                old = update(one, op.attr, pointer, operands[0])
            elif op.code is ops.ATOMIC_LOAD:
                old = _load(one, pointer)
            elif is_locked:
                old = _exchange_atomically(one, pointer, *operands)[0]
            else:
                old = _exchange_plainly(one, pointer, *operands)
            writer.store(one.text, old, writer.offset(found, lane, one.text))
