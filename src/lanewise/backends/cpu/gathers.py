"""Writes gathers, in the cases that LLVM does badly without AVX-512.

It moves a 64-bit pointer out of a vector register for every lane, and blends those under a mask.
"""

from collections.abc import Iterator
from itertools import pairwise

from lanewise.analysis.lookups import Lookup
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.prefetches import prefetch
from lanewise.backends.cpu.vectors import Offsets, Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, Value, made_by

_AVX2_LANES = 8


def narrow_keys_within(vectors: Vectors, condition: Value) -> str | None:
    """For a bounds check of widened keys, a test of every lane that does not widen them."""
    test = made_by(condition, ops.WITHIN)
    index = made_by(test.operands[0], ops.CONVERT) if test else None
    if not (test and index) or vectors.mask or not vectors.uniformity.is_uniform(test.operands[1]):
        return None
    keys, value = index.operands[0], vectors.writer.value
    if keys.type not in (types.U8, types.U16) or index.type.bits <= keys.type.bits:
        return None
    if not (made_by(keys, ops.LOAD) and vectors.uniformity.varies(keys)):
        return None
    own, extent = Arithmetic(vectors, index.type, False), vectors.scalar(test.operands[1])
    last = own.intrinsic("umin", own.binary("sub", extent, "1"), str(2**keys.type.bits - 1))
    bound = vectors.splat(scalar_type(keys.type), own.convert(last, keys.type))
    inside = value(f"icmp ule {vectors.type_of(keys)} {vectors.vector(keys)}, {bound}")
    bits = value(f"bitcast {vectors.wide('i1')} {inside} to i{vectors.count}")
    every = value(f"icmp eq i{vectors.count} {bits}, -1")
    return value(f"and i1 {every}, {own.compare(ops.LT, '0', extent)}")


def _keys(vectors: Vectors, lookup: Lookup) -> Iterator[str]:
    """Load each lane's key as a scalar. The loads are volatile, or LLVM would use the vector.

    Another thread may change a key in its array. So one that was checked, or is used in any other
    way, is read from a copy of the vector, and a word at a time, since forwarding a store is slow.
    """
    source, value = lookup.source, vectors.writer.value
    key, wide = scalar_type(source.type), vectors.type(source.type, True)
    if lookup.is_sole_use:
        start = vectors.scalar(source.operands[0])
        stride = vectors.uniformity.stride(source.operands[0])
        for lane in range(vectors.count):
            at = vectors.writer.offset(start, lane * (stride or 0))
            yield value(f"load volatile {key}, ptr {at}, align 1")
        return
    prefetch(vectors, source)  # loads that wait for a store's data are retried until it comes
    align = vectors.target.vector_bits // 8
    copy = vectors.writer.slot(wide, align)
    vectors.writer.do(f"store {wide} {vectors.vector(source)}, ptr {copy}, align {align}")
    bits = min(64, vectors.count * source.type.bits)
    for offset in range(0, vectors.count * source.type.size, bits // 8):
        word = value(f"load volatile i{bits}, ptr {vectors.writer.offset(copy, offset)}")
        for shift in range(0, bits, source.type.bits):
            moved = value(f"lshr i{bits} {word}, {shift}")
            yield moved if bits == source.type.bits else value(f"trunc i{bits} {moved} to {key}")


def look_up(vectors: Vectors, op: Op, lookup: Lookup, base: str) -> str:
    """Gather with every lane on, reading each index from memory, which beats extracting it."""
    writer, value, source = vectors.writer, vectors.writer.value, lookup.source
    element, wide = scalar_type(op.type), vectors.type(op.type, True)
    result = "poison"
    for lane, index in enumerate(_keys(vectors, lookup)):
        for held, wanted in pairwise((source.type, *lookup.conversions, types.I64)):
            index = Arithmetic(vectors, held, False).convert(index, wanted)
        at = writer.offset(base, writer.i64("mul", index, vectors.scalar(lookup.stride)))
        item = value(f"load {element}, ptr {at}, align 1")
        result = value(f"insertelement {wide} {result}, {element} {item}, i32 {lane}")
    return result


def masked_gather(vectors: Vectors, op: Op, offsets: Offsets) -> str | None:
    """Write AVX2's own masked gather of 32-bit items, if it applies."""
    fits = op.type.size == 4 and offsets.type.bits == 32 and vectors.count >= _AVX2_LANES
    if not (fits and vectors.mask and vectors.target.has("avx2")):
        return None
    words, part = vectors.wide("i32"), f"<{_AVX2_LANES} x i32>"
    name, unit = "@llvm.x86.avx2.gather.d.d.256", ("i8", str(offsets.unit))
    start = (part, "zeroinitializer"), ("ptr", offsets.base)
    indices, masks = (vectors.split(words, v, _AVX2_LANES) for v in (offsets.vector, vectors.mask))
    pieces = [
        vectors.writer.call(part, name, *start, (part, own), (part, mask), unit)
        for own, mask in zip(indices, masks, strict=True)
    ]
    joined = vectors.join("i32", pieces, _AVX2_LANES)
    return vectors.writer.value(f"bitcast {words} {joined} to {vectors.type(op.type, True)}")
