"""Writes addresses, loads and stores.

Nothing outside the group's own memory is written for a lane that is off. A load may read for one,
but only in a page that a lane which is on reads too.
"""

from collections.abc import Callable

from lanewise.analysis.lookups import Lookup
from lanewise.analysis.points_to import base_of
from lanewise.backends.cpu import gathers
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Offsets, Vectors
from lanewise.backends.llvm.spelling import constant_array, scalar_type, suffix
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Op, Value, address_terms, made_by
from lanewise.ir.remarks import Kind, remark
from lanewise.passes.utils.costs import remark_on_gaps

# Up to this stride, in elements, loading everything and shuffling beats a gather.
MAX_SHUFFLED_STRIDE = 4
# The alignment that NumPy gives its arrays, which is the least that a streaming store needs.
_NUMPY_ALIGNMENT = 16
_PAGE = 4096
# Around each shared array, so that a whole vector can be read wherever one of its lanes can.
_MARGIN = 256
_STREAMING = ", !nontemporal !{i32 1}"
_QUIET = "nounwind willreturn memory(inaccessiblemem: readwrite)"

Operand = tuple[str, str]  # an LLVM type, and a value


def address(vectors: Vectors, op: Op) -> str:
    """Write an address, with its uniform terms in the base, for a gather of 32-bit offsets."""
    uniformity, value = vectors.uniformity, vectors.writer.value
    base, varying = op.operands[0], uniformity.varies(op)
    wide_base = varying and not uniformity.is_uniform(base)
    pointer, base_type = vectors.get(base, wide_base), vectors.type(base.type, wide_base)
    spread = []
    for index, stride in address_terms(op):
        if varying and not (uniformity.is_uniform(index) and uniformity.is_uniform(stride)):
            spread.append((index, stride))
        else:
            offset = _offset(vectors, index, stride, types.I64, False)
            pointer = value(f"getelementptr i8, {base_type} {pointer}, i64 {offset}")
    if not spread:
        return pointer
    type_ = max((index.type for index, _ in spread), key=lambda t: t.bits)
    index, stride = spread[0]
    if len(spread) == 1 and isinstance(stride, Const) and stride.value in (1, 2, 4, 8):
        unit, total = stride.value, vectors.vector(index)
    else:
        unit, total = 1, _offset(vectors, index, stride, type_, True)
        for index, stride in spread[1:]:
            term = _offset(vectors, index, stride, type_, True)
            total = Arithmetic(vectors, type_, True).binary("add", total, term)
    if not wide_base:
        vectors.offsets[op] = Offsets(pointer, total, type_, unit)
    offsets = f"{vectors.type(type_, True)} {total}"
    return value(f"getelementptr i{8 * unit}, {base_type} {pointer}, {offsets}")


def _offset(vectors: Vectors, index: Value, stride: Value, type_: types.Type, varying: bool) -> str:
    pair = (
        Arithmetic(vectors, v.type, varying).convert(vectors.get(v, varying), type_)
        for v in (index, stride)
    )
    return Arithmetic(vectors, type_, varying).binary("mul", *pair)


def table(vectors: Vectors, op: Op) -> str:
    name = "@" + vectors.writer.fresh("table")[1:]
    return vectors.writer.data(name, f"private unnamed_addr {constant_array(*op.attr)}")


def _masked(name: str, llvm_type: str, at: Operand) -> str:
    return f"@llvm.masked.{name}.{suffix(llvm_type)}.{suffix(at[0].removesuffix(' align 1'))}"


class VectorAccess:
    def __init__(
        self, vectors: Vectors, pointer: Value, type_: types.Type, load: str = "load"
    ) -> None:
        self.load = load
        self.vectors, self.writer, self.pointer = vectors, vectors.writer, pointer
        self.element, self.wide = scalar_type(type_), vectors.type(type_, True)
        stride = vectors.uniformity.stride(pointer)
        self.size = type_.size
        # In elements; None where the lanes are not evenly spaced by whole elements.
        self.step = stride // self.size if stride is not None and stride % self.size == 0 else None

    def at(self, elements: int) -> str:
        return self.writer.offset(self.vectors.scalar(self.pointer), elements * self.size)

    def flags(self, mask: str | None) -> Operand:
        masks = self.vectors.masks
        return masks.flags_type, masks.flags(mask or masks.full)

    def masked_load(self, name: str, at: Operand, flags: Operand) -> str:
        """Call LLVM's masked `load` or `gather`."""
        symbol = _masked(name, self.wide, at)
        return self.writer.call(self.wide, symbol, at, flags, (self.wide, "zeroinitializer"))

    def masked_store(self, name: str, type_: str, value: str, at: Operand, flags: Operand) -> None:
        """Call LLVM's masked `store` or `scatter`."""
        self.writer.call("void", _masked(name, type_, at), (type_, value), at, flags)

    def full_or_masked(
        self, mask: str, full: Callable[[], object], partial: Callable[[], object]
    ) -> None:
        """Write a masked access. Without mask registers, a test for a full mask comes first."""
        vectors, after = self.vectors, self.writer.fresh("after")
        if not vectors.target.has_masks:
            with self.writer.when(vectors.masks.all(mask)):
                full()
                self.writer.goto(after)
        partial()
        self.writer.enter(after)

    def scattered(self) -> tuple[Operand, Operand]:
        """Give the pointers and mask of a gather or scatter. Lanes that are off may use a spare.

        That slot saves a branch a lane, where the target has no such instruction.
        """
        vectors, mask = self.vectors, self.vectors.mask
        pointers, pointer_type = vectors.vector(self.pointer), vectors.wide("ptr")
        if vectors.mask and not (vectors.target.has_masks and self.size >= 4):
            spare = vectors.splat("ptr", self.writer.slot("i64"))
            self.writer.store("i64", "0", vectors.extract(pointer_type, spare, 0))
            pointers, mask = vectors.blend(pointer_type, pointers, spare), None
        return (f"{pointer_type} align 1", pointers), self.flags(mask)

    @property
    def is_core_private(self) -> bool:
        """Whether no other core sees the memory, so lanes that are off can be written back."""
        space, has_masks = self.pointer.type, self.vectors.target.has_masks
        return space is types.PRIVATE or (space is types.SHARED and not has_masks)

    @property
    def lacks_masks(self) -> bool:
        """Whether the target has no masked access of this size. LLVM is slow to emulate one."""
        target = self.vectors.target
        return not target.has_masks and (self.size < 4 or not target.has("avx2"))

    def each_lane(self, mask: str, start: str, step: int, value: str | None = None) -> str:
        """Load, or store a value, in a loop over the lanes of a mask. `step` is in elements."""
        vectors, writer = self.vectors, self.writer
        held, outer = writer.slot(self.wide), vectors.mask
        writer.store(self.wide, value or "zeroinitializer", held)
        vectors.mask = mask
        with vectors.each_lane() as (lane,):
            own = writer.offset(held, lane, self.element)
            far = writer.offset(start, lane, f"[{step} x {self.element}]")
            source, target = (own, far) if value else (far, own)
            item = writer.value(f"load {self.element}, ptr {source}, align 1")
            writer.do(f"store {self.element} {item}, ptr {target}, align 1")
        vectors.mask = outer
        return writer.load(self.wide, held)

    def load_contiguous(
        self, start: str, mask: str | None, *, outlives_a_store: bool = True
    ) -> str:
        writer, plain = self.writer, f"{self.load} {self.wide}, ptr {start}, align 1"
        if mask is None or self.is_core_private:
            return writer.value(plain)
        if not self.lacks_masks:
            loaded = self.masked_load("load", ("ptr align 1", start), self.flags(mask))
            # Unfrozen, LLVM 22 would sink it into a later blend, past any store in between.
            return writer.value(f"freeze {self.wide} {loaded}") if outlives_a_store else loaded
        result, after = writer.slot(self.wide), writer.fresh("after")
        with writer.when(self.is_within_page(start, self.vectors.count)):
            loaded = writer.value(plain)
            writer.store(self.wide, writer.value(f"freeze {self.wide} {loaded}"), result)
            writer.goto(after)
        writer.store(self.wide, self.each_lane(mask, start, 1), result)
        writer.enter(after)
        return writer.load(self.wide, result)

    def is_within_page(self, start: str, count: int) -> str:
        """Test whether so many elements can all be read, given that one of them can."""
        # A table's extent is known to LLVM, which would take a read past it for impossible.
        if self.pointer.type is not types.GLOBAL:
            return "false"
        place = self.writer.i64("and", self.writer.value(f"ptrtoint ptr {start} to i64"), _PAGE - 1)
        return self.writer.i64("icmp ule", place, _PAGE - self.size * count)

    def load_strided(self, step: int) -> str:
        """Load whole vectors and shuffle. The last is moved back to end at the last element."""
        vectors, count = self.vectors, self.vectors.count
        starts = [*range(0, (step - 1) * count, count), (step - 1) * (count - 1)]
        result = "poison"
        for start in starts:
            wanted = (k * step - start for k in range(count))
            picks = [count + at if 0 <= at < count else k for k, at in enumerate(wanted)]
            loaded = self.load_contiguous(self.at(start), None)
            result = vectors.shuffle(self.wide, result, loaded, picks)
        return result

    def store_contiguous(
        self, start: str, value: str, mask: str | None, streams: str | None
    ) -> None:
        vectors = self.vectors

        def whole() -> None:
            store_unmasked(vectors, start, [value], self.element, self.size, streams)

        # On the stack, a lane that has no thread still has a place, with nothing in it to keep.
        if mask is None or (
            mask == vectors.threads and made_by(base_of(self.pointer), ops.SCRATCH)
        ):
            whole()
        elif self.is_core_private:  # a plain store also lets LLVM keep a local array in registers
            kept = vectors.blend(self.wide, value, self.load_contiguous(start, None), mask)
            self.store_contiguous(start, kept, None, None)
        else:
            self.full_or_masked(mask, whole, lambda: self.store_masked(start, value, mask))

    def store_masked(self, start: str, value: str, mask: str) -> None:
        """Store under a mask, skipping registers with no lane on, which cost tens of cycles."""
        vectors, writer = self.vectors, self.writer
        width = vectors.target.vector_bits // 8 // self.size
        if self.lacks_masks:
            self.each_lane(mask, start, 1, value)
            return
        if vectors.target.has_masks or width >= vectors.count:
            self.masked_store("store", self.wide, value, ("ptr align 1", start), self.flags(mask))
            return
        part, (flags_type, flags) = f"<{width} x {self.element}>", self.flags(mask)
        part_flags = f"<{width} x i1>"
        pieces = vectors.split(self.wide, value, width), vectors.split(flags_type, flags, width)
        for number, (piece, own) in enumerate(zip(*pieces, strict=True)):
            bits = writer.value(f"bitcast {part_flags} {own} to i{width}")
            at = writer.offset(start, number, part)
            with writer.when(writer.value(f"icmp eq i{width} {bits}, -1")):
                writer.do(f"store {part} {piece}, ptr {at}, align 1")
            some = writer.value(f"add i{width} {bits}, 1")  # so that none and all are 1 and 0
            with writer.when(writer.value(f"icmp ugt i{width} {some}, 1")):
                self.masked_store("store", part, piece, ("ptr align 1", at), (part_flags, own))

    def reverse(self, llvm_type: str, vector: str) -> str:
        return self.vectors.shuffle(llvm_type, vector, "poison", range(self.vectors.count)[::-1])

    def reversed_mask(self) -> str | None:
        return self.vectors.mask and self.reverse(self.vectors.masks.type, self.vectors.mask)


def store_unmasked(
    vectors: Vectors, start: str, values: list[str], element: str, size: int, streams: str | None
) -> None:
    """Store vectors end to end. If `streams` holds, go around the caches where alignment allows."""
    writer, wide, after = vectors.writer, vectors.wide(element), vectors.writer.fresh("after")

    def store(alignment: int, hint: str = "") -> None:
        for number, value in enumerate(values):
            at = writer.offset(start, number, wide)
            writer.do(f"store {wide} {value}, ptr {at}, align {alignment}{hint}")

    widest = min(vectors.target.vector_bits // 8, vectors.count * size)
    if streams:
        with writer.when(streams):
            address = writer.value(f"ptrtoint ptr {start} to i64")
            for alignment in dict.fromkeys((widest, min(widest, _NUMPY_ALIGNMENT))):
                misfit = writer.i64("and", address, alignment - 1)
                with writer.when(writer.i64("icmp eq", misfit, 0)):
                    store(alignment, _STREAMING)
                    # Keeps LLVM from merging the stores, which would lose the hint.
                    writer.do(f'call void asm sideeffect "", "i"(i32 {alignment}) {_QUIET}')
                    writer.goto(after)
    store(1)
    writer.enter(after)


def distance(vectors: Vectors, op: Op) -> str:
    varying = vectors.uniformity.varies(op)
    pointers, words = vectors.type(types.GLOBAL, varying), Arithmetic(vectors, op.type, varying)
    first, second = (
        words.value(f"ptrtoint {pointers} {vectors.get(v, varying)} to {words.text}")
        for v in op.operands
    )
    return words.binary("sub", second, first)


def load(vectors: Vectors, op: Op, lookup: Lookup | None, scopes: str = "") -> str:
    access = VectorAccess(vectors, op.operands[0], op.type, vectors.load_instruction(op))
    match access.step:
        case 0:
            remark(Kind.SCALAR, op.location, "load")
            return vectors.writer.value(
                f"load {access.element}, ptr {access.at(0)}, align 1{scopes}"
            )
        case 1:
            remark(Kind.VECTOR, op.location, "load")
            lasts = op not in vectors.short_lived
            return access.load_contiguous(access.at(0), vectors.mask, outlives_a_store=lasts)
        case -1:
            remark(Kind.VECTOR, op.location, "load")
            run = access.load_contiguous(access.at(1 - vectors.count), access.reversed_mask())
            return access.reverse(access.wide, run)
        case int(step) if 1 < step <= MAX_SHUFFLED_STRIDE and vectors.mask is None:
            remark_on_gaps(op, vectors.uniformity, by_lane=False)
            return access.load_strided(step)
        case int(step) if step > 1 and vectors.mask and vectors.is_at_edge and access.size < 4:
            return access.each_lane(vectors.mask, access.at(0), step)
    remark_on_gaps(op, vectors.uniformity, by_lane=True)
    has_gather = vectors.target.has_masks and access.size >= 4
    if not has_gather and (offsets := vectors.offsets.get(op.operands[0])):
        if lookup and vectors.mask is None:
            return gathers.look_up(vectors, op, lookup, offsets.base)
        if gathered := gathers.masked_gather(vectors, op, offsets):
            return gathered
    return access.masked_load("gather", *access.scattered())


def store(vectors: Vectors, op: Op, streams: str | None, scopes: str = "") -> None:
    """Write a store. `streams` is a run-time condition for bypassing the caches, if any."""
    pointer, value = op.operands
    access = VectorAccess(vectors, pointer, value.type)
    match access.step:
        case 0:  # the threads race, and any one of them may win
            remark(Kind.SCALAR, op.location, "store")
            winner = vectors.lane(value, vectors.first_lane())
            vectors.writer.do(
                f"store {access.element} {winner}, ptr {access.at(0)}, align 1{scopes}"
            )
        case 1:
            remark(Kind.VECTOR, op.location, "store")
            access.store_contiguous(access.at(0), vectors.vector(value), vectors.mask, streams)
        case -1:
            remark(Kind.VECTOR, op.location, "store")
            run = access.reverse(access.wide, vectors.vector(value))
            access.store_contiguous(access.at(1 - vectors.count), run, access.reversed_mask(), None)
        case int(step) if step > 1 and vectors.mask and vectors.is_at_edge and access.size < 4:
            access.each_lane(vectors.mask, access.at(0), step, vectors.vector(value))
        case _:
            remark_on_gaps(op, vectors.uniformity, by_lane=True)
            access.masked_store("scatter", access.wide, vectors.vector(value), *access.scattered())


def shared(vectors: Vectors, op: Op) -> str:
    """Allocate a shared array, and clear it once: LLVM may assume anything of unwritten memory."""
    size = int(vectors.scalar(op.operands[0])) + 2 * _MARGIN
    return vectors.writer.offset(vectors.storage.allocate(size, zeroed=True), _MARGIN)
