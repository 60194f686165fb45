"""In the interior, do a load ahead of its condition, so that a short branch becomes a select.

That is sound where its indices can be assumed in bounds, and cheap where the thread reads the same
array elsewhere too.
"""

from collections import Counter
from collections.abc import Iterator

from lanewise.abi.facts import CONTIGUOUS
from lanewise.analysis.points_to import base_of
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Value, i64, made_by, walk
from lanewise.passes.context import Context


def candidates(module: Module, context: Context) -> Iterator[tuple[Op, list[tuple[Value, Value]]]]:
    """Each conditional load of a whole element of an argument, with its indices and extents."""
    body = module.kernel.body
    reads = Counter(base_of(op.operands[0]) for op in walk(body) if op.code is ops.LOAD)
    loads = [
        op for outer in body if outer.code is ops.IF for op in walk([outer]) if op.code is ops.LOAD
    ]
    for pointer, array in module.arrays().items():
        if reads[pointer] < 2 or not context.facts.inputs[array.number] & CONTIGUOUS:
            continue
        itemsize = array.input.itemsize
        for load in loads:
            address = made_by(load.operands[0], ops.ADDRESS)
            if address and base_of(address) is pointer and load.type.size <= itemsize:
                if [*address.operands[2::2]] == [*array.strides[:-1], i64(itemsize)]:
                    yield load, [*zip(address.operands[1::2], array.extents, strict=True)]


def hoist(region: Region, safe: set[Value]) -> None:
    """Move the safe loads that begin an arm, and what they need, to before its `if`."""
    done: Region = []
    for op in region:
        for arm in op.regions if op.code is ops.IF else ():
            hoist(arm, safe)
            free = next(k for k, inner in enumerate(arm) if not (inner.code.pure or inner in safe))
            moved = max((k + 1 for k in range(free) if arm[k] in safe), default=0)
            done += arm[:moved]
            del arm[:moved]
        done.append(op)
    region[:] = done
