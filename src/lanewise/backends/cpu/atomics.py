"""Atomics, a lane at a time. One group runs on one core, so its own memory needs no lock."""

from collections.abc import Callable

from lanewise.backends.cpu import warps
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, Value
from lanewise.passes.common.recognise_collectives import identity

CODES = frozenset({ops.ATOMIC, ops.COMPARE_EXCHANGE, ops.ATOMIC_LOAD, ops.FENCE})


def combine(arithmetic: Arithmetic, name: str, old: str, new: str) -> str:
    if name == "exchange":
        return new
    if arithmetic.type.is_float and name in ("min", "max"):  # -0.0 is below 0.0, and NaN loses
        return arithmetic.intrinsic(f"{name}imumnum", old, new)
    return warps.combine(arithmetic, name, old, new)


def neutral(name: str, type_: types.Type) -> float:
    return float("nan") if type_.is_float and name in ("min", "max") else identity(name, type_)


class Atomics:
    def __init__(self, vectors: Vectors) -> None:
        self.vectors, self.writer = vectors, vectors.writer
        self.used: set[Value] = set()  # the atomics whose old value is wanted
        # Cheaper ways to do some atomics. Each jumps to the label that it is given if it applies.
        self.shortcuts: dict[Op, Callable[[Op, str], None]] = {}

    def emit(self, op: Op) -> str | None:
        if op.code is ops.FENCE:
            self.writer.do("fence seq_cst")
            return None
        if op.code is not ops.ATOMIC or op in self.used:
            return self._collect(op)
        after = self.writer.fresh("after")
        if op in self.shortcuts:
            self.shortcuts[op](op, after)
        self.update_all(op, lambda pointer: pointer, locked=op.operands[0].type is types.GLOBAL)
        self.writer.enter(after)
        return None

    def update_all(self, op: Op, move: Callable[[str], str], *, locked: bool) -> None:
        """Apply every lane's operand, at the address that `move` makes of its pointer."""
        vectors, (pointer, value) = self.vectors, op.operands
        if vectors.uniformity.is_uniform(pointer) and op.attr != "exchange" and vectors.count > 1:
            lanes = warps.present(vectors, value, neutral(op.attr, op.type))
            total = warps.reduce(vectors, op.type, op.attr, lanes, combine)
            self.update(op.attr, op.type, move(vectors.scalar(pointer)), total, locked=locked)
            return
        with vectors.each_lane(pointer, value) as (_, at, operand):
            self.update(op.attr, op.type, move(at), operand, locked=locked)

    def _collect(self, op: Op) -> str:
        """Give each lane the value that it found."""
        vectors, writer, element = self.vectors, self.writer, scalar_type(op.type)
        found, locked = writer.slot(vectors.wide(element)), op.operands[0].type is types.GLOBAL
        writer.store(vectors.wide(element), "zeroinitializer", found)
        with vectors.each_lane(*op.operands) as (lane, pointer, *operands):
            if op.code is ops.ATOMIC:
                old = self.update(op.attr, op.type, pointer, operands[0], locked=locked)
            elif op.code is ops.COMPARE_EXCHANGE:
                old = self._exchange_if(element, pointer, *operands)[0]
            else:
                old = writer.value(
                    f"load atomic {element}, ptr {pointer} monotonic, align {op.type.size}"
                )
            writer.store(
                element, old, writer.value(f"getelementptr {element}, ptr {found}, i64 {lane}")
            )
        return writer.load(vectors.type_of(op), found)

    def _exchange_if(self, element: str, pointer: str, expected: str, new: str) -> list[str]:
        pair = self.writer.value(
            f"cmpxchg ptr {pointer}, {element} {expected}, {element} {new} monotonic monotonic"
        )
        return [self.writer.value(f"extractvalue {{{element}, i1}} {pair}, {k}") for k in (0, 1)]

    def update(
        self, name: str, type_: types.Type, pointer: str, operand: str, *, locked: bool
    ) -> str:
        """One scalar update, which gives the old value."""
        writer, arithmetic = self.writer, Arithmetic(self.vectors, type_, False)
        element = arithmetic.text
        if not locked:
            old = writer.value(f"load {element}, ptr {pointer}, align 1")
            writer.do(
                f"store {element} {combine(arithmetic, name, old, operand)}, ptr {pointer}, align 1"
            )
            return old
        if type_.is_int or name in ("add", "exchange"):
            prefix = (
                "f"
                if type_.is_float
                else "u"
                if type_.kind == "u" and name in ("min", "max")
                else ""
            )
            instruction = "xchg" if name == "exchange" else prefix + name
            return writer.value(
                f"atomicrmw {instruction} ptr {pointer}, {element} {operand} monotonic"
            )
        bits = arithmetic.of(types.integer(type_.bits, signed=False))
        with writer.loop() as done:
            seen = writer.value(
                f"load atomic {bits.text}, ptr {pointer} monotonic, align {type_.size}"
            )
            old = bits.cast("bitcast", seen, arithmetic)
            new = arithmetic.cast("bitcast", combine(arithmetic, name, old, operand), bits)
            writer.goto_if(self._exchange_if(bits.text, pointer, seen, new)[1], done)
        return old
