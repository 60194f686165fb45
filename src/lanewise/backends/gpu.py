"""What a GPU back end is given. It offers `abilities(target)` and `write(module, entry, target)`.

The passes leave it little to decide. Parameter k of the kernel is word k of the launch, and is a
pointer, an i64 or an f64. Besides pure operations and control flow, a module holds only:

- `call`s of functions that return any number of values up to one, and `native` snippets;
- `math` with the names in `Abilities.functions`, and `convert` between f16 and f32 only;
- `table`, `local`, `shared` of a constant size, and `shared_region`, all aligned to 16 bytes;
- aligned `load`s and `store`s. A `local` that is only accessed whole may hold a bool or a pointer;
- atomics on integers, and the float adds of the target;
- `hardware`, `barrier`, `fence`, and `barrier_any` if `Abilities.votes`;
- if the target has shuffles, warp operations that every lane of the warp reaches: `ballot`,
  `warp_barrier`, `shuffle` of a u32 from a lane in range, and those in `Abilities.collectives`.

`unreachable` ends the thread. Contraction has been done, so the back end must forbid more.
It must also keep the order of a loop's sums, where `may_regroup_sums`.
"""

from typing import NamedTuple

from lanewise.abi.launches import Layout
from lanewise.abi.targets import GpuTarget
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value, walk
from lanewise.ir.types import VOID, Type

# Stands for the entry point's name, which is made from a digest of the text.
SYMBOL = "LANEWISE_ENTRY"


class Entry(NamedTuple):
    layout: Layout
    alignments: dict[int, int]  # by word: what each array's pointer and strides are multiples of
    uses_warps: bool  # so the hardware's warps must have the target's size
    loop_depth: int = 0


def may_regroup_sums(target: GpuTarget) -> bool:
    """Whether the driver may reassociate a loop's float sums without leave.

    Intel's CPU driver does so to vectorise, and code for no device in particular may meet it.
    """
    is_opencl = target.kind in ("opencl", "spirv")
    return is_opencl and (not target.arch or (target.on_cpu and not target.loops_over_threads))


def is_ordered_step(op: Op) -> bool:
    """Whether it could be a step of a float sum or product whose order must be kept."""
    return (
        op.code in (ops.ADD, ops.SUB, ops.MUL, ops.FMA) and op.type.is_float and op.attr != "fast"
    )


def promotable_locals(body: Region) -> dict[Value, Type]:
    """The `local`s that are only ever accessed whole and as one type, so can be variables."""
    seen: dict[Value, set[Type]] = {op: set() for op in walk(body) if op.code is ops.LOCAL}
    for op in walk(body) if seen else ():
        for position, value in enumerate(op.operands):
            if value in seen:
                is_whole = position == 0 and op.code in (ops.LOAD, ops.STORE)
                held = op.operands[-1].type if op.code is ops.STORE else op.type
                seen[value].add(held if is_whole else VOID)
    return {
        cell: kinds.pop() for cell, kinds in seen.items() if len(kinds) == 1 and VOID not in kinds
    }
