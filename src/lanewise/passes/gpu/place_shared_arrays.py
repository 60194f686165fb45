"""Place the shared arrays, and refuse a total that the device lacks.

An array whose size comes from arguments goes in the shared region, which the host sizes at each
launch. So do all the others, if they are more than the target can declare.
"""

from lanewise.analysis.alignment import LIMIT
from lanewise.errors import misuse
from lanewise.ir import formulas, ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Const, Module, Op, Value, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.context import Context
from lanewise.passes.utils.launch_words import word_finder
from lanewise.support.diagnostics import report


def place_shared_arrays(module: Module, context: Context) -> Module:
    arrays = module.find(ops.SHARED)
    fixed = {op: op.operands[0].value for op in arrays if isinstance(op.operands[0], Const)}
    total = sum(-(-size // LIMIT) * LIMIT for size in fixed.values()) - module.launch.reserved
    message = context.too_much_shared(module.kernel)
    if total > context.max_shared:
        advice = "That includes what its group and warp operations use."
        largest = max(fixed, key=fixed.__getitem__)
        raise misuse(ValueError(report(message.template.format(total), largest.location, advice)))
    is_fixed = len(fixed) == len(arrays)
    module = module.with_launch(shared_bytes=total + module.launch.reserved if is_fixed else None)
    spilled = total > context.abilities.static_shared
    if is_fixed and not spilled:
        return module
    builder, declared = Builder(), 0 if spilled else total
    emit, region = builder.emit, builder.emit(ops.SHARED_REGION)
    end: Value = i64(0)

    def take(size: Value) -> Value:
        nonlocal end
        pointer = builder.address(region, end, 1)
        end = emit(ops.ADD, end, emit(ops.AND, emit(ops.ADD, size, i64(LIMIT - 1)), i64(-LIMIT)))
        return pointer

    placed = {op: take(i64(size)) for op, size in fixed.items() if spilled}

    def place(copier: Rewriter, op: Op) -> Value:
        if op in placed:
            return placed[op]
        size = copier[op.operands[0]]
        needed = emit(ops.ADD, emit(ops.ADD, end, size), i64(declared))
        builder.check(emit(ops.LE, needed, i64(context.max_shared)), message, needed)
        return take(size)

    module = replace_ops(module, [*placed, *({*arrays} - fixed.keys())], place, builder)
    return module.with_launch(shared=_formula(module, end, i64(context.max_shared - declared)))


def _formula(module: Module, end: Value, room: Value) -> tuple[object, ...]:
    """The region's size, for the host. One that the host cannot work out is all the room."""
    word_of = word_finder(module.kernel)
    emit = Builder().emit
    size = emit(ops.MAX, emit(ops.MIN, end, room), i64(LIMIT))
    return formulas.write(size, word_of) or formulas.write(room, word_of) or ()
