"""Atomics that wait until the end of a chunk of the launch.

Atomics are relaxed, so where nothing in the kernel can see an array that only gets one kind of
update, the updates may be combined privately and applied once. One element for the whole launch is
combined in a register, as is one for each row or group. A small array gets a private copy.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

from lanewise.analysis.points_to import PointsTo, accesses
from lanewise.backends.cpu import warps
from lanewise.backends.cpu.atomics import combine, neutral
from lanewise.backends.cpu.body import Body
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.llvm.writer import RARELY
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Input, Module, Op, Value, Var, address_terms, made_by, walk

PRIVATE_BYTES = 64 * 1024
_MAX_COPIES = 4
# Clearing and merging a copy pays once a chunk has this many threads for each element.
_THREADS_AN_ELEMENT = 2


class Deferral:
    def __init__(self, module: Module, body: Body, threads: str) -> None:
        """Written at the entry. `threads` is how many the chunk has."""
        self.module, self.body, self.threads = module, body, threads
        self.vectors, self.writer, self.atomics = body.vectors, body.vectors.writer, body.atomics
        self.words = Arithmetic(self.vectors, types.I64, False)
        self.flushes: list[Callable[[], None]] = []
        self.follows_rows = False  # whether a total is applied each time that the row changes
        every = [*walk(module.kernel.body)]
        self.atomics.used = {value for op in every for value in op.operands}
        if any(op.code is ops.FENCE for op in every):
            return
        points_to = PointsTo(body.flow)
        touching: dict[Value, list[Op]] = defaultdict(list)
        for op in accesses(module):
            for root in points_to.of(op.operands[0]) if op.operands[0].type is types.GLOBAL else ():
                touching[root].append(op)
        self.arrays: dict[Value, tuple[Input, list[Var]]] = {
            p[0]: (item, p) for item, p in module.input_params() if p[0] in touching
        }
        if touching.keys() != self.arrays.keys():  # a pointer has been through memory
            return
        for root, group in touching.items():
            if all(self._is_blind(op) and len(points_to.of(op.operands[0])) == 1 for op in group):
                self._defer(root, group)

    def _is_blind(self, op: Op) -> bool:
        return op.code is ops.ATOMIC and op not in self.atomics.used and op.attr != "exchange"

    def _is_fixed(self, value: Value, *, in_row: bool = False) -> bool:
        """Whether a value is the same for the whole launch, or for a whole row or group."""

        def is_steady(part: Value) -> bool:
            if not isinstance(part, Op):
                return not (isinstance(part, Var) and part.owner)
            if part.code is ops.GROUP_ID or part.code is ops.INDEX:
                return in_row and (part.code is ops.GROUP_ID or part.attr < self.module.rank - 1)
            return part.code.pure and part.code.varies == "operands"

        return all(map(is_steady, self.body.flow.slice(value)))

    def _defer(self, root: Value, group: list[Op]) -> None:
        one_kind = len({(op.attr, op.type) for op in group}) == 1
        fixed = [op for op in group if self._is_fixed(op.operands[0], in_row=True)]
        if not one_kind and not (fixed == group and _at_distinct_constants(group)):
            return
        alone = self._overlaps_nothing(root)
        for op in fixed:
            self._in_register(op, alone)
        rest = [op for op in group if op not in fixed]
        if (
            rest
            and rest[0].type.size == self.arrays[root][0].itemsize
            and len(self.flushes) < len(fixed) + _MAX_COPIES
        ):
            self._in_copy(root, rest, alone)

    def _span(self, item: Input, params: list[Var]) -> tuple[str, str, str]:
        """An array's lowest address, the one past its end, and its strides or-ed together."""
        words, rank = self.words, item.rank or 0
        base, *layout = (self.vectors.scalar(param) for param in params)
        low = high = self.writer.value(f"ptrtoint ptr {base} to i64")
        strides = "0"
        for extent, stride in zip(layout[:rank], layout[rank:], strict=True):
            reach = words.binary("mul", words.binary("sub", extent, "1"), stride)
            low = words.binary("add", low, words.intrinsic("smin", reach, "0"))
            high = words.binary("add", high, words.intrinsic("smax", reach, "0"))
            strides = words.binary("or", strides, stride)
        return low, words.binary("add", high, str(item.itemsize)), strides

    def _overlaps_nothing(self, root: Value) -> str:
        value, alone = self.writer.value, "true"
        low, high, _ = self._span(*self.arrays[root])
        for other in (array for key, array in self.arrays.items() if key is not root):
            start, end, _ = self._span(*other)
            below, above = (
                self.words.compare(ops.LE, high, start),
                self.words.compare(ops.LE, end, low),
            )
            apart = value(f"or i1 {below}, {above}")
            alone = value(f"and i1 {alone}, {apart}")
        return alone

    def _in_register(self, op: Op, alone: str) -> None:
        vectors, writer = self.vectors, self.writer
        arithmetic, start = Arithmetic(vectors, op.type, True), neutral(op.attr, op.type)
        total, target = writer.slot(arithmetic.text), writer.slot("ptr")
        moves = not self._is_fixed(op.operands[0])
        self.follows_rows |= moves
        writer.store(arithmetic.text, arithmetic.constant(start), total)
        writer.store("ptr", "null", target)

        def accumulate(op: Op, after: str) -> None:
            with writer.when(alone):
                pointer = vectors.scalar(op.operands[0])
                if moves:
                    has_moved = writer.value(f"icmp ne ptr {writer.load('ptr', target)}, {pointer}")
                    with writer.when(has_moved, RARELY):
                        flush()
                        writer.store(arithmetic.text, arithmetic.constant(start), total)
                operand = warps.present(vectors, op.operands[1], start)
                writer.store(
                    arithmetic.text,
                    combine(arithmetic, op.attr, writer.load(arithmetic.text, total), operand),
                    total,
                )
                writer.store("ptr", pointer, target)
                writer.goto(after)

        def flush() -> None:
            pointer = writer.load("ptr", target)
            with writer.when(writer.value(f"icmp ne ptr {pointer}, null")):
                result = warps.reduce(
                    vectors, op.type, op.attr, writer.load(arithmetic.text, total), combine
                )
                self.atomics.update(op.attr, op.type, pointer, result, locked=True)

        self.atomics.shortcuts[op] = accumulate
        self.flushes.append(flush)

    def _in_copy(self, root: Value, group: list[Op], alone: str) -> None:
        writer, words, value = self.writer, self.words, self.writer.value
        name, type_ = group[0].attr, group[0].type
        arithmetic, bits = (
            Arithmetic(self.vectors, type_, False),
            words.of(types.integer(type_.bits, signed=False)),
        )
        low, high, strides = self._span(*self.arrays[root])
        count = words.binary("sdiv", words.binary("sub", high, low), str(type_.size))
        worthwhile = words.intrinsic(
            "smin",
            words.binary("sdiv", self.threads, str(_THREADS_AN_ELEMENT)),
            str(PRIVATE_BYTES // type_.size),
        )
        regular = words.compare(ops.EQ, words.binary("and", strides, str(type_.size - 1)), "0")
        applies = value(f"and i1 {alone}, {regular}")
        applies = value(f"and i1 {applies}, {words.compare(ops.LE, count, worthwhile)}")
        count = words.select(applies, count, "0")
        copy, start = (
            self.vectors.storage.room(PRIVATE_BYTES),
            arithmetic.constant(neutral(name, type_)),
        )
        with writer.count(0, count) as k:
            writer.store(
                arithmetic.text,
                start,
                value(f"getelementptr {arithmetic.text}, ptr {copy}, i64 {k}"),
            )

        base = value(f"ptrtoint ptr {self.vectors.scalar(root)} to i64")
        twin = value(f"getelementptr i8, ptr {copy}, i64 {words.binary('sub', base, low)}")

        def moved(pointer: str) -> str:
            offset = words.binary("sub", value(f"ptrtoint ptr {pointer} to i64"), base)
            return value(f"getelementptr i8, ptr {twin}, i64 {offset}")

        def redirect(op: Op, after: str) -> None:
            with writer.when(applies):
                self.atomics.update_all(op, moved, locked=False)
                writer.goto(after)

        def flush() -> None:
            with writer.count(0, count) as k:
                total = writer.load(
                    arithmetic.text, value(f"getelementptr {arithmetic.text}, ptr {copy}, i64 {k}")
                )
                pair = (arithmetic.cast("bitcast", item, bits) for item in (total, start))
                with writer.when(bits.compare(ops.NE, *pair)):
                    at = words.binary("add", low, words.binary("mul", k, str(type_.size)))
                    self.atomics.update(
                        name, type_, value(f"inttoptr i64 {at} to ptr"), total, locked=True
                    )

        self.atomics.shortcuts |= dict.fromkeys(group, redirect)
        self.flushes.append(flush)

    def flush(self) -> None:
        for flush in self.flushes:
            flush()


def _at_distinct_constants(group: list[Op]) -> bool:
    """Whether each update is to its own element, as when a minimum and a maximum share an array."""
    offsets = sorted(at for op in group if (at := _constant_offset(op.operands[0])) is not None)
    apart = all(high - low >= group[0].type.size for low, high in pairwise(offsets))
    return len(offsets) == len(group) and apart and len({op.type for op in group}) == 1


def _constant_offset(pointer: Value) -> int | None:
    """How many bytes a pointer is past its array's start, if that is known."""
    offset = 0
    while address := made_by(pointer, ops.ADDRESS):
        for index, step in address_terms(address):
            if not (isinstance(index, Const) and isinstance(step, Const)):
                return None
            offset += index.value * step.value
        pointer = address.operands[0]
    return None if isinstance(pointer, Op) else offset
