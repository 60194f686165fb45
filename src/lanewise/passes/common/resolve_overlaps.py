"""Make each `overlap` false whose assignment needs no temporary in any launch.

That is so of arrays that a thread has made apart, and of two views of an argument or of a shared
array if no element is loaded after it is stored, as in `a[i, :3] = a[j, 3:]`.
"""

import functools

from lanewise.analysis.access.accesses import Accesses
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.sharing.dependences import DependenceTester, ThreadPairs
from lanewise.analysis.sharing.overlaps import Assignments
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Module, Op
from lanewise.ir.rewriter import replace_ops
from lanewise.ir.types import GLOBAL, SHARED

# How many problems one kernel may put to the solver.
_PROOFS = 100


def resolve_overlaps(module: Module) -> Module:
    if not (tests := module.find(ops.OVERLAP)):
        return module
    points_to = PointsTo(Flow(module.kernel.body))

    @functools.cache
    def assignments() -> Assignments:
        return Assignments(Accesses(module), DependenceTester(ThreadPairs(), _PROOFS))

    def is_needless(test: Op) -> bool:
        a, b = test.operands[0], test.operands[3]
        if not points_to.may_alias(a, b):
            return True
        is_one_array = a.type in (GLOBAL, SHARED) and len(points_to.of(a) | points_to.of(b)) == 1
        return is_one_array and assignments().is_plain(test)

    return replace_ops(module, filter(is_needless, tests), lambda *_: FALSE)
