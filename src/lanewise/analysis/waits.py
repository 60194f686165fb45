"""Find the busy-wait loops: those that may not end until another thread acts.

A loop waits if an atomic decides whether it goes round again, and the thread cannot get past that
atomic alone. Lock-free loops do not wait: a compare-exchange that is retried with the value just
seen, a probe that moves on to the next slot, or a queue whose counter only grows. A loop that is
wrongly taken to wait only runs more slowly.
"""

from collections.abc import Container, Iterable, Sequence

from lanewise.analysis.flow import Flow, defined_in, outward_jumps
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.uses import closure
from lanewise.ir import ops, types
from lanewise.ir.loops import counter_of, loop_variables
from lanewise.ir.nodes import FALSE, TRUE, Const, Op, Region, Value, Var, find, walk
from lanewise.ir.rewriter import Rewriter

ATOMIC_WRITES = frozenset({ops.ATOMIC, ops.COMPARE_EXCHANGE})
_ACCESSES = ops.ATOMIC_ACCESSES | {ops.LOAD, ops.STORE}


def find_waits(body: Region) -> dict[Op, list[Op]]:
    """Each waiting loop, with the atomics that it polls."""
    atomics = find(body, *ops.ATOMIC_ACCESSES)
    atomics = [op for op in atomics if op.operands[0].type is not types.PRIVATE]
    loops = find(body, ops.LOOP) if atomics else []
    if not loops:
        return {}
    flow = Flow(body)
    points_to, found = PointsTo(flow), {}
    for op in loops:
        loop = _Loop(op, flow)
        if loop.inside.isdisjoint(atomics):
            continue
        deciding = loop.influences(branch.operands[0] for branch in loop.decisions())
        polls = [poll for poll in atomics if poll in deciding]
        polls = [p for p in polls if _is_released(p, atomics, points_to) or loop.may_block(p)]
        if polls and not loop.ends_alone():
            found[op] = polls
    return found


def _is_released(poll: Op, atomics: Sequence[Op], points_to: PointsTo) -> bool:
    """Whether the kernel may undo what this atomic writes, as unlocking does."""
    others = (op for op in atomics if op.code in ATOMIC_WRITES and op is not poll)
    return poll.code in ATOMIC_WRITES and any(
        not points_to.of(op.operands[0]).isdisjoint(points_to.of(poll.operands[0]))
        for op in others
        if op.code is not poll.code or op.attr != poll.attr or op.operands[1] != poll.operands[1]
    )


class _Loop:
    def __init__(self, loop: Op, flow: Flow) -> None:
        self.loop, self.flow, self.inside = loop, flow, defined_in(loop)

    def decisions(self) -> list[Op]:
        """The branches that bear on whether there is another round."""
        constructs = [op for op in walk(self.loop.regions[0]) if op.regions]
        targets = {op: {jump.attr for jump in outward_jumps([op])} for op in constructs}
        steering = {op for op in constructs if not targets[op] <= self.inside}
        return [
            op
            for op in constructs
            if op.code is ops.IF and (op in steering or not steering.isdisjoint(targets[op]))
        ]

    def influences(self, values: Iterable[Value]) -> set[Value]:
        """What the values depend on within the loop, through data or through control."""

        def step(value: Value) -> Iterable[Value]:
            if value in self.inside:
                yield from self.flow.origins(value)
                if isinstance(value, Var) and value.owner and value in value.owner.results:
                    yield from (op.operands[0] for op in find([value.owner], ops.IF))

        return closure(values, step) & self.inside

    def copies(self, value: Value) -> Sequence[Value]:
        """The values that this one passes on unchanged, within one round."""
        if value not in self.inside:
            return ()
        if isinstance(value, Var):
            is_merge = value.owner is not None and value in value.owner.results
            return self.flow.sources(value) if is_merge else ()
        assert isinstance(value, Op)
        if value.code in (ops.BITCAST, ops.CONVERT):
            return value.operands
        return value.operands[1:] if value.code is ops.SELECT else ()

    def moves(self, values: Container[Value]) -> bool:
        """Whether one of the values is a variable of the loop that every round computes anew."""
        if (counter := counter_of(self.loop)) and counter.induction in values:
            return True
        return any(
            param in values and param not in closure(self.flow.sources(param)[1:], self.copies)
            for param in self.loop.params
        )

    def is_bounded(self) -> bool:
        """Whether each round tests a counter of the thread's own, and may leave by it."""
        for op in self.loop.regions[0]:
            if op.code is ops.IF and any(
                arm[-1].code is ops.EXIT and arm[-1].attr not in self.inside for arm in op.regions
            ):
                tested = self.influences(op.operands)
                is_own = all(v.code.effect in ("pure", "read") for v in tested if isinstance(v, Op))
                if is_own and self.moves(tested):
                    return True
        return False

    def may_block(self, poll: Op) -> bool:
        """A bounded loop with no other access waits with a time limit; else it is a search."""
        if find([self.loop], *_ACCESSES) != [poll] and self.is_bounded():
            return False
        if poll.code is ops.ATOMIC and poll.attr == "add":
            if not isinstance(step := poll.operands[1], Const) or step.value:
                return False
        own = {*loop_variables(self.loop)}
        address = closure(
            poll.operands[:1],
            lambda v: self.flow.origins(v) if v in self.inside and v not in own else (),
        )
        return not self.moves(address)

    def expects_what_it_saw(self, exchange: Op) -> bool:
        def earlier(value: Value) -> Sequence[Value]:
            if isinstance(value, Var) and value in self.loop.params:
                return self.flow.sources(value)[1:]
            return self.copies(value)

        pointer, expected = exchange.operands[:2]
        origins = [value for value in closure([expected], earlier) if not earlier(value)]
        reads = (ops.LOAD, ops.ATOMIC_LOAD, ops.COMPARE_EXCHANGE)
        return bool(origins) and all(
            isinstance(op, Op) and op in self.inside and op.code in reads
            and op.operands[0] is pointer
            for op in origins
        )  # fmt: skip

    def ends_alone(self) -> bool:
        """Whether it ends when no other thread interferes; the second round is for a flag."""
        body = self.loop.regions[0]
        own = {*find(body, ops.COMPARE_EXCHANGE)}.difference(walk(find(body, ops.LOOP)))
        retried = {*filter(self.expects_what_it_saw, own)}
        return bool(retried) and not any(
            _Round(self.loop, retried).continues(carried)
            for carried in _Round(self.loop, retried).continues(self.loop.params)
        )


class _Round(Rewriter):
    """Folds one round of a loop in which these compare-exchanges succeed."""

    def __init__(self, loop: Op, succeeding: set[Op]) -> None:
        super().__init__()
        self.loop, self.succeeding = loop, succeeding
        self.carried: list[Sequence[Value]] = []

    def continues(self, params: Sequence[Value]) -> list[Sequence[Value]]:
        """What each `continue` that can still be reached hands to the next round."""
        self.bind(self.loop.params, params)
        self.copy_region(self.loop.regions[0])
        return self.carried

    def rewrite(self, op: Op) -> Value | None:
        operands = self.operands(op)
        if op in self.succeeding:
            return operands[1]
        if op.code in (ops.EQ, ops.NE) and operands[0] is operands[1]:  # floats too
            return TRUE if op.code is ops.EQ else FALSE
        if op.code.attribute == "target" and op.attr not in self.targets:
            if op.code is ops.CONTINUE and op.attr is self.loop:
                self.carried.append(operands)
            self.builder.jump(ops.UNREACHABLE)
            return None
        return self.copy(op, operands)
