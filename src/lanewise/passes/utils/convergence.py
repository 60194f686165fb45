"""Bring every thread of a warp or a group to each operation at which they meet.

Vendors' compilers do not keep lanes together as the language does. So where only some threads
would reach a warp operation, the construct that parts them is run by all: both arms of an `if` in
turn, and a loop until no thread is left in it. A flag says whether the thread is really there.
Ordinary operations run under the flag, and warp operations take it as a mask. A jump sets its
target's flag and variables, which are kept in local cells. Without shuffles, the whole group must
reach a warp operation, since its values go through shared memory.
"""

from collections.abc import Callable, Sequence
from itertools import groupby

from lanewise.analysis.flow import Flow, outward_jumps
from lanewise.analysis.uniformity import Uniformity, group_seed
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.identities import identity
from lanewise.ir.nodes import FALSE, TRUE, Module, Op, Region, Value, Var, const, walk
from lanewise.ir.types import BOOL, I64, U64
from lanewise.passes.context import Context
from lanewise.passes.utils.runs import BARRIERS, Encloser, Scope, holders


def with_votes(
    module: Module, scope_of: Callable[[Module, Context], Scope], context: Context
) -> tuple[Module, Scope]:
    """Have threads give up together, so that a failed check never hangs a launch; give their scope.

    A thread that fails skips the rest of the run of ordinary operations that it is in. Then its
    warp or its group votes, and ends if any of its threads failed. So no thread ever computes with
    the values that a check refused. A vote just before a barrier takes the barrier's place.
    """
    scope = scope_of(module, context)
    if not (divergent := _divergent_failures(module.kernel.body, scope)):
        return module, scope
    module = _Voter(module, scope, divergent).run(module)
    return module, scope_of(module, context)


def _divergent_constructs(body: Region, scope: Scope) -> set[Op]:
    """The constructs that all must run, and their targets. Barriers are already proved."""
    unproved = scope.collectives - {ops.BARRIER, ops.BARRIER_ANY}
    divergent = (outer for op, outer in scope.uniformity.apart.items() if op.code in unproved)
    return {*closure(divergent, lambda construct: (j.attr for j in outward_jumps([construct])))}


class Converger(Encloser):
    def __init__(self, module: Module, scope: Scope, context: Context) -> None:
        super().__init__(module)
        self.scope, self.warp_size = scope, context.target.warp_size
        self.divergent = _divergent_constructs(module.kernel.body, scope)
        self.convergent = holders(module.kernel.body, scope.collectives)
        # For each target of a jump, the cells of its flag and then of its variables.
        self.cells: dict[tuple[Op, ops.Opcode], list[Value]] = {}

    def rewrite(self, op: Op) -> Value | None:
        if op in self.divergent and not self.enclosure:
            self.construct(op, TRUE)
        elif op.code is self.scope.quit:
            self.quit(op, TRUE)
        elif op.code.attribute == "target" and (op.attr, op.code) in self.cells:
            self.store(self.cells[op.attr, op.code], [TRUE, *self.operands(op)])
            self.leave()
        else:
            return super().rewrite(op)
        return None

    def store(self, cells: Sequence[Value], values: Sequence[Value]) -> None:
        for cell, value in zip(cells, values, strict=True):
            self.emit(ops.STORE, cell, value)

    def open(self, target: Op, code: ops.Opcode, values: Sequence[Value]) -> None:
        cells = self.cells[target, code] = [self.emit(ops.LOCAL, attr=8) for _ in values]
        self.store(cells, values)

    def arrive(self, target: Op, code: ops.Opcode, variables: Sequence[Var]) -> Value:
        """Bind a target's variables, and give whether this thread jumped to it."""
        flag, *cells = self.cells[target, code]
        for var, cell in zip(variables, cells, strict=True):
            self.values[var] = self.emit(ops.LOAD, cell, type=var.type)
        return self.emit(ops.LOAD, flag, type=BOOL)

    def anywhere(self, condition: Value) -> Value:
        emit = self.emit
        if self.scope.quit is ops.QUIT_GROUP:
            return emit(ops.BARRIER_ANY, condition)
        return emit(ops.NE, emit(ops.BALLOT, condition), const(U64, 0))

    def construct(self, op: Op, here: Value) -> Value:
        builder, emit = self.builder, self.emit
        self.open(op, ops.EXIT, [FALSE, *(const(result.type, 0) for result in op.results)])
        if op.code is ops.IF:
            condition = self[op.operands[0]]
            self.region(op.regions[0], emit(ops.AND, here, condition))
            self.region(op.regions[1], emit(ops.AND, here, emit(ops.NOT, condition)))
        elif op.code is ops.BLOCK:
            self.region(op.regions[0], here)
        else:
            self.open(op, ops.CONTINUE, [here, *self.operands(op)])
            with builder.enclosed(ops.LOOP, results=()) as loop:
                here = self.arrive(op, ops.CONTINUE, op.params)
                done = emit(ops.NOT, self.anywhere(here))
                builder.branch(done, lambda: builder.jump(ops.EXIT, loop))
                emit(ops.STORE, self.cells[op, ops.CONTINUE][0], FALSE)
                self.region(op.regions[0], here)
                builder.jump(ops.CONTINUE, loop)
        return self.arrive(op, ops.EXIT, op.results)

    def region(self, region: Region, here: Value) -> None:
        for convergent, group in groupby(region, self.convergent.__contains__):
            run = [*group]
            for op in run if convergent else ():
                self.builder.location = op.location
                if op.regions:
                    here = self.construct(op, here)
                elif op.code is self.scope.quit:
                    here = self.quit(op, here)
                else:
                    self.values[op] = self.meeting(op, here)
            if not convergent and all(op.code.pure for op in run):
                self.copy_region(run)
            elif not convergent:
                finished = self.enclose(run, here)
                self.resume()
                here = finished if self.may_leave(run) else here

    def may_leave(self, run: Region) -> bool:
        return bool(outward_jumps(run))

    def failed(self, op: Op, here: Value) -> Value:
        return self.anywhere(self.emit(ops.AND, here, self[op.operands[0]]))

    def quit(self, op: Op, here: Value) -> Value:
        self.builder.branch(self.failed(op, here), lambda: self.builder.jump(ops.UNREACHABLE))
        return here

    def meeting(self, op: Op, here: Value) -> Value:
        builder, emit, operands = self.builder, self.emit, self.operands(op)
        match op.code:
            case ops.BALLOT | ops.BARRIER_ANY:
                return emit(op.code, emit(ops.AND, here, operands[0]))
            case ops.WARP_FIRST:
                lowest = builder.convert(emit(ops.CTZ, emit(ops.BALLOT, here)), I64)
                return emit(ops.SHUFFLE, operands[0], lowest)
            case ops.SHUFFLE:
                moved = emit(ops.SHR, emit(ops.BALLOT, here), builder.convert(operands[1], U64))
                present = builder.convert(emit(ops.AND, moved, const(U64, 1)), BOOL)
                own = emit(ops.LANE, attr=self.warp_size)
                operands[1] = emit(ops.SELECT, present, operands[1], own)
            case ops.WARP_REDUCE | ops.WARP_SCAN:
                neutral = const(op.type, identity(op.attr, op.type))
                operands[0] = emit(ops.SELECT, here, operands[0], neutral)
        return builder.append(op.code, operands, op.type, op.attr)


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
            return self.emit(ops.SAME_IN_GROUP, new)
        return self.emit(ops.SAME_IN_WARP, new) if self.scope.uniformity.is_uniform(old) else new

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
