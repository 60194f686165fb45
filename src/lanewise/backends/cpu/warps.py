"""Writes warp operations, as shuffles of the vector that is the warp."""

from collections.abc import Callable

from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.ir import ops, types
from lanewise.ir.identities import identity
from lanewise.ir.nodes import Op, Value


def combine(arithmetic: Arithmetic, name: str, a: str, b: str) -> str:
    """Apply one of `ops.COMBINERS`. As with Python's `min` and `max`, `a` wins a tie."""
    if name in ("min", "max"):
        low, high = (b, a) if name == "min" else (a, b)
        return arithmetic.select(arithmetic.compare(ops.LT, low, high), b, a)
    return arithmetic.binary(name, a, b)


Combine = Callable[[Arithmetic, str, str, str], str]


def fill_inactive(vectors: Vectors, value: Value, filler: float) -> str:
    """A value as a vector, with a filler in the lanes that are off."""
    wide = vectors.type(value.type, True)
    return vectors.blend(wide, vectors.vector(value), vectors.constant(value.type, filler, True))


def reduce(
    vectors: Vectors, type_: types.Type, name: str, vector: str, how: Combine = combine
) -> str:
    arithmetic, count = Arithmetic(vectors, type_, True), vectors.count
    ordered = type_.is_float and name in ("min", "max")  # NaN and -0.0 make the order show
    steps = [1 << k for k in range((count - 1).bit_length())]
    for step in steps if ordered else reversed(steps):
        other = vectors.shuffle(arithmetic.text, vector, "poison", [k ^ step for k in range(count)])
        vector = how(arithmetic, name, vector, other)
    return vectors.extract(arithmetic.text, vector, 0)


def _reduce(vectors: Vectors, op: Op) -> str:
    vector = fill_inactive(vectors, op.operands[0], identity(op.attr, op.type))
    return reduce(vectors, op.type, op.attr, vector)


def _scan(vectors: Vectors, op: Op) -> str:
    if vectors.count == 1:
        return vectors.scalar(op.operands[0])
    arithmetic, count = Arithmetic(vectors, op.type, True), vectors.count
    filler = identity(op.attr, op.type)
    vector = fill_inactive(vectors, op.operands[0], filler)
    for step in (1 << k for k in range((count - 1).bit_length())):
        picks = [k - step if k >= step else count + k for k in range(count)]
        earlier = vectors.shuffle(arithmetic.text, vector, arithmetic.constant(filler), picks)
        vector = combine(arithmetic, op.attr, earlier, vector)
    return vector


def _shuffle(vectors: Vectors, op: Op) -> str:
    value, source = op.operands
    if vectors.count == 1:
        return vectors.scalar(value)
    writer, varying = vectors.writer, not vectors.uniformity.is_uniform(source)
    wanted = Arithmetic(vectors, types.I64, varying)
    narrow, truth, count = wanted.of(types.U32), wanted.of(types.BOOL), vectors.count
    exists = wanted.compare(ops.WITHIN, vectors.get(source, varying), wanted.constant(count))
    lane = wanted.convert(vectors.get(source, varying), types.U32)
    lane = narrow.binary("and", lane, narrow.constant(count - 1))
    if vectors.mask:
        on = writer.value(f"trunc i64 {vectors.masks.bits(vectors.mask)} to i32")
        bit = narrow.binary("lshr", vectors.splat("i32", on) if varying else on, lane)
        exists = truth.binary("and", exists, narrow.cast("trunc", bit, truth))
    own, wide, element = vectors.vector(value), vectors.type(op.type, True), scalar_type(op.type)
    if not varying:
        moved = vectors.splat(element, writer.value(f"extractelement {wide} {own}, i32 {lane}"))
        return writer.value(f"select i1 {exists}, {wide} {moved}, {wide} {own}")
    moved = "poison"
    for k in range(vectors.count):  # LLVM makes this one shuffle where the lanes are constants
        at = vectors.extract(narrow.text, lane, k)
        item = writer.value(f"extractelement {wide} {own}, i32 {at}")
        moved = writer.value(f"insertelement {wide} {moved}, {element} {item}, i32 {k}")
    return Arithmetic(vectors, op.type, True).select(exists, moved, own)


def _ballot(vectors: Vectors, op: Op) -> str:
    return vectors.masks.bits(vectors.restrict(vectors.masks.of(op.operands[0])))


def _first(vectors: Vectors, op: Op) -> str:
    return vectors.lane(op.operands[0], vectors.first_lane())


RULES: dict[ops.Opcode, Callable[[Vectors, Op], str]] = {
    ops.BALLOT: _ballot,
    ops.WARP_FIRST: _first,
    ops.SAME_IN_GROUP: _first,
    ops.SAME_IN_WARP: _first,
    ops.WARP_REDUCE: _reduce,
    ops.WARP_SCAN: _scan,
    ops.SHUFFLE: _shuffle,
}
