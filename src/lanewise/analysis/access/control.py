"""Control dependence: each operation's constructs, the branches that lead to it, and its phase."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from lanewise.analysis.flow import Flow
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value, made_by


class Branch(NamedTuple):
    value: Value
    outcome: bool


class Paths(NamedTuple):
    """The paths through a construct that some threads leave for elsewhere. One was taken."""

    paths: tuple["Path", ...]


Path: TypeAlias = tuple[Branch | Paths, ...]
# The last barrier that a thread passed, if any, and the loops that it has gone round since.
Phase: TypeAlias = tuple[Op | None, frozenset[Op]]


class Control:
    def __init__(self, body: Region) -> None:
        self.body, self.flow, self.uses = body, Flow(body), Uses(body)
        self.order: list[Op] = []
        self.position: dict[Op, int] = {}
        self.end: dict[Op, int] = {}  # of a construct: the position after all that it holds
        self.parent: dict[Op, Op | None] = {}
        self.region: dict[Op, Region] = {}
        self.loops: dict[Op, tuple[Op, ...]] = {}  # those around it, outermost first
        self.predicates: dict[Op, Path] = {}
        # The constructs that can be left for somewhere else than their end, and for where. A
        # failure goes to None.
        self.escapes: dict[Op, set[Op | None]] = {}
        # For each address, the extents that its indices have been checked against.
        self.extents: dict[Op, list[tuple[Value, Value]]] = {}
        self._scan(body, None, (), {})

    def _scan(
        self, region: Region, parent: Op | None, predicates: Path, checked: dict[Value, Value]
    ) -> set[Op | None]:
        """Note a region's operations, and give the targets that it may be left for."""
        targets: set[Op | None] = set()
        loops = (*self.loops[parent], *[parent] * (parent.code is ops.LOOP)) if parent else ()
        for op in region:
            self.position[op], self.parent[op], self.region[op] = len(self.order), parent, region
            self.loops[op], self.predicates[op] = loops, predicates
            self.order.append(op)
            if op.regions:
                predicates += self._construct(op, checked)
                targets |= self.escapes[op]
            elif op.code.effect == "jump":
                targets.add(op.attr)
            elif op.code is ops.CHECK and (test := made_by(op.operands[0], ops.WITHIN)):
                checked[test.operands[0]] = test.operands[1]
            elif not op.code.pure and op.operands and (at := made_by(op.operands[0], ops.ADDRESS)):
                self.extents[op] = [(i, checked[i]) for i in at.operands[1::2] if i in checked]
        return targets

    def _construct(self, op: Op, checked: dict[Value, Value]) -> Path:
        """Note a construct's operations, and give what holds once a thread has come out of it."""
        targets: set[Op | None] = set()
        for arm in op.regions:
            tests = [Branch(op.operands[0], arm is op.regions[0])] if op.code is ops.IF else []
            targets |= self._scan(arm, op, (*self.predicates[op], *tests), dict(checked))
        self.escapes[op], self.end[op] = targets - {op}, len(self.order)
        if op.code is ops.LOOP or not self.escapes[op]:
            return ()
        paths = (*map(self.path_to, self.flow.exits[op]),)
        return paths[0] if len(paths) == 1 else (Paths(paths),)

    def path_to(self, jump: Op, start: Op | None = None) -> Path:
        """The predicates between a construct, by default the jump's target, and the jump."""
        return self.predicates[jump][len(self.predicates[start or jump.attr]) :]

    def ends_in_loop(self, construct: Op) -> bool:
        """Whether it is a loop, or is left from one, so that its results are some round's."""
        return construct.code is ops.LOOP or any(
            self.loops[jump] != self.loops[construct] for jump in self.flow.exits[construct]
        )

    def in_order(self, found: Iterable[Op]) -> list[Op]:
        return sorted(found, key=self.position.__getitem__)

    def inside(self, op: Op) -> list[Op]:
        """The operation, and all that it holds."""
        return self.order[self.position[op] : self.end.get(op, self.position[op] + 1)]

    def between(self, a: Op, b: Op) -> list[Op]:
        low, high = sorted((self.position[a], self.position[b]))
        return self.order[low + 1 : high]

    def ancestors(self, op: Op) -> list[Op]:
        """From the outermost construct down to the operation itself."""
        chain = [op]
        while outer := self.parent[chain[-1]]:
            chain.append(outer)
        return chain[::-1]

    def common_region(self, members: Iterable[Op]) -> Region:
        found = self.body
        for level in zip(*map(self.ancestors, members), strict=False):
            if any(self.region[op] is not self.region[level[0]] for op in level):
                break
            found = self.region[level[0]]
        return found

    def dominates(self, a: Op, b: Op) -> bool:
        is_around = any(self.region[outer] is self.region[a] for outer in self.ancestors(b))
        return is_around and self.position[a] < self.position[b]

    def reaches(self, a: Op, b: Op) -> bool:
        """Whether a thread can run `b` after `a`, in one round of the loops around both."""
        if self.position[a] >= self.position[b]:
            return False
        if self.dominates(a, b):
            return True
        pairs = zip(self.ancestors(a), self.ancestors(b), strict=False)
        mine, theirs = next((x, y) for x, y in pairs if x is not y)
        return self.region[mine] is self.region[theirs] and self._completes(mine, a)

    def _completes(self, construct: Op, start: Op) -> bool:
        """Whether a thread can go from an operation to the end of a construct around it."""
        entered, left = set[Op | None](), set[Op | None]()
        is_live, previous = True, start
        for op in self.order[self.position[start] + 1 : self.end[construct]]:
            if op is self.region[op][0]:
                is_live = self.parent[op] in entered
            elif previous.code.effect == "jump":
                region = self.region[op]
                is_live = region[region.index(op) - 1] in left
            if is_live and op.regions:
                entered.add(op)
            elif is_live and op.code.attribute == "target":
                if op.code is ops.EXIT or op.attr not in self.loops[construct]:
                    left.update([op.attr], () if op.code is ops.EXIT else self.escapes[op.attr])
            previous = op
        return construct in left

    def repeats(self, op: Op, loop: Op) -> bool:
        """Whether a thread may go on from an operation to another round of a loop around it."""
        return any(self.reaches(op, jump) for jump in self.flow.continues[loop])

    def is_fenced(self, a: Op, b: Op) -> bool:
        """Whether a fence after one, and a fence before the other, could order two accesses."""

        def precedes(x: Op, y: Op) -> bool:
            in_a_loop = self.loops[x] and self.loops[x][:1] == self.loops[y][:1]
            return bool(in_a_loop) or self.position[x] < self.position[y]

        return bool(self._fences) and any(
            any(precedes(x, fence) for fence in self._fences)
            and any(precedes(fence, y) for fence in self._fences)
            for x, y in ((a, b), (b, a))
        )

    @functools.cached_property
    def _fences(self) -> list[Op]:
        return [op for op in self.order if op.code is ops.FENCE]

    @functools.cached_property
    def barrier_loops(self) -> set[Op]:
        return {loop for op in self.order if op.code is ops.BARRIER for loop in self.loops[op]}

    @functools.cached_property
    def phases(self) -> dict[Op, frozenset[Phase]]:
        """The phases that each operation may run in. A group's threads share one at a time."""
        found: dict[Op, frozenset[Phase]] = {}
        arriving: dict[tuple[Op, ops.Opcode], frozenset[Phase]] = defaultdict(frozenset)

        def run(region: Region, state: frozenset[Phase]) -> None:
            for op in region:
                found[op] = state
                if op.code is ops.BARRIER:
                    state = frozenset([(op, frozenset())])
                elif op.code.attribute == "target":
                    arriving[op.attr, op.code] |= state
                elif op.regions:
                    state = run_construct(op, state)

        def run_construct(op: Op, state: frozenset[Phase]) -> frozenset[Phase]:
            crossed = {op} & self.barrier_loops
            while True:
                for arm in op.regions:
                    run(arm, state)
                again = {(last, loops | crossed) for last, loops in arriving[op, ops.CONTINUE]}
                if again <= state:
                    return arriving[op, ops.EXIT]
                state |= again

        run(self.body, frozenset([(None, frozenset())]))
        return found
