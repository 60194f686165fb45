"""Finds each value's scope: the launch, group or single thread over which it is uniform."""

import functools

from lanewise.analysis.access.control import Control
from lanewise.analysis.access.forms import Scope
from lanewise.analysis.uniformity import Seed, Uniformity, group_seed
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, Var


class Scopes:
    def __init__(self, module: Module, control: Control, changing: set[Op]) -> None:
        """`changing` has the loads that may give each thread another value, as others store."""
        self._module, self._control, self._changing = module, control, changing
        self._scopes: dict[Value, Scope] = dict.fromkeys(module.kernel.params, Scope.LAUNCH)

    @functools.cached_property
    def _in_launch(self) -> Uniformity:
        return self._uniformity(lambda _: None)

    @functools.cached_property
    def _in_group(self) -> Uniformity:
        return self._uniformity(group_seed)

    def _uniformity(self, seed: Seed) -> Uniformity:
        body, flow = self._control.body, self._control.flow
        return Uniformity(body, seed, flow, natives_vary=True, racy=self._changing)

    def of(self, value: Value) -> Scope:
        if value not in self._scopes:
            self._scopes[value] = self._find(value)
        return self._scopes[value]

    def _find(self, value: Value) -> Scope:
        if isinstance(value, Const):
            return Scope.LAUNCH
        if isinstance(value, Op) and value.code.varies == "operands":
            if value.code.pure or (value.code is ops.LOAD and value not in self._changing):
                return max(map(self.of, value.operands), default=Scope.LAUNCH)
        if isinstance(value, Op) and value.code is ops.GROUP_ID:
            return Scope.GROUP
        op = value.owner if isinstance(value, Var) else value
        if not isinstance(op, Op):
            return Scope.THREAD
        loops = [*self._control.loops[op], *[op] * (value in op.params)]
        if loops:
            in_step = self.rounds_scope(loops) is Scope.ROUND and self._in_group.is_uniform(value)
            return Scope.ROUND if in_step else Scope.THREAD
        if self._in_launch.is_uniform(value):
            return Scope.LAUNCH
        in_group = self._module.group and self._in_group.is_uniform(value)
        return Scope.GROUP if in_group else Scope.THREAD

    def rounds_scope(self, loops: list[Op]) -> Scope:
        """The scope of the round counter of the innermost of some nested loops."""
        return Scope.ROUND if loops[-1] in self._control.barrier_loops else Scope.THREAD
