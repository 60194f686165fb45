"""Puts together all that a kernel's launches must test, and all that the passes must know."""

from typing import NamedTuple

from lanewise.abi.sharing.hazards import Hazards, Kind, Sharing
from lanewise.analysis.access.accesses import Accesses
from lanewise.analysis.groups import uses_warps
from lanewise.analysis.sharing.conflicts import Conflicts
from lanewise.analysis.sharing.copied_rows import CopiedRows
from lanewise.analysis.sharing.dependences import DependenceTester, ThreadPairs
from lanewise.analysis.sharing.guarded_stores import guarded_stores
from lanewise.analysis.sharing.overlaps import Assignments
from lanewise.analysis.sharing.ownership import Ownership
from lanewise.analysis.sharing.program import write_program
from lanewise.analysis.sharing.segments import Segment
from lanewise.analysis.sharing.storage import aliased_updates, misaligned_updates, reordered_updates
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op

# How many problems one kernel may put to the solver, for its updates and then for its conflicts.
_PROOFS = 200


class Atomic(NamedTuple):
    """An update that can be atomic, and the least level of sharing at which it is."""

    loads: list[Op]
    stores: list[Op]
    intervening: list[Op] | None  # None unless its element must be loaded again at each store
    level: Sharing


class Shared(NamedTuple):
    hazards: Hazards = Hazards()
    updates: tuple[Atomic, ...] = ()  # one that uses another's old value comes after that one
    segments: tuple[Segment, ...] = ()

    @property
    def usual(self) -> Sharing:
        """What an ordinary launch needs."""
        is_shared = any(found.kind == Kind.USUAL_UPDATE for found in self.hazards.found)
        return Sharing.USUAL if is_shared else Sharing.NONE


def find_hazards(module: Module) -> Shared:
    """The hazards and updates of a kernel at the stage "portable"."""
    is_promised = module.origin is not None and module.origin.independent
    checked = module.find(ops.OVERLAP if is_promised else ops.STORE)
    if all(op.operands[0].type is types.PRIVATE for op in checked):
        return Shared()
    accesses, tester = Accesses(module), DependenceTester(ThreadPairs(), _PROOFS)
    tests = [*Assignments(accesses, tester).runtime_tests()]
    if is_promised:  # which says nothing of what one thread's own arguments share
        return Shared(write_program(accesses, tests))
    ownership = Ownership(accesses, tester)
    tests += [*ownership.tests, *misaligned_updates(ownership), *guarded_stores(ownership)]
    tests += [*aliased_updates(ownership), *reordered_updates(ownership)]
    tests += CopiedRows(ownership).runtime_tests()
    tester.budget = _PROOFS
    tests += Conflicts(ownership).find()
    hazards = write_program(accesses, tests)
    updates = (
        Atomic(u.loads, u.stores, None if made else u.intervening, ownership.levels[u])
        for u, made in sorted(ownership.strategies.atomic.items(), key=lambda x: -len(x[0].fed))
    )
    return Shared(
        hazards._replace(can_run_in_order=not (module.group and uses_warps(module))),
        (*updates,),
        (*ownership.segments,),
    )
