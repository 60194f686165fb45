"""Which parts of a kernel belong to the group as a whole, and which to its threads.

Barriers belong to the group, and so does every construct that holds one or that jumps uniformly
out to such a construct. Each run of other operations is a phase, which the threads can run one
vector after another.
"""

from lanewise.analysis.flow import Flow
from lanewise.analysis.uniformity import Uniformity, group_seed
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Region, Value, Var, walk

# A value that takes no more operations than this is computed again, not kept across a barrier.
MAX_RECOMPUTED = 24


class Phases:
    def __init__(self, module: Module) -> None:
        body = module.kernel.body
        self.flow = Flow(body)
        self.uniformity = Uniformity(body, group_seed, self.flow)
        self.order = {op: position for position, op in enumerate(walk(body))}
        self.group_level: set[Op] = set()
        self.uses = Uses(body)
        while self._mark(body, []):
            pass

    def _mark(self, region: Region, open_: list[Op]) -> bool:
        before = len(self.group_level)
        for op in region:
            if op.code is ops.BARRIER:
                self.group_level.update((op, *open_))
            elif op.code.effect == "jump" and op.attr in self.group_level and not self.parks(op):
                self.group_level.update(open_)
            for inner in op.regions:
                self._mark(inner, [*open_, op])
        return len(self.group_level) > before

    def parks(self, jump: Op) -> bool:
        """Whether a jump takes only some threads to a point that belongs to the group."""
        return jump.attr in self.group_level and jump in self.uniformity.partial

    def successor(self, value: Value, end: Op) -> Var | None:
        """The loop parameter that a value becomes, if that is not needed after `end`.

        `end` is what follows the value's phase. The two can then be kept in one slot.
        """
        for jump in self.uses.users(value):
            if jump.code is ops.CONTINUE and end in jump.attr.regions[0]:
                var: Var = jump.attr.params[[*jump.operands].index(value)]
                is_dead = all(
                    self.order[op] < self.order[end] and op.code is not ops.ADDRESS
                    for op in self.uses.users(var)
                )
                is_alone = self.flow.continues[jump.attr] == jump.attr.regions[0][-1:]
                if is_dead and is_alone and not any(map(self.uniformity.is_uniform, (var, value))):
                    return var
        return None

    def recomputing_cost(self, value: Value, free: dict[Value, Value]) -> int:
        """How many operations get a value from those that are `free`, up to the limit."""
        seen, stack = set[Value](), [value]
        while stack and len(seen) <= MAX_RECOMPUTED:
            item = stack.pop()
            if isinstance(item, Const) or item in free or item in seen:
                continue
            if not (isinstance(item, Op) and item.code.pure and item.code.cost <= 1):
                return MAX_RECOMPUTED + 1
            seen.add(item)
            stack += item.operands
        return len(seen)
