"""Make the ends of each row cheap, since they are most of a narrow one.

If a thread may run twice, the interior's vectors overlap, so that none of it is left over. What
remains of a stencil's row is a thread or two at each end. They get a scalar copy of the kernel.
"""

from lanewise.analysis.flow import Flow
from lanewise.analysis.interior import find_split
from lanewise.analysis.points_to import PointsTo, access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import TRUE, Module, Op, cost_of, find, i64, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import BOOL
from lanewise.passes.context import Context
from lanewise.passes.utils.overlaps import are_disjoint
from lanewise.passes.utils.versions import Versions

_PLAIN = (ops.LOAD, ops.STORE, ops.CHECK, ops.RARE, ops.INTERIOR, ops.RANGE)
# A third copy of a longer kernel would take too long to compile.
_MAX_COST = 800


def plan_edges(module: Module, context: Context) -> Module:
    schedule, body = module.schedule, module.kernel.body
    if module.rank == 1 or schedule.lanes == 1 or schedule.block_rows > 1 or not find_split(body):
        return module
    if not _is_idempotent(module):
        return module
    versions = Versions.of(module)
    *prologue, test = versions.prologue
    builder, general = Builder(prologue), versions.general
    builder.emit(ops.MAY_REPEAT, TRUE if schedule.disjoint else are_disjoint(builder, module))
    if cost_of(general) <= _MAX_COST and _has_slow_borders(module, versions, context):
        copier, alone = Rewriter(), Op(ops.ALONE, type_=BOOL)
        copier.copy_region(general)
        both = Versions([alone], alone, copier.builder.region, general)
        general = both.joined(module).kernel.body
    return versions._replace(prologue=[*builder.region, test], general=general).joined(module)


def _is_idempotent(module: Module) -> bool:
    """Whether all that the kernel does is to read some arguments and to write others."""
    body = module.kernel.body
    others = (op.code for op in walk(body) if op.code.effect not in ("pure", "jump", "construct"))
    if not all(code in _PLAIN for code in others):
        return False
    points_to = PointsTo(Flow(body))
    read, written = (
        {base for op in find(body, code) for base in points_to.of(op.operands[0])}
        for code in (ops.LOAD, ops.STORE)
    )
    known = {*module.arrays(), *module.find(ops.TABLE)}
    return read.isdisjoint(written) and read | written <= known


def _has_slow_borders(module: Module, versions: Versions, context: Context) -> bool:
    """Whether a launch that fits its arrays has edges, at which an access goes a lane at a time."""
    uniformity, low = Uniformity.in_vector(module), versions.prologue[-1].operands[0]

    def is_slow(access: Op) -> bool:
        stride, size = uniformity.stride(access.operands[0]), access_size(access)
        is_maskable = size >= 4 or context.machine.has_masks
        return stride != 0 and not (stride in (size, -size) and is_maskable)

    usual, general = (
        sum(map(uniformity.varies, find(version, ops.MIN, ops.MAX, ops.MOD)))
        for version in (versions.usual, versions.general)
    )
    has_borders = low is not i64(0) or general > usual
    return has_borders and any(map(is_slow, find(versions.general, ops.LOAD, ops.STORE)))
