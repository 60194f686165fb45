"""Place the shared arrays, and refuse a total that the device lacks.

An array whose size comes from arguments goes in the shared region, which the host sizes at each
launch. So do all the others, if they are more than the target can declare.
"""

from lanewise.abi.launches import Header
from lanewise.analysis.alignment import LIMIT
from lanewise.errors import misuse
from lanewise.ir import formulas, ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Const, Module, Op, Value, i64, made_by
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.support.diagnostics import report


def place_shared_arrays(module: Module, context: Context) -> Module:
    arrays = module.find(ops.SHARED)
    fixed = {op: op.operands[0].value for op in arrays if isinstance(op.operands[0], Const)}
    total = sum(-(-size // LIMIT) * LIMIT for size in fixed.values()) - module.launch.reserved
    if total > context.max_shared:
        complaint = context.too_much_shared(module.kernel).template.format(total)
        advice = "That includes what its group and warp operations use."
        largest = max(fixed, key=fixed.__getitem__)
        raise misuse(ValueError(report(complaint, largest.location, advice)))
    is_fixed = len(fixed) == len(arrays)
    module = module.with_launch(shared_bytes=total + module.launch.reserved if is_fixed else None)
    spilled = total > context.abilities.static_shared
    if is_fixed and not spilled:
        return module
    placer = _Placer(module, context, total, fixed if spilled else {})
    return placer.run(module).with_launch(shared=placer.formula())


class _Placer(Rewriter):
    def __init__(
        self, module: Module, context: Context, fixed: int, spilled: dict[Op, int]
    ) -> None:
        super().__init__()
        self.params, self.message = module.kernel.params, context.too_much_shared(module.kernel)
        self.limit, self.declared = context.max_shared, 0 if spilled else fixed
        self.region = self.emit(ops.SHARED_REGION)
        self.end: Value = i64(0)
        self.spilled = {op: self.take(i64(size)) for op, size in spilled.items()}

    def take(self, size: Value) -> Value:
        pointer = self.builder.address(self.region, self.end, 1)
        padded = self.emit(ops.AND, self.emit(ops.ADD, size, i64(LIMIT - 1)), i64(-LIMIT))
        self.end = self.emit(ops.ADD, self.end, padded)
        return pointer

    def rewrite(self, op: Op) -> Value | None:
        if op in self.spilled:
            return self.spilled[op]
        if op.code is not ops.SHARED or isinstance(op.operands[0], Const):
            return super().rewrite(op)
        emit, size = self.emit, self[op.operands[0]]
        total = emit(ops.ADD, emit(ops.ADD, self.end, size), i64(self.declared))
        self.builder.check(emit(ops.LE, total, i64(self.limit)), self.message, total)
        return self.take(size)

    def formula(self) -> tuple[object, ...]:
        """The region's size, for the host. One that the host cannot work out is all the room."""

        def word_of(value: Value) -> int | None:
            if extent := made_by(value, ops.GRID_SIZE):
                return int(Header.SHAPE + extent.attr)
            return next((k for k, param in enumerate(self.params) if param is value), None)

        emit, room = Builder().emit, i64(self.limit - self.declared)
        size = emit(ops.MAX, emit(ops.MIN, self.end, room), i64(LIMIT))
        return formulas.write(size, word_of) or formulas.write(room, word_of) or ()
