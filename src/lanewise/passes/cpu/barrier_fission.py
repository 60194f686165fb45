"""Turn a kernel for a group of threads into one that a single vector runs for the whole group.

The kernel is cut at its barriers, and each phase becomes a loop over the group's vectors. A value
that lives across a cut is computed again if that is cheap, and otherwise kept in a slot of scratch
memory. A thread that jumps ahead of the others, as by an early `return` after the last barrier, is
parked: it sits out the phases until its target is reached. Up to four vectors go through a loop
side by side.
"""

import math
from collections.abc import Callable, Sequence

from lanewise.analysis.phases import MAX_RECOMPUTED, Phases
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.uses import Uses
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import check_in_thread
from lanewise.ir.nodes import (
    TRUE,
    Const,
    Module,
    Op,
    Region,
    Value,
    Var,
    const,
    handed_over,
    i64,
    made_by,
    types_of,
    walk,
)
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.schedule import Tiling
from lanewise.passes.context import Context, Machine
from lanewise.passes.utils import interleave

Point = tuple[Op, ops.Opcode]
_MAX_TOGETHER = 4
_STORAGE = (ops.SHARED, ops.SCRATCH, ops.HEAP_SLOTS)


def barrier_fission(module: Module, context: Context) -> Module:
    if module.schedule.tiling is None:
        return module
    cutter = _Cutter(module, module.schedule.tiling, context.machine)
    cutter.region(module.kernel.body, None)
    return module.with_body([*cutter.slots.builder.region, *cutter.builder.region])


class _Slots:
    """Scratch memory for values: one element if the group shares the value, else one a thread."""

    def __init__(self, module: Module, tiling: Tiling) -> None:
        self.builder, self.ranges = Builder(), Ranges(module)
        self.threads = tiling.vectors * tiling.lanes
        self.rows: dict[Value, Value] = {}

    def held(self, value: Value) -> types.Type:
        narrows = value.type is types.I64 and types.I32.holds(*self.ranges.of(value))
        return types.I32 if narrows or value.type is types.BOOL else value.type

    def address(self, builder: Builder, value: Value, thread: Value | None) -> Value:
        size = self.held(value).size
        if value not in self.rows:
            count = self.threads if thread else 1
            self.rows[value] = self.builder.emit(ops.SCRATCH, attr=size * count)
        return builder.address(self.rows[value], thread or i64(0), size)

    def share(self, var: Var, value: Value) -> None:
        if var in self.rows and self.held(var) is self.held(value):
            self.rows[value] = self.rows[var]

    def shares(self, var: Var, value: Value) -> bool:
        return var in self.rows and self.rows.get(value) is self.rows[var]

    def load(self, builder: Builder, value: Value, thread: Value | None) -> Value:
        loaded = builder.emit(ops.LOAD, self.address(builder, value, thread), type=self.held(value))
        return builder.convert(loaded, value.type)

    def store(self, builder: Builder, value: Value, thread: Value | None, new: Value) -> None:
        pointer = self.address(builder, value, thread)
        builder.emit(ops.STORE, pointer, builder.convert(new, self.held(value)))


class _Cutter(Rewriter):
    """Writes the group's own operations. `values` holds what the whole group shares."""

    def __init__(self, module: Module, tiling: Tiling, machine: Machine) -> None:
        super().__init__()
        in_order = module.schedule.in_order
        self.module, self.tiling, self.phases = module, tiling, Phases(module)
        self.slots, self.uniformity = _Slots(module, tiling), self.phases.uniformity
        self.bind(module.kernel.params, module.kernel.params)
        # Half of the registers go to one total for each vector. Without a barrier, the vectors
        # share the memory of their local arrays, and so cannot overlap.
        room = machine.registers // 2 // max(tiling.lanes * 32 // machine.vector_bits, 1)
        self.in_order, may_overlap = in_order, self.phases.group_level and not in_order
        self.together = min(room, _MAX_TOGETHER) if may_overlap else 1
        if tiling.vectors == 1:
            self.phases.group_level.clear()  # one vector is always in step with itself
        for op in module.find(*_STORAGE):
            self.values[op] = self.slots.builder.append(op.code, op.operands, op.type, op.attr)
        points = [p for p in self.uniformity.reconvergence if p[0] in self.phases.group_level]
        self.codes = {point: number for number, point in enumerate(points, 1)}
        self.parked = Var(types.I32)  # for each thread, the code of the point it waits at, or 0
        self.kept: set[Value] = {self.parked}  # the values that each thread has in a slot
        if self.codes:
            self.each_vector(lambda thread: thread.keep(self.parked, const(types.I32, 0)))

    def in_slot(self, var: Var, point: Point) -> bool:
        return point in self.codes or not self.uniformity.is_uniform(var)

    def region(self, region: Region, owner: Op | None) -> None:
        pending: Region = []
        for op in region:
            self.builder.location = op.location
            shared = all(isinstance(v, Const) or v in self.values for v in op.operands)
            if op.code in _STORAGE:
                continue
            if op.code.pure and shared and self.uniformity.is_uniform(op):
                self.copy_region([op])
            elif op.code.effect == "jump":
                self.jump(op, pending, owner)
            elif op in self.phases.group_level:
                self.flush(pending, op)
                pending = []
                if op.regions:
                    self.construct(op)
            else:
                pending.append(op)

    def reach(self, phase: Region) -> Value | None:
        """How many vectors have work, if all of it is under `thread < n` or `thread == n`."""
        effects = [op for op in phase if not op.code.pure]
        if self.tiling.rows > 1 or len(self.module.group or ()) > 1 or len(effects) != 1:
            return None
        (branch,) = effects
        if branch.code is not ops.IF or branch.regions[1][0].attr is not branch:
            return None
        test = made_by(branch.operands[0], ops.LT) or made_by(branch.operands[0], ops.EQ)
        if not test or not made_by(test.operands[0], ops.THREAD):
            return None
        bound, emit, lanes = test.operands[1], self.emit, self.tiling.lanes
        if not isinstance(bound, Const) and bound not in self.values:
            return None
        inside = emit(ops.MAX, emit(ops.MIN, self[bound], i64(self.tiling.length)), i64(0))
        rounded_up = emit(ops.ADD, inside, i64(lanes - (test.code is ops.LT)))
        return emit(ops.MIN, emit(ops.FLOORDIV, rounded_up, i64(lanes)), i64(self.tiling.vectors))

    def each_vector(self, work: Callable[["_Threads"], None], reach: Value | None = None) -> None:
        builder, tiling, across = self.builder, self.tiling, self.tiling.vectors_a_row

        def run(row: Value, part: Value) -> None:
            threads = _Threads(self, row, part)
            if tiling.length % tiling.lanes:
                exists = builder.emit(ops.LT, threads.column, i64(tiling.length))
                builder.branch(exists, lambda: work(threads))
            else:
                work(threads)

        if isinstance(reach, Const):
            self.repeat(reach.value, lambda part: run(i64(0), part))
        elif reach:
            builder.count(i64(0), reach, lambda part: run(i64(0), part))
        elif tiling.rows == 1:
            self.repeat(tiling.vectors, lambda part: run(i64(0), part))
        elif self.in_order:
            self.repeat(tiling.rows, lambda row: self.repeat(across, lambda part: run(row, part)))
        else:
            self.repeat(
                across, lambda part: self.repeat(tiling.rows, lambda row: run(row, part)), 1
            )

    def repeat(self, count: int, body: Callable[[Value], None], together: int = 0) -> None:
        """Run `body` for each number below `count`, up to `together` of them at once."""
        if count == 0:
            return
        builder, number, once = self.builder, Var(types.I64), list[Op]()
        with builder.inside(once):
            body(i64(0) if count == 1 else number)
        differing = interleave.dependants(once, number)
        at_once = math.gcd(count, together or self.together) if differing else 1

        def round_(step: Value) -> None:
            first = builder.emit(ops.MUL, step, i64(at_once))
            numbers = [builder.emit(ops.ADD, first, i64(k)) for k in range(at_once)]
            interleave.interleave(builder, once, differing or set(), number, numbers)

        if count == at_once:
            builder.branch(TRUE, lambda: round_(i64(0)))
        else:
            builder.count(i64(0), i64(count // at_once), round_)

    def flush(self, phase: Region, then: Op) -> None:
        """Run a phase, and put in their slots the values that `then` hands to a construct."""
        point = (then, ops.CONTINUE) if then.code is ops.LOOP else (then.attr, then.code)
        handed = [(var, value) for var, value in handed_over(then) if self.in_slot(var, point)]
        parks = then.code.attribute == "target" and self.phases.parks(then)
        lasting = self.lasting(phase, then, {value for _, value in handed})
        for value in lasting:
            if not self.codes and (var := self.phases.successor(value, then)):
                self.slots.share(var, value)

        handed = [(var, value) for var, value in handed if not self.slots.shares(var, value)]
        if not (phase or handed or parks):
            return

        def work(threads: "_Threads") -> None:
            threads.write(phase, lasting, handed, self.codes[point] if parks else 0)

        self.each_vector(work, None if lasting or handed or parks else self.reach(phase))
        for value in lasting:
            if self.uniformity.is_uniform(value):
                self.values[value] = self.slots.load(self.builder, value, None)
            else:
                self.kept.add(value)

    def lasting(self, phase: Region, then: Op, handed: set[Value]) -> list[Value]:
        """The values of a phase that must be kept for later ones."""
        inside = {*walk(phase)}
        made = dict.fromkeys(v for op in phase for v in (op, *op.results))
        found: dict[Value, None] = {}

        def need(value: Value) -> None:
            if value not in made or value in found:
                return
            varies = not self.uniformity.is_uniform(value)
            if varies and isinstance(value, Op) and value.code is ops.ADDRESS:
                for operand in value.operands:
                    need(operand)
            elif not varies or self.phases.recomputing_cost(value, self.values) > MAX_RECOMPUTED:
                found[value] = None

        for value in made:
            later = [user for user in self.phases.uses.users(value) if user not in inside]
            is_only_handed = later == [then] and value in handed
            if later and (not is_only_handed or self.uniformity.is_uniform(value)):
                need(value)
        return [*found]

    def shared_part(self, op: Op, point: Point) -> list[Value]:
        """The operands of a loop or a jump that the whole group shares."""
        return [self[value] for var, value in handed_over(op) if not self.in_slot(var, point)]

    def jump(self, op: Op, phase: Region, owner: Op | None) -> None:
        self.flush(phase, op)
        builder, point = self.builder, (op.attr, op.code)
        if op.code.attribute == "target" and not self.phases.parks(op):
            builder.jump(op.code, self.targets[op.attr], *self.shared_part(op, point))
        elif owner is None:
            builder.jump(ops.RETURN)
        else:  # every thread is parked or has failed, so the group just moves on
            new = self.targets[owner]
            code = ops.CONTINUE if owner.code is ops.LOOP else ops.EXIT
            variables = new.params if code is ops.CONTINUE else new.results
            builder.jump(code, new, *(const(var.type, 0) for var in variables))

    def construct(self, op: Op) -> None:
        end, again = (op, ops.EXIT), (op, ops.CONTINUE)
        operands = self.shared_part(op, again) if op.code is ops.LOOP else self.operands(op)
        results = [var for var in op.results if not self.in_slot(var, end)]
        self.targets[op] = self.builder.construct(op.code, *operands, results=types_of(results))
        new = self.targets[op]
        self.bind([var for var in op.params if not self.in_slot(var, again)], new.params)
        for source, region in zip(op.regions, new.regions, strict=True):
            with self.builder.inside(region):
                self.arrive(op.params, again)
                self.region(source, op)
        self.bind(results, new.results)
        self.arrive(op.results, end)

    def arrive(self, variables: Sequence[Var], point: Point) -> None:
        for var in variables:
            if not self.uniformity.is_uniform(var):
                self.kept.add(var)
            elif point in self.codes:
                self.values[var] = self.slots.load(self.builder, var, None)
        if point in self.codes:
            self.each_vector(lambda threads: threads.release(self.codes[point]))


class _Threads(Rewriter):
    """Writes a phase for one vector: a part of a row of the group."""

    def __init__(self, cutter: _Cutter, row: Value, part: Value) -> None:
        super().__init__(cutter.builder)
        self.cutter, self.row = cutter, row
        emit, tiling = self.emit, cutter.tiling
        lane = emit(ops.LANE, attr=tiling.lanes)
        self.number = emit(ops.ADD, emit(ops.MUL, row, i64(tiling.vectors_a_row)), part)
        self.slot = emit(ops.ADD, emit(ops.MUL, self.number, i64(tiling.lanes)), lane)
        self.column = emit(ops.ADD, emit(ops.MUL, part, i64(tiling.lanes)), lane)
        self.block: Op | None = None

    def thread(self, axis: int) -> Value:
        group, emit = self.cutter.module.group or (), self.emit
        flat = self.cutter.tiling.length != group[-1]
        if not flat and axis == len(group) - 1:
            return self.column
        rest = self.column if flat else self.row
        for extent in group[axis + 1 : None if flat else -1]:
            rest = emit(ops.FLOORDIV, rest, i64(extent))
        return emit(ops.MOD, rest, i64(group[axis])) if axis else rest

    def index(self, axis: int) -> Value:
        emit, group = self.emit, self.cutter.module.group or ()
        first = emit(ops.MUL, emit(ops.GROUP_ID, attr=axis), i64(group[axis]))
        return emit(ops.ADD, first, self.thread(axis))

    def fetch(self, value: Value) -> None:
        """Make available a value that was made before this phase."""
        cutter = self.cutter
        if isinstance(value, Const) or value in self.values:
            return
        if value in cutter.values:
            self.values[value] = cutter.values[value]
        elif value in cutter.kept:
            kept = cutter.slots.load(self.builder, value, self.slot)
            is_block = isinstance(value, Var) and value.owner and value.owner.code is ops.GROW
            self.values[value] = self.emit(ops.SAME_IN_WARP, kept) if is_block else kept
        else:
            assert isinstance(value, Op)
            for operand in value.operands:
                self.fetch(operand)
            self.copy_region([value])

    def keep(self, value: Value, new: Value) -> None:
        own = value is self.cutter.parked or not self.cutter.uniformity.is_uniform(value)
        self.cutter.slots.store(self.builder, value, self.slot if own else None, new)

    def release(self, code: int) -> None:
        parked, zero = self.cutter.parked, const(types.I32, 0)
        self.fetch(parked)
        has_arrived = self.emit(ops.EQ, self[parked], const(types.I32, code))
        self.keep(parked, self.emit(ops.SELECT, has_arrived, zero, self[parked]))

    def write(
        self, phase: Region, lasting: list[Value], handed: list[tuple[Var, Value]], park: int
    ) -> None:
        builder, cutter = self.builder, self.cutter
        self.block = builder.construct(ops.BLOCK)
        with builder.inside(self.block.regions[0]):
            if cutter.codes:
                self.fetch(cutter.parked)
                away = self.emit(ops.NE, self[cutter.parked], const(types.I32, 0))
                builder.branch(away, lambda: builder.jump(ops.EXIT, self.block))
            made = {v for op in walk(phase) for v in (op, *op.params, *op.results)}
            for value in (*Uses(phase).values, *(v for _, v in handed)):
                if value not in made or value in cutter.values:
                    self.fetch(value)
            self.copy_region(phase)
            if not builder.closed:
                self.leave([*zip(lasting, lasting, strict=True), *handed], park)

    def leave(self, kept: Sequence[tuple[Value, Value]], park: int) -> None:
        for slot, value in kept:
            self.keep(slot, self[value])
        if park:
            self.keep(self.cutter.parked, const(types.I32, park))
        self.builder.jump(ops.EXIT, self.block)

    def rewrite(self, op: Op) -> Value | None:
        cutter = self.cutter
        match op.code:
            case ops.THREAD:
                return self.thread(op.attr)
            case ops.INDEX:
                return self.index(op.attr)
            case ops.WARP_ID:
                return self.number
            case code if code in _STORAGE:
                return cutter.values[op]
            case ops.BARRIER | ops.WARP_BARRIER:
                return None
            case ops.CHECK:
                where = [*map(self.index, range(cutter.module.rank))]
                check_in_thread(self.builder, op.attr, self.operands(op), where)
                return None
        if op.code.attribute == "target" and (park := cutter.codes.get((op.attr, op.code))):
            self.leave(handed_over(op), park)
            return None
        return super().rewrite(op)
