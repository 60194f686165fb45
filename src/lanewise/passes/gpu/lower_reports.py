"""Turn checks and prints into writes to the stream's status memory.

A thread that fails a check records it, if it is the first, and ends. A later pass sees to it that
no other thread then waits for it at a barrier or a warp operation.
"""

import functools
from collections.abc import Sequence

from lanewise.abi.launches import Header, Report, Status
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.idioms import to_bits
from lanewise.ir.nodes import FALSE, Function, Module, Op, Value, Var, const, i64, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import GLOBAL, I64, U32, U64


def _word(builder: Builder, base: Value, number: int) -> Value:
    return builder.address(base, i64(number), 8)


def _fill(builder: Builder, record: Value, rank: int, params: Sequence[Var]) -> None:
    ticket, site, *rest = params
    shifted = builder.emit(ops.SHL, ticket, i64(32))
    builder.emit(ops.STORE, record, builder.emit(ops.OR, shifted, site))
    for position, word in enumerate(rest):
        number = Report.INDEX + position if position < rank else Report.VALUES + position - rank
        builder.emit(ops.STORE, _word(builder, record, number), word)


@functools.cache
def _writer(fails: bool, rank: int, count: int) -> Function:
    """A function of the status, the ticket, the site, the thread's indices, and some values."""
    builder, status = Builder(), Var(GLOBAL, "status")
    params = [Var(I64, "ticket"), Var(I64, "site"), *(Var(I64, "index") for _ in range(rank))]
    params += [Var(U64, "value") for _ in range(count)]
    emit, zero, room = builder.emit, const(U32, 0), const(U32, Status.LOG_WORDS)

    def log() -> None:
        length = const(U32, Report.VALUES + count)
        start = emit(ops.ATOMIC, _word(builder, status, Status.PRINTED), length, attr="add")
        record = builder.address(_word(builder, status, Status.LOG), builder.convert(start, I64), 8)
        fits = emit(ops.LE, emit(ops.ADD, start, length), room)
        builder.branch(fits, lambda: _fill(builder, record, rank, params))
        is_cut = emit(ops.AND, emit(ops.NOT, fits), emit(ops.LT, start, room))
        builder.branch(is_cut, lambda: _mark_end(builder, record))

    if fails:
        flag = _word(builder, status, Status.FAILED)
        is_first = emit(ops.EQ, emit(ops.ATOMIC, flag, const(U32, 1), attr="exchange"), zero)
        record = _word(builder, status, Status.RECORD)
        builder.branch(is_first, lambda: _fill(builder, record, rank, params))
    else:  # once the log is full the count stops, so that it cannot wrap
        used = emit(ops.ATOMIC_LOAD, _word(builder, status, Status.PRINTED), type=U32)
        builder.branch(emit(ops.LE, used, room), log)
    builder.jump(ops.RETURN)
    return Function("fail" if fails else "print", [status, *params], builder.region)


def _mark_end(builder: Builder, record: Value) -> None:
    builder.emit(ops.STORE, record, i64(-1))


def lower_reports(module: Module) -> Module:
    if not any(op.code in (ops.CHECK, ops.PRINT) for op in walk(module.kernel.body)):
        return module
    reporter = _Reporter(module)
    return reporter.run(module).with_launch(sites=tuple(reporter.sites))


class _Reporter(Rewriter):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.module, self.sites = module, [*module.launch.sites]
        # Those from an earlier run of this pass, which may have come through text since.
        self.writers = {(f.name, len(f.params)): f for f in module.functions()[:-1]}

    def rewrite(self, op: Op) -> Value | None:
        builder, operands = self.builder, self.operands(op)
        if op.code is ops.PRINT:
            self.record(op, operands)
        elif op.code is not ops.CHECK:
            return self.copy(op, operands)
        elif operands[0] is FALSE:
            self.record(op, operands[1:])
        else:
            builder.branch(
                builder.emit(ops.NOT, operands[0]), lambda: self.record(op, operands[1:])
            )
        return None

    def record(self, op: Op, values: Sequence[Value]) -> None:
        builder, rank, header = self.builder, self.module.rank, self.module.kernel.params
        operands = [header[Header.STATUS], header[Header.TICKET], i64(len(self.sites))]
        operands += [builder.emit(ops.INDEX, attr=axis) for axis in range(rank)]
        operands += [builder.convert(to_bits(builder, value), U64) for value in values]
        self.sites.append((op.attr, op.location))
        if op.code is ops.CHECK:
            builder.append(ops.RARE)
        writer = _writer(op.code is ops.CHECK, rank, len(values))
        builder.append(
            ops.CALL, operands, attr=self.writers.get((writer.name, len(operands)), writer)
        )
        if op.code is ops.CHECK:
            builder.jump(ops.UNREACHABLE)
