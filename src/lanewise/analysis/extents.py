"""Finds the extents that a kernel with array operations gains from knowing."""

from lanewise.abi.extents import mask_for
from lanewise.analysis.flow import Flow
from lanewise.ir import ops
from lanewise.ir.nodes import Module


def extent_masks(module: Module) -> tuple[int, ...]:
    """A mask of `abi.extents` for each input, or no masks if none would pick anything.

    They pick the extents that bound a loop, size an array, or decide whether an axis is broadcast.
    """
    if not module.uses_arrays:
        return ()
    sizes = [value for op in module.find(ops.RANGE, ops.ALLOCATE) for value in op.operands]
    sizes += (stride for op in module.find(ops.ADDRESS) for stride in op.operands[2::2])
    used, masks = Flow(module.kernel.body).arithmetic_slice(sizes), [0] * len(module.inputs)
    for array in module.arrays().values():
        axes = [axis for axis, extent in enumerate(array.extents) if extent in used]
        masks[array.number] = mask_for(array.input.rank, axes)
    return (*masks,) if any(masks) else ()
