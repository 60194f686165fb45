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

from lanewise.analysis.flow import outward_jumps
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.identities import identity
from lanewise.ir.nodes import FALSE, TRUE, Module, Op, Region, Value, Var, const
from lanewise.ir.types import BOOL, I64, U64
from lanewise.passes.context import Context
from lanewise.passes.utils.failures import vote_on_failures
from lanewise.passes.utils.runs import Encloser, Scope, holders


def with_votes(
    module: Module, scope_of: Callable[[Module, Context], Scope], context: Context
) -> tuple[Module, Scope]:
    """Add the votes on failures, and give the scope, analysed again only if there are any."""
    scope = scope_of(module, context)
    voting = vote_on_failures(module, scope)
    return voting, scope if voting is module else scope_of(voting, context)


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
            self.builder.emit(ops.STORE, cell, value)

    def open(self, target: Op, code: ops.Opcode, values: Sequence[Value]) -> None:
        cells = self.cells[target, code] = [self.builder.emit(ops.LOCAL, attr=8) for _ in values]
        self.store(cells, values)

    def arrive(self, target: Op, code: ops.Opcode, variables: Sequence[Var]) -> Value:
        """Bind a target's variables, and give whether this thread jumped to it."""
        flag, *cells = self.cells[target, code]
        for var, cell in zip(variables, cells, strict=True):
            self.values[var] = self.builder.emit(ops.LOAD, cell, type=var.type)
        return self.builder.emit(ops.LOAD, flag, type=BOOL)

    def anywhere(self, condition: Value) -> Value:
        emit = self.builder.emit
        if self.scope.quit is ops.QUIT_GROUP:
            return emit(ops.BARRIER_ANY, condition)
        return emit(ops.NE, emit(ops.BALLOT, condition), const(U64, 0))

    def construct(self, op: Op, here: Value) -> Value:
        builder, emit = self.builder, self.builder.emit
        self.open(op, ops.EXIT, [FALSE, *(const(result.type, 0) for result in op.results)])
        if op.code is ops.IF:
            condition = self[op.operands[0]]
            self.region(op.regions[0], emit(ops.AND, here, condition))
            self.region(op.regions[1], emit(ops.AND, here, emit(ops.NOT, condition)))
        elif op.code is ops.BLOCK:
            self.region(op.regions[0], here)
        else:
            self.open(op, ops.CONTINUE, [here, *self.operands(op)])
            loop = builder.construct(ops.LOOP)
            with builder.inside(loop.regions[0]):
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
        return self.anywhere(self.builder.emit(ops.AND, here, self[op.operands[0]]))

    def quit(self, op: Op, here: Value) -> Value:
        self.builder.branch(self.failed(op, here), lambda: self.builder.jump(ops.UNREACHABLE))
        return here

    def meeting(self, op: Op, here: Value) -> Value:
        builder, emit, operands = self.builder, self.builder.emit, self.operands(op)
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
