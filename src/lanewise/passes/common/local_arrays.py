"""Zero each local array, and lay out the copies that the lanes of a vector have.

Where an array is only ever accessed in aligned units of one size, the lanes' elements are
interleaved, so that a uniform index is one vector access and LLVM can keep a small array in
registers. Otherwise each lane has a stretch of its own.
"""

from collections import defaultdict

from lanewise.analysis.flow import Flow, defined_in
from lanewise.analysis.points_to import PointsTo, accesses
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Module, Op, Value, address_terms, const, i64, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.support.diagnostics import report

# The stack that the local arrays of a whole group may take.
MAX_BYTES = 1024 * 1024
MAX_THREAD_BYTES = 256 * 1024
# Up to this many elements are zeroed by a store each, and more by a loop.
_UNROLLED = 16


def _units(module: Module, points_to: PointsTo) -> dict[Value, int]:
    """For each local array, the one size that it is accessed in, or 0."""
    sizes: dict[Value, set[int]] = defaultdict(set)
    for op in accesses(module):
        if op.operands[0].type is types.PRIVATE:
            for root in points_to.of(op.operands[0]):
                sizes[root].add((op.operands[1] if op.code in ops.WRITES else op).type.size)
    every = [*walk(module.kernel.body)]
    units: dict[Value, int] = {
        op: min(sizes[op]) if len(sizes[op]) == 1 else 0 for op in every if op.code is ops.LOCAL
    }
    pointers = [v for op in every for v in (op, *op.params, *op.results) if v.type is types.PRIVATE]
    for pointer in pointers:
        shared = {units[root] for root in points_to.of(pointer)}
        if len(shared) > 1:  # arrays that one variable may name must be laid out alike
            return dict.fromkeys(units, 0)
    for pointer in pointers:
        if isinstance(pointer, Op) and pointer.code is ops.ADDRESS:
            unit = max((units[root] for root in points_to.of(pointer)), default=0)
            if unit and not all(_is_multiple(*term, unit) for term in address_terms(pointer)):
                return dict.fromkeys(units, 0)
    return units


def _is_multiple(index: Value, stride: Value, unit: int) -> bool:
    return any(isinstance(v, Const) and v.value % unit == 0 for v in (index, stride)) or unit == 1


def _refuse_carried(module: Module, flow: Flow, points_to: PointsTo) -> None:
    """Refuse an array that outlives its round of a loop, since every round reuses its place."""
    for loop in walk(module.kernel.body):
        carried = [p for p in loop.params if p.type is types.PRIVATE]
        for root in {root for p in carried for root in points_to.of(p)} & (
            defined_in(loop) if carried else set()
        ):
            complaint = "this local array is made in one round of a loop and still used in the next"
            advice = "Make the arrays before the loop, and swap them."
            raise CompileError(report(complaint, getattr(root, "location", None), advice))


def zero_local_arrays(module: Module) -> Module:
    local = [op for op in walk(module.kernel.body) if op.code is ops.LOCAL]
    if not local:
        return module
    if (size := sum(op.attr for op in local)) > MAX_THREAD_BYTES:
        complaint = (
            f"the local arrays take {size:,} bytes, but a thread may have {MAX_THREAD_BYTES:,}"
        )
        raise CompileError(report(complaint, local[-1].location, "Pass a scratch array instead."))
    flow = Flow(module.kernel.body)
    points_to = PointsTo(flow)
    _refuse_carried(module, flow, points_to)
    return _Zeroer(_units(module, points_to)).run(module)


class _Zeroer(Rewriter):
    def __init__(self, units: dict[Value, int]) -> None:
        super().__init__()
        self.units = units

    def rewrite(self, op: Op) -> Value | None:
        array = super().rewrite(op)
        if op.code is ops.LOCAL and array is not None:
            builder = self.builder
            unit = self.units[op] or next(size for size in (4, 2, 1) if op.attr % size == 0)
            zero, count = const(types.integer(8 * unit, signed=False), 0), op.attr // unit

            def clear(index: Value) -> None:
                builder.emit(ops.STORE, builder.address(array, index, unit), zero)

            if count > _UNROLLED:
                builder.count(i64(0), i64(count), clear)
            else:
                for position in range(count):
                    clear(i64(position))
        return array


def lay_out_local_arrays(module: Module) -> Module:
    if not any(op.code is ops.LOCAL for op in walk(module.kernel.body)):
        return module
    points_to = PointsTo(Flow(module.kernel.body))
    waits = any(op.code is ops.BARRIER for op in walk(module.kernel.body))
    vectors = module.schedule.tiling.vectors if module.schedule.tiling and waits else 1
    local = [op for op in walk(module.kernel.body) if op.code is ops.LOCAL]
    size = sum(op.attr for op in local) * module.schedule.lanes * vectors
    if size > MAX_BYTES:
        complaint = (
            f"the local arrays of a group take {size:,} bytes, but it may have {MAX_BYTES:,}"
        )
        raise CompileError(report(complaint, local[-1].location, "Use a smaller group."))
    return _Interleaver(_units(module, points_to), points_to, module.schedule.lanes, vectors).run(
        module
    )


class _Interleaver(Rewriter):
    def __init__(
        self, units: dict[Value, int], points_to: PointsTo, lanes: int, vectors: int
    ) -> None:
        super().__init__()
        self.units, self.points_to, self.lanes, self.vectors = units, points_to, lanes, vectors

    def rewrite(self, op: Op) -> Value | None:
        builder, operands = self.builder, self.operands(op)
        if op.code is ops.LOCAL:
            block = builder.emit(ops.SCRATCH, attr=op.attr * self.lanes * self.vectors)
            if self.vectors > 1:
                block = builder.address(block, builder.emit(ops.WARP_ID), op.attr * self.lanes)
            return builder.address(
                block, builder.emit(ops.LANE, attr=self.lanes), self.units[op] or op.attr
            )
        if op.code is ops.ADDRESS and op.type is types.PRIVATE:
            if all(self.units[root] for root in self.points_to.of(op)):
                operands[2::2] = [builder.emit(ops.MUL, s, i64(self.lanes)) for s in operands[2::2]]
        return self.copy(op, operands)
