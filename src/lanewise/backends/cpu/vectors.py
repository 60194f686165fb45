"""Holds IR values in LLVM: a scalar if uniform, lane 0's scalar if linear, else a vector."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.abi.cpu_target import Target
from lanewise.analysis.uniformity import Uniformity
from lanewise.backends.cpu.masks import Masks
from lanewise.backends.cpu.storage import Storage
from lanewise.backends.llvm.spelling import literal, scalar_type
from lanewise.backends.llvm.writer import Writer
from lanewise.ir import types
from lanewise.ir.nodes import Const, Op, Value
from lanewise.ir.types import Type


class Offsets(NamedTuple):
    """Addresses as a scalar base, and a vector of offsets in units of so many bytes."""

    base: str
    vector: str
    type: Type
    unit: int


class Vectors:
    """The values of one kernel, and the lanes that are on at the point being written."""

    def __init__(self, writer: Writer, target: Target, count: int, uniformity: Uniformity) -> None:
        self.writer, self.target, self.count, self.uniformity = writer, target, count, uniformity
        self.names: dict[Value, str] = {}
        self.offsets: dict[Value, Offsets] = {}  # for the varying pointers that have that form
        # LLVM may read a vector twice, as when its halves are widened, and another thread may
        # write between. These loads are volatile, so that the key that is checked is the one used.
        self.keys: set[Op] = set()
        self.short_lived: set[Op] = set()  # the loads whose values outlive no store
        self.mask: str | None = None  # None when every lane is known to be on
        # The mask of the lanes that have a thread, unless lanes share what is on the stack.
        self.threads: str | None = None
        self.is_at_edge = False  # in the copy that few threads run, where short code is best
        self.masks, self.storage = Masks(self), Storage(writer)

    def of_width(self, count: int) -> "Vectors":
        """For vectors of items, which are not the lanes of threads."""
        return Vectors(self.writer, self.target, count, self.uniformity)

    def load_instruction(self, *loads: Op) -> str:
        return "load" if self.keys.isdisjoint(loads) else "load volatile"

    def wide(self, element: str) -> str:
        return f"<{self.count} x {element}>"

    def type(self, type_: Type, varying: bool) -> str:
        return self.wide(scalar_type(type_)) if varying else scalar_type(type_)

    def type_of(self, value: Value) -> str:
        return self.type(value.type, self.uniformity.varies(value))

    def constant(self, type_: Type, value: float, varying: bool) -> str:
        text = literal(type_, value)
        return f"splat ({scalar_type(type_)} {text})" if varying else text

    def sequence(self, type_: Type, values: Iterable[int]) -> str:
        return "<" + ", ".join(f"{scalar_type(type_)} {literal(type_, v)}" for v in values) + ">"

    def scalar(self, value: Value) -> str:
        return literal(value.type, value.value) if isinstance(value, Const) else self.names[value]

    def splat(self, element: str, scalar: str) -> str:
        wide = self.wide(element)
        first = self.writer.value(f"insertelement {wide} poison, {element} {scalar}, i32 0")
        order = f"{self.wide('i32')} zeroinitializer"
        return self.writer.value(f"shufflevector {wide} {first}, {wide} poison, {order}")

    def vector(self, value: Value) -> str:
        if isinstance(value, Const):
            return self.constant(value.type, value.value, True)
        stride = self.uniformity.stride(value)
        name, element = self.names[value], scalar_type(value.type)
        if stride is None:
            return name
        if stride == 0:
            return self.splat(element, name)
        steps = [lane * stride for lane in range(self.count)]
        if value.type.is_pointer:
            offset = types.I32 if types.I32.holds(min(steps), max(steps)) else types.I64
            offsets = f"{self.type(offset, True)} {self.sequence(offset, steps)}"
            return self.writer.value(f"getelementptr i8, ptr {name}, {offsets}")
        base, offsets = self.splat(element, name), self.sequence(value.type, steps)
        return self.writer.value(f"add {self.wide(element)} {base}, {offsets}")

    def get(self, value: Value, varying: bool) -> str:
        return self.vector(value) if varying else self.scalar(value)

    def lane(self, value: Value, lane: str) -> str:
        """One lane's value. `lane` is an i64."""
        if self.uniformity.is_uniform(value):
            return self.scalar(value)
        return self.extract(self.type(value.type, True), self.vector(value), lane)

    def extract(self, llvm_type: str, vector: str, lane: int | str) -> str:
        index = "i32" if isinstance(lane, int) else "i64"
        return self.writer.value(f"extractelement {llvm_type} {vector}, {index} {lane}")

    def shuffle(self, llvm_type: str, a: str, b: str, picks: Iterable[int]) -> str:
        items = [f"i32 {pick:d}" for pick in picks]
        order = f"<{len(items)} x i32> <{', '.join(items)}>"
        return self.writer.value(f"shufflevector {llvm_type} {a}, {llvm_type} {b}, {order}")

    def split(self, llvm_type: str, vector: str, width: int) -> list[str]:
        starts = range(0, self.count, width)
        return [self.shuffle(llvm_type, vector, "poison", range(k, k + width)) for k in starts]

    def join(self, element: str, pieces: list[str], width: int) -> str:
        while len(pieces) > 1:
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            part = f"<{width} x {element}>"
            pieces = [self.shuffle(part, *pair, range(2 * width)) for pair in pairs]
            width *= 2
        return pieces[0]

    def restrict(self, mask: str) -> str:
        """The lanes of a mask that are on."""
        return self.masks.combine("and", self.mask, mask) if self.mask else mask

    def blend(self, llvm_type: str, new: str, old: str, mask: str | None = None) -> str:
        """`new` in the lanes of a mask, which by default are those that are on."""
        if (mask := mask or self.mask) is None:
            return new
        flags = f"{self.masks.flags_type} {self.masks.flags(mask)}"
        return self.writer.value(f"select {flags}, {llvm_type} {new}, {llvm_type} {old}")

    def lowest(self, bits: str) -> str:
        return self.writer.call("i64", "@llvm.cttz.i64", ("i64", bits), ("i1", "true"))

    def first_lane(self) -> str:
        return self.lowest(self.masks.bits(self.mask)) if self.mask else "0"

    @contextmanager
    def each_lane(self, *values: Value) -> Iterator[list[str]]:
        """Run scalar code for each lane that is on, in order. Yield the lane, then its values."""
        writer, held = self.writer, {}
        for value in values:
            if not self.uniformity.is_uniform(value):
                held[value] = writer.slot(self.type(value.type, True))
                writer.store(self.type(value.type, True), self.vector(value), held[value])
        with self._lane_numbers() as lane:
            found = [lane]
            for value in values:
                element = scalar_type(value.type)
                if value in held:
                    found.append(writer.load(element, writer.offset(held[value], lane, element)))
                else:
                    found.append(self.scalar(value))
            yield found

    @contextmanager
    def _lane_numbers(self) -> Iterator[str]:
        writer = self.writer
        if self.mask is None:
            with writer.count(0, self.count) as lane:
                yield lane
            return
        left = writer.slot("i64")
        writer.store("i64", self.masks.bits(self.mask), left)
        with writer.loop() as done:
            bits = writer.load("i64", left)
            writer.goto_if(writer.i64("icmp eq", bits, 0), done)
            writer.store("i64", writer.i64("and", bits, writer.i64("add", bits, -1)), left)
            yield self.lowest(bits)
