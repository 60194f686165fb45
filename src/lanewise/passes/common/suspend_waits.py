"""Let other threads run while one busy-waits, where threads would otherwise run in lockstep.

Lanes rejoin after a loop, so the lane that has taken a spin lock would wait there for those that
still want it. The stretch of code from such a loop to the last atomic that could end it becomes a
coroutine inside one outer loop. A thread that would go round again saves its values and suspends.
The others go on to the end of the stretch, and the next round resumes it where it was.

A stretch stops at any operation where threads meet. On the CPU a group's vectors run one after
another, so there the outer loop belongs to the whole group wherever that is possible.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from lanewise.analysis.flow import outward_jumps
from lanewise.analysis.uniformity import Uniformity, group_seed
from lanewise.analysis.waits import ATOMIC_WRITES, find_waits
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Value, Var, const, find, i64, types_of, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import I32, VOID
from lanewise.passes.context import Context
from lanewise.passes.utils.counted_loops import spell_out
from lanewise.passes.utils.runs import holders

_COLLECTIVES = frozenset(code for code in ops.BY_NAME.values() if code.effect == "convergent")
# A thread's state is 0 at first, then the number of the loop that it is suspended in. It ends as
# -1 at the stretch's end, or lower for each jump out of the stretch.
_FRESH, _FINISHED = 0, -1
# Hides the state from AMD's compiler, which would move each path that finishes out of the loop.
_OPAQUE = "({{ volatile int state = {0}; +state; }})"


class _Stretch(NamedTuple):
    run: Region
    for_group: bool


def suspend_waits(module: Module, context: Context) -> Module:
    """Act on the CPU and ROCm. NVIDIA's threads run apart, and the rest promise no progress."""
    lanes = module.schedule.lanes
    in_lockstep = context.gpu.kind == "rocm" if context.gpu else module.group or lanes > 1
    waits = find_waits(module.kernel.body) if in_lockstep else {}
    if not waits:
        return module
    original = module
    # A thread is resumed in the middle of a loop around a wait, so its counter needs a slot.
    around = [op for op in walk(module.kernel.body) if not waits.keys().isdisjoint(walk([op]))]
    module, copies = spell_out(module, around)
    waiting = {copies[loop] for loop in waits if loop in copies}
    for_groups = bool(module.group) and not context.gpu
    suspender = _Suspender(module, context, waiting, for_groups)
    if not suspender.stretches:
        return original
    result = suspender.run(module)
    some_have_left = for_groups and Uniformity(result.kernel.body, group_seed).incomplete
    return _Suspender(module, context, waiting, False).run(module) if some_have_left else result


class _Suspender(Rewriter):
    def __init__(self, module: Module, context: Context, waits: set[Op], for_groups: bool) -> None:
        super().__init__()
        body = module.kernel.body
        self.on_gpu, self.for_groups = context.gpu is not None, for_groups
        self.uniformity = Uniformity(body, group_seed) if module.group else None
        self.convergent, self.writes = holders(body, _COLLECTIVES), holders(body, ATOMIC_WRITES)
        self.in_warps = holders(body, _COLLECTIVES - ops.GROUP_WIDE)
        self.waits, self.order = waits, [*walk(body)]
        self.holding = {op for op in self.order if not waits.isdisjoint(walk([op]))}
        self.stretches = {stretch.run[0]: stretch for stretch in self.find(body, None)}
        self.enclosed = {op for stretch in self.stretches.values() for op in stretch.run}

    def find(self, region: Region, owner: Op | None) -> Iterator[_Stretch]:
        """Find the stretches. A loop with a collective has none: its threads go round together."""
        for convergent, group in groupby(region[:-1], self.convergent.__contains__):
            run = [*group]
            if convergent:
                yield from (s for op in run for arm in op.regions for s in self.find(arm, op))
            elif not self.holding.isdisjoint(run):
                yield from self.trimmed(run, self.for_groups and self.may_meet(run, region, owner))

    def may_meet(self, run: Region, region: Region, owner: Op | None) -> bool:
        """Whether barriers around a run are safe: no lock is held into it, or released after it.

        Next to a group-wide operation, or to an end of the kernel, they change nothing.
        """
        start, stop = region.index(run[0]), region.index(run[-1]) + 1
        before = region[start - 1] if start else owner
        after = region[stop] if region[stop] in self.convergent else owner
        first = self.order.index(run[0])
        earlier, later = self.order[:first], self.order[first + len([*walk(run)]) :]
        if any(op.code is ops.LOOP and run[0] in walk([op]) for op in earlier):
            earlier = later = self.order
        return not (
            (before in self.in_warps and not self.waits.isdisjoint(earlier))
            or (after in self.in_warps and any(op.code in ATOMIC_WRITES for op in later))
        )

    def trimmed(self, run: Region, for_group: bool) -> Iterator[_Stretch]:
        """The part of a run that needs to be resumable, unless nothing can end a wait in it."""
        starts = (op in self.holding or (for_group and outward_jumps([op])) for op in run)
        first = next(k for k, starts_here in enumerate(starts) if starts_here)
        last = max(k for k, op in enumerate(run) if op in self.holding or op in self.writes)
        if not self.writes.isdisjoint(self.order if for_group else run[first:]):
            yield _Stretch(run[first : last + 1], for_group)

    def rewrite(self, op: Op) -> Value | None:
        if op in self.stretches:
            self.schedule(self.stretches[op])
        return None if op in self.enclosed else super().rewrite(op)

    def schedule(self, stretch: _Stretch) -> None:
        """Write the outer loop, and then what the threads do as they leave it."""
        builder, emit = self.builder, self.emit
        coroutine = _Coroutine(self, stretch.run)
        slots = coroutine.slots
        types = [I32, *types_of(slots)]
        flag = emit(ops.SHARED, i64(I32.size)) if stretch.for_group else None
        with builder.enclosed(ops.LOOP, *(const(t, 0) for t in types), results=types) as loop:
            if flag:
                emit(ops.STORE, flag, const(I32, 0))
                emit(ops.BARRIER)
            state, *saved = coroutine.step(loop.params)
            if self.on_gpu:
                state = emit(ops.NATIVE, state, type=I32, attr=_OPAQUE)
            again = emit(ops.LT, const(I32, _FRESH), state)
            if flag:
                again = self.vote(flag, again)
            with builder.when(emit(ops.NOT, again)):
                builder.jump(ops.EXIT, loop, state, *saved)
            builder.jump(ops.CONTINUE, loop, state, *saved)
        state = loop.results[0]
        final: dict[Value, Value] = dict(zip(slots, loop.results[1:], strict=True))
        for jump, code in coroutine.departures.items():
            self.depart(jump, emit(ops.EQ, state, const(I32, code)), final, coroutine.handed[jump])
        for op in stretch.run:
            if op.code.pure:
                self.values[op] = emit(op.code, *self.operands(op), type=op.type, attr=op.attr)
            for value in filter(final.__contains__, (op, *op.results)):
                self.values[value] = self.settled(value, final[value])

    def vote(self, flag: Value, condition: Value) -> Value:
        emit = self.emit
        with self.builder.when(condition):
            emit(ops.STORE, flag, const(I32, 1))
        emit(ops.BARRIER)
        raised = emit(ops.LOAD, flag, type=I32)
        emit(ops.BARRIER)
        return emit(ops.NE, raised, const(I32, 0))

    def settled(self, old: Value, new: Value) -> Value:
        """Mark a value that was the same for a whole group as still so, for later barriers."""
        is_same = self.uniformity is not None and self.uniformity.is_uniform(old)
        return self.emit(ops.SAME_IN_GROUP, new) if is_same else new

    def depart(
        self, jump: Op, taken: Value, final: dict[Value, Value], handed: Sequence[Value]
    ) -> None:
        together = self.uniformity is not None and jump not in self.uniformity.partial

        def value_of(old: Value, slot: Value) -> Value:
            if slot is old:
                return self[old]
            return self.settled(old, final[slot]) if together else final[slot]

        with self.builder.when(self.emit(ops.SAME_IN_GROUP, taken) if together else taken):
            self.copy(jump, [*map(value_of, jump.operands, handed)])


class _Coroutine(Rewriter):
    """Writes a stretch so that it can be entered at the head of any loop around a wait.

    Those loops are numbered in program order. On the way back in, a thread skips the operations
    before its loop and takes their results from the slots. Pure ones are computed again.
    """

    def __init__(self, outer: _Suspender, run: Region) -> None:
        super().__init__(outer.builder)
        self.values, self.holding, self.ops = outer.values, outer.holding, run
        every = [*walk(run)]
        for op in find(run, ops.LOCAL):  # it must outlast a round
            self.values[op] = self.builder.append(op.code, op.operands, op.type, op.attr)
        around = [op for op in every if op in self.holding]
        loops = [op for op in around if op.code is ops.LOOP]
        self.numbers = {loop: number for number, loop in enumerate(loops, _FRESH + 1)}
        self.departures = {jump: _FINISHED - k for k, jump in enumerate(outward_jumps(run), 1)}
        made = {value for op in every for value in (op, *op.params, *op.results)}
        # For each operand of a jump out of the stretch, a slot; or itself, if it was made before.
        self.handed: dict[Op, list[Value]] = {
            jump: [Var(value.type) if value in made else value for value in jump.operands]
            for jump in self.departures
        }
        regions = [run, *(arm for op in around for arm in op.regions)]
        self.slots: list[Value] = [
            *(value for region in regions for value in _effects(region)),
            *(param for loop in loops for param in loop.params),
            *(s for jump, slots in self.handed.items() for s in slots if s not in jump.operands),
        ]
        self.in_scope: list[Value] = []  # the slots' values that have been computed or restored
        self.passed = _FRESH  # the number of the last loop that has been written

    def step(self, params: Sequence[Var]) -> Sequence[Value]:
        """Run a thread until it suspends or finishes. Takes and gives its state and slots."""
        self.state, *saved = params
        self.saved = dict(zip(self.slots, saved, strict=True))
        going = self.emit(ops.LE, const(I32, _FRESH), self.state)
        with self.builder.when(going, params) as self.round:
            self.resume(self.ops)
            if not self.builder.closed:
                self.suspend(_FINISHED)
        return self.round.results

    def suspend(self, state: int, changed: Iterable[tuple[Value, Value]] = ()) -> None:
        kept = self.saved | {value: self[value] for value in self.in_scope} | dict(changed)
        values = (kept[slot] for slot in self.slots)
        self.builder.jump(ops.EXIT, self.round, const(I32, state), *values)

    def copy_region(self, region: Sequence[Op]) -> None:
        if self.holding.isdisjoint(region):
            super().copy_region(region)
        else:
            count = len(self.in_scope)
            self.resume(region)
            del self.in_scope[count:]

    def resume(self, region: Sequence[Op]) -> None:
        start = 0
        for position, op in enumerate(region):
            if op in self.holding:
                self.unless_beyond(self.passed, region[start:position])
                last = max(self.numbers.get(inner, _FRESH) for inner in walk([op]))
                self.unless_beyond(last, [op])
                self.passed, start = last, position + 1
        super().copy_region(region[start:])
        self.in_scope += _effects(region[start:])

    def unless_beyond(self, number: int, run: Sequence[Op]) -> None:
        """Run these operations in a thread that is not on its way back to a later loop."""
        builder, results = self.builder, _effects(run)

        def work() -> list[Value]:
            Rewriter.copy_region(self, run)
            return [self[value] for value in results]

        wanted = builder.emit(ops.LE, self.state, const(I32, number))
        merged = builder.branch(wanted, work, [self.saved[value] for value in results])
        self.values.update(zip(results, merged, strict=True))
        self.in_scope += results
        super().copy_region([op for op in run if op.code.pure])

    def rewrite(self, op: Op) -> Value | None:
        if op in self.numbers:
            self.one_round(op)
        elif op in self.departures:
            self.suspend(self.departures[op], zip(self.handed[op], self.operands(op), strict=True))
        elif op.code is ops.CONTINUE and op.attr in self.numbers:
            carried = zip(op.attr.params, self.operands(op), strict=True)
            self.suspend(self.numbers[op.attr], carried)
        elif op.code is not ops.LOCAL:
            return super().rewrite(op)
        return None

    def one_round(self, loop: Op) -> None:
        builder, emit, count = self.builder, self.emit, len(self.in_scope)
        self.passed = self.numbers[loop]
        resumed = emit(ops.LE, const(I32, self.passed), self.state)
        for param, first in zip(loop.params, self.operands(loop), strict=True):
            self.values[param] = emit(ops.SELECT, resumed, self.saved[param], first)
        self.in_scope += loop.params
        with builder.enclosed(ops.BLOCK, results=types_of(loop.results)) as self.targets[loop]:
            self.copy_region(loop.regions[0])
        self.bind(loop.results, self.targets[loop].results)
        del self.in_scope[count:]


def _effects(run: Sequence[Op]) -> list[Value]:
    """The values of a run that cannot be computed again."""
    impure = (op for op in run if not op.code.pure and op.code is not ops.LOCAL)
    return [value for op in impure for value in (op, *op.results) if value.type is not VOID]
