"""Encloses a run of operations in a construct that threads may skip or leave early."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeGuard

from lanewise.analysis.groups import WARP_OPERATIONS, warp_seed
from lanewise.analysis.uniformity import Uniformity, group_seed
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Module, Op, Region, Value, const, types_of, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import BOOL
from lanewise.passes.context import Context

BARRIERS = frozenset({ops.BARRIER, ops.BARRIER_ANY, ops.QUIT_GROUP})


class Scope(NamedTuple):
    """Threads that must all reach certain operations."""

    collectives: frozenset[ops.Opcode]
    quit: ops.Opcode
    uniformity: Uniformity


def warp_scope(module: Module, context: Context) -> Scope:
    seed = warp_seed(module, context.target.warp_size)
    uniformity = Uniformity(module.kernel.body, seed, natives_vary=True)
    return Scope(WARP_OPERATIONS | {ops.QUIT_WARP}, ops.QUIT_WARP, uniformity)


def group_scope(module: Module, context: Context) -> Scope:
    """The group, which must reach barriers, and warp operations too if there are no shuffles."""
    collectives = BARRIERS if context.target.shuffles else BARRIERS | WARP_OPERATIONS
    uniformity = Uniformity(module.kernel.body, group_seed, natives_vary=True)
    return Scope(collectives, ops.QUIT_GROUP, uniformity)


def holders(region: Region, wanted: Iterable[ops.Opcode]) -> set[Op]:
    """The operations with these codes, and the constructs around them."""
    codes, found = frozenset(wanted), set[Op]()
    for op in reversed([*walk(region)]):
        if op.code in codes or any(inner in found for arm in op.regions for inner in arm):
            found.add(op)
    return found


class Encloser(Rewriter):
    """Encloses runs. The construct gives whether its end was reached, and what is used later.

    Pointers, and values that depend on nothing that the run did, are computed again after it
    instead, which keeps them as plain to the analyses as they were.
    """

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.uses = Uses(module.kernel.body)
        self.enclosure: Op | None = None
        self.hoisted: set[Op] = set()

    def leave(self) -> None:
        assert self.enclosure is not None
        zeros = [const(result.type, 0) for result in self.enclosure.results]
        self.builder.jump(ops.EXIT, self.enclosure, *zeros)

    def settle(self, old: Value, new: Value) -> Value:
        """What stands for a value of the run, given the construct's result for it."""
        return new

    def enclose(self, run: Sequence[Op], condition: Value = TRUE) -> Value:
        """Enclose a run, and give whether the thread ran all of it. Call `resume` next."""
        builder = self.builder
        for op in run:
            if op.code in (ops.LOCAL, ops.SHARED):
                self._hoist(op, run)
        self._passed, self._repeated = self._needed_later(run)
        types = [BOOL, *types_of(self._passed)]
        head = (ops.BLOCK,) if condition is TRUE else (ops.IF, condition)
        made = self._made = self.enclosure = builder.construct(*head, results=types)
        with builder.inside(made.regions[0]):
            self.copy_region([op for op in run if op not in self.hoisted])
            if not builder.closed:
                builder.jump(ops.EXIT, made, TRUE, *(self[v] for v in self._passed))
        if condition is not TRUE:
            with builder.inside(made.regions[1]):
                self.leave()
        self.enclosure = None
        return made.results[0]

    def resume(self) -> None:
        for old, new in zip(self._passed, self._made.results[1:], strict=True):
            self.values[old] = self.settle(old, new)
        Rewriter.copy_region(self, self._repeated)

    def _hoist(self, op: Op, run: Sequence[Op]) -> None:
        for value in op.operands:
            if isinstance(value, Op) and value in run and value not in self.hoisted:
                self._hoist(value, run)
        self.hoisted.add(op)
        Rewriter.copy_region(self, [op])

    def _needed_later(self, run: Sequence[Op]) -> tuple[list[Value], list[Op]]:
        inside = {*walk([*run])}
        made = [v for op in run if op not in self.hoisted for v in (op, *op.results)]
        dependent: set[Value] = set()
        for value in made:
            if not (_is_pure(value) and dependent.isdisjoint(value.operands)):
                dependent.add(value)
        needed = {value for value in made if not inside.issuperset(self.uses.users(value))}
        passed, repeated = [], []
        for value in reversed(made):
            if value not in needed:
                continue
            if _is_pure(value) and (value.type.is_pointer or value not in dependent):
                repeated.append(value)
                needed.update(value.operands)
            else:
                passed.append(value)
        return passed[::-1], repeated[::-1]


def _is_pure(value: Value) -> TypeGuard[Op]:
    return isinstance(value, Op) and value.code.pure
