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
from lanewise.ir.nodes import FALSE, Function, Module, Op, Value, Var, const, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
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
    if fails:
        flag = _word(builder, status, Status.FAILED)
        is_first = emit(ops.EQ, emit(ops.ATOMIC, flag, const(U32, 1), attr="exchange"), zero)
        record = _word(builder, status, Status.RECORD)
        with builder.when(is_first):
            _fill(builder, record, rank, params)
    else:  # once the log is full the count stops, so that it cannot wrap
        printed = _word(builder, status, Status.PRINTED)
        used = emit(ops.ATOMIC_LOAD, printed, type=U32)
        with builder.when(emit(ops.LE, used, room)):
            length = const(U32, Report.VALUES + count)
            start = emit(ops.ATOMIC, printed, length, attr="add")
            log = _word(builder, status, Status.LOG)
            record = builder.address(log, builder.convert(start, I64), 8)
            with builder.when(fits := emit(ops.LE, emit(ops.ADD, start, length), room)):
                _fill(builder, record, rank, params)
            with builder.when(emit(ops.AND, emit(ops.NOT, fits), emit(ops.LT, start, room))):
                emit(ops.STORE, record, i64(-1))  # marks where the log was cut
    builder.jump(ops.RETURN)
    return Function("fail" if fails else "print", [status, *params], builder.region)


def lower_reports(module: Module) -> Module:
    if not (reports := module.find(ops.CHECK, ops.PRINT)):
        return module
    sites, header = [*module.launch.sites], module.kernel.params
    # Those from an earlier run of this pass, which may have come through text since.
    writers = {(f.name, len(f.params)): f for f in module.functions()[:-1]}

    def record(builder: Builder, op: Op, values: Sequence[Value]) -> None:
        operands = [header[Header.STATUS], header[Header.TICKET], i64(len(sites))]
        operands += [builder.emit(ops.INDEX, attr=axis) for axis in range(module.rank)]
        operands += [builder.convert(to_bits(builder, value), U64) for value in values]
        sites.append((op.attr, op.location))
        if fails := op.code is ops.CHECK:
            builder.append(ops.RARE)
        writer = _writer(fails, module.rank, len(values))
        builder.append(ops.CALL, operands, attr=writers.get((writer.name, len(operands)), writer))
        if fails:
            builder.jump(ops.UNREACHABLE)

    def lower(copier: Rewriter, op: Op) -> None:
        builder, operands = copier.builder, copier.operands(op)
        if op.code is ops.PRINT or operands[0] is FALSE:
            record(builder, op, operands[op.code is ops.CHECK :])
        else:
            with builder.when(builder.emit(ops.NOT, operands[0])):
                record(builder, op, operands[1:])

    return replace_ops(module, reports, lower).with_launch(sites=tuple(sites))
