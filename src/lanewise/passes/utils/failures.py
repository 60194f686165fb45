"""Make threads that must meet give up together, so that a failed check never hangs a launch.

A thread that fails skips the rest of the run of ordinary operations that it is in. Then its warp
or its group votes, and ends if any of its threads failed. So no thread ever computes with the
values that a check refused. A vote just before a barrier takes the barrier's place.
"""

from collections.abc import Sequence

from lanewise.analysis.flow import Flow, outward_jumps
from lanewise.analysis.uniformity import Uniformity, group_seed
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Module, Op, Region, Value, walk
from lanewise.passes.utils.runs import BARRIERS, Encloser, Scope, holders


def vote_on_failures(module: Module, scope: Scope) -> Module:
    divergent = _divergent_failures(module.kernel.body, scope)
    return _Voter(module, scope, divergent).run(module) if divergent else module


def _divergent_failures(body: Region, scope: Scope) -> set[Op]:
    """The failures that only some threads may have, while others go on to a collective."""
    flow, convergent, found = Flow(body), holders(body, scope.collectives), set[Op]()

    def visit(region: Region, later: bool) -> None:
        *before, last = region
        follows_dead_end = before and before[-1].regions and not flow.exits[before[-1]]
        if last.code is ops.UNREACHABLE and not follows_dead_end:
            if later and last in scope.uniformity.apart:
                found.add(last)
        for op in reversed(before):
            for arm in reversed(op.regions):
                visit(arm, later or (op.code is ops.LOOP and op in convergent))
                later = later or not convergent.isdisjoint(arm)
            later = later or op in convergent

    visit(body, False)
    return found


class _Voter(Encloser):
    def __init__(self, module: Module, scope: Scope, divergent: set[Op]) -> None:
        super().__init__(module)
        self.scope, self.divergent = scope, divergent
        body = module.kernel.body
        self.convergent = holders(body, scope.collectives | BARRIERS)
        self.in_warp = scope.quit is ops.QUIT_WARP
        self.group = (
            Uniformity(body, group_seed, natives_vary=True) if self.in_warp else scope.uniformity
        )

    def settle(self, old: Value, new: Value) -> Value:
        if self.group.is_uniform(old):
            return self.builder.emit(ops.SAME_IN_GROUP, new)
        return (
            self.builder.emit(ops.SAME_IN_WARP, new)
            if self.scope.uniformity.is_uniform(old)
            else new
        )

    def copy_region(self, region: Sequence[Op]) -> None:
        if self.enclosure:
            super().copy_region(region)
            return
        run: list[Op] = []
        for op in region:
            if op in self.convergent or op.code.effect == "jump" or outward_jumps([op]):
                self.copy_run(run, op)
                run = []
                if self.builder.closed:
                    return
            else:
                run.append(op)
        self.copy_run(run, None)

    def copy_run(self, run: list[Op], after: Op | None) -> None:
        """Copy a run and the operation that ends it."""
        last = [after] if after else []
        # The group's own vote will come at this barrier, before any warp operation.
        left_to_group = self.in_warp and after is not None and after.code in BARRIERS
        if left_to_group or self.divergent.isdisjoint(walk(run)):
            super().copy_region([*run, *last])
            return
        builder = self.builder
        builder.append(self.scope.quit, [builder.emit(ops.NOT, self.enclose(run))])
        self.resume()
        super().copy_region([op for op in last if op.code is not ops.BARRIER])

    def rewrite(self, op: Op) -> Value | None:
        if op in self.divergent:
            if self.enclosure:
                self.leave()
                return None
            self.builder.append(self.scope.quit, [TRUE])
        return super().rewrite(op)
