"""Writes atomics. One group runs on one core, so shared and private memory need no lock."""

from lanewise.analysis.uses import Uses
from lanewise.backends.cpu import warps
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.ir import ops, types
from lanewise.ir.identities import atomic_identity
from lanewise.ir.idioms import unsigned
from lanewise.ir.nodes import Op, Region


def combine(arithmetic: Arithmetic, name: str, old: str, new: str) -> str:
    if name == "exchange":
        return new
    if arithmetic.type.is_float and name in ("min", "max"):  # -0.0 is below 0.0, and NaN loses
        return arithmetic.intrinsic(f"{name}imumnum", old, new)
    return warps.combine(arithmetic, name, old, new)


def _modify(arithmetic: Arithmetic, name: str, pointer: str, operand: str) -> str:
    """Write an update with no lock, and give the old value."""
    old = arithmetic.value(f"load {arithmetic.text}, ptr {pointer}, align 1")
    new = combine(arithmetic, name, old, operand)
    arithmetic.writer.do(f"store {arithmetic.text} {new}, ptr {pointer}, align 1")
    return old


class Atomics:
    def __init__(self, vectors: Vectors, body: Region) -> None:
        self.vectors, self.writer = vectors, vectors.writer
        self.used = Uses(body)

    def emit(self, op: Op) -> str | None:
        if op.code is not ops.ATOMIC or op in self.used:
            return self._collect(op)
        self._update_all(op)
        return None

    def _update_all(self, op: Op) -> None:
        """Apply every lane's operand, where no lane wants the old value."""
        vectors, (pointer, value) = self.vectors, op.operands
        stride = vectors.uniformity.stride(pointer)
        is_private_vector = stride == op.type.size and pointer.type is types.PRIVATE
        if op.attr == "exchange" or vectors.count == 1 or not (stride == 0 or is_private_vector):
            with vectors.each_lane(pointer, value) as (_, at, operand):
                self._update(op, at, operand)
            return
        operand = warps.fill_inactive(vectors, value, atomic_identity(op.attr, op.type))
        if is_private_vector:
            _modify(Arithmetic(vectors, op.type, True), op.attr, vectors.scalar(pointer), operand)
        else:
            total = warps.reduce(vectors, op.type, op.attr, operand, combine)
            self._update(op, vectors.scalar(pointer), total)

    def _collect(self, op: Op) -> str:
        """Give each lane the value that it found."""
        vectors, writer, element = self.vectors, self.writer, scalar_type(op.type)
        found = writer.slot(vectors.wide(element))
        writer.store(vectors.wide(element), "zeroinitializer", found)
        with vectors.each_lane(*op.operands) as (lane, pointer, *operands):
            if op.code is ops.ATOMIC:
                old = self._update(op, pointer, operands[0])
            elif op.code is ops.COMPARE_EXCHANGE:
                old = self._exchange_if(element, pointer, *operands)[0]
            else:
                old = self._load(op.type, pointer)
            writer.store(element, old, writer.offset(found, lane, element))
        return writer.load(vectors.type_of(op), found)

    def _load(self, type_: types.Type, pointer: str) -> str:
        load = f"load atomic {scalar_type(type_)}, ptr {pointer}"
        return self.writer.value(f"{load} monotonic, align {type_.size}")

    def _exchange_if(self, element: str, pointer: str, expected: str, new: str) -> list[str]:
        operands = f"ptr {pointer}, {element} {expected}, {element} {new}"
        pair = self.writer.value(f"cmpxchg {operands} monotonic monotonic")
        return [self.writer.value(f"extractvalue {{{element}, i1}} {pair}, {k}") for k in (0, 1)]

    def _update(self, op: Op, pointer: str, operand: str) -> str:
        """Write one scalar update, and give the old value."""
        writer, arithmetic = self.writer, Arithmetic(self.vectors, op.type, False)
        name, type_, element = op.attr, op.type, arithmetic.text
        if op.operands[0].type is not types.GLOBAL:
            return _modify(arithmetic, name, pointer, operand)
        if type_.is_int or name in ("add", "exchange"):
            is_unsigned = type_.kind == "u" and name in ("min", "max")
            prefix = "f" if type_.is_float else "u" if is_unsigned else ""
            kind = "xchg" if name == "exchange" else prefix + name
            return writer.value(f"atomicrmw {kind} ptr {pointer}, {element} {operand} monotonic")
        bits = arithmetic.of(unsigned(type_))
        with writer.loop() as done:
            seen = self._load(bits.type, pointer)
            old = bits.cast("bitcast", seen, arithmetic)
            new = arithmetic.cast("bitcast", combine(arithmetic, name, old, operand), bits)
            writer.goto_if(self._exchange_if(bits.text, pointer, seen, new)[1], done)
        return old
