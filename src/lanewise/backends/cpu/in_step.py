"""Tests at run time whether the lanes are all at the same element of their own arrays.

When sizes differ between lanes, so do the starts of slices and the strides for broadcasting, as far
as the compiler can tell. They seldom do in fact, and one vector access then serves.
"""

from collections.abc import Callable

from lanewise.analysis.points_to import access_size
from lanewise.backends.cpu import accesses
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, Value, address_terms, i64, made_by


def may_be_in_step(vectors: Vectors, access: Op) -> bool:
    """Whether an access is to an interleaved array, at a place that varies between lanes."""
    pointer, size = access.operands[0], i64(access_size(access))
    if pointer.type is not types.PRIVATE or not vectors.uniformity.varies(pointer):
        return False
    return any(stride is size and _is_lane(index) for index, stride in address_terms(pointer))


def _is_lane(index: Value) -> bool:
    narrowed = made_by(index, ops.CONVERT)
    return made_by(narrowed.operands[0] if narrowed else index, ops.LANE) is not None


def load(vectors: Vectors, op: Op) -> str:
    instruction = vectors.load_instruction(op)
    access = accesses.VectorAccess(vectors, op.operands[0], op.type, instruction)
    writer, result = vectors.writer, vectors.writer.slot(access.wide)
    _branch(
        vectors,
        op,
        lambda start: writer.store(access.wide, access.load_contiguous(start, None), result),
        lambda: writer.store(access.wide, accesses.load(vectors, op, None), result),
    )
    return writer.load(access.wide, result)


def store(vectors: Vectors, op: Op) -> None:
    pointer, value = op.operands
    access = accesses.VectorAccess(vectors, pointer, value.type)
    _branch(
        vectors,
        op,
        lambda start: access.store_contiguous(start, vectors.vector(value), vectors.mask, None),
        lambda: accesses.store(vectors, op, None),
    )


def _branch(
    vectors: Vectors, access: Op, then: Callable[[str], object], otherwise: Callable[[], object]
) -> None:
    """Branch on whether the lanes that are on are in step. `then` gets lane 0's address."""
    writer, pointer, masks = vectors.writer, access.operands[0], vectors.masks
    at = vectors.offsets.get(pointer)
    if at and at.unit == 1:
        base, places, type_ = at.base, at.vector, at.type
    else:
        base, type_ = None, types.I64
        words = f"{vectors.wide('ptr')} {vectors.vector(pointer)} to {vectors.wide('i64')}"
        places = writer.value(f"ptrtoint {words}")
    wide, lanes = Arithmetic(vectors, type_, True), range(vectors.count)
    steps = vectors.sequence(type_, (lane * access_size(access) for lane in lanes))
    starts = wide.binary("sub", places, steps)
    lane, own = vectors.first_lane(), Arithmetic(vectors, type_, False)
    first = vectors.extract(wide.text, starts, lane)
    apart = masks.from_flags(wide.compare(ops.NE, starts, vectors.splat(own.text, first)))
    after = writer.fresh("after")
    with writer.when(writer.negate(masks.any(vectors.restrict(apart)))):
        if base:
            then(writer.offset(base, own.convert(first, types.I64)))
        else:
            back = writer.i64("mul", lane, -access_size(access))
            then(writer.offset(vectors.lane(pointer, lane), back))
        writer.goto(after)
    otherwise()
    writer.enter(after)
