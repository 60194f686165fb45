"""Writes the operations of a kernel for one vector of threads."""

from collections.abc import Callable, Sequence

from lanewise.analysis.flow import Flow, find_counter
from lanewise.analysis.ranges import Ranges
from lanewise.backends.cpu import atomics, elementwise, memory, warps
from lanewise.backends.cpu.control import Control, is_innermost
from lanewise.backends.cpu.reporting import Reporter
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value

# An innermost loop of at most this many rounds ends soon enough without being polled.
_BRIEF_LOOP = 2**32
# What a round of an outer loop counts for, against `reporting.POLL_BUDGET`.
OUTER_ROUND = 128


class Body:
    def __init__(self, module: Module, vectors: Vectors, reporter: Reporter, flow: Flow) -> None:
        self.module, self.vectors, self.reporter, self.flow = module, vectors, reporter, flow
        self.control = Control(vectors, module.kernel.body, self.emit, reporter.done)
        # The values of operations such as `index`, by code and axis, which the entry supplies.
        self.position: dict[tuple[ops.Opcode, int | None], str] = {(ops.LANE, vectors.count): "0"}
        self.streams: dict[Value, str] = {}  # the stores that may bypass the caches, and when
        self.atomics = atomics.Atomics(vectors)
        self._ranges: Ranges | None = None
        self.handlers: dict[ops.Opcode, Callable[[Op], str | None]] = {
            **dict.fromkeys(elementwise.CODES, lambda op: elementwise.emit(vectors, op)),
            **dict.fromkeys(
                (ops.EXIT, ops.CONTINUE, ops.RETURN, ops.UNREACHABLE), self.control.jump
            ),
            ops.ADDRESS: lambda op: memory.address(vectors, op),
            ops.TABLE: lambda op: memory.table(vectors, op),
            ops.SCRATCH: lambda op: vectors.writer.slot(f"[{op.attr} x i8]", 64),
            ops.LOAD: lambda op: memory.load(vectors, op),
            ops.STORE: lambda op: memory.store(vectors, op, self.streams.get(op)),
            ops.SHARED: lambda op: memory.shared(vectors, op),
            ops.RARE: lambda op: None,
            **dict.fromkeys(warps.CODES, lambda op: warps.emit(vectors, op)),
            **dict.fromkeys(atomics.CODES, self.atomics.emit),
            ops.CHECK: reporter.check,
            ops.PRINT: reporter.print,
            ops.IF: self.control.branch,
            ops.BLOCK: self.control.block,
            ops.LOOP: lambda op: self.control.loop(op, lambda: self._poll(op)),
        }

    def emit(self, region: Sequence[Op]) -> None:
        for op in region:
            handler = self.handlers.get(op.code)
            if name := handler(op) if handler else self.position[op.code, op.attr]:
                self.vectors.names[op] = name

    def _poll(self, loop: Op) -> None:
        if not is_innermost(loop):
            self.reporter.poll(OUTER_ROUND)
            return
        if self._walks_an_array(loop):
            return
        self._ranges = self._ranges or Ranges(self.module, self.flow)
        if self._ranges.rounds.get(loop, 0) > _BRIEF_LOOP:
            self.reporter.poll(1)

    def _walks_an_array(self, loop: Op) -> bool:
        """Such a loop ends with its array, and a poll would keep LLVM from unrolling it."""
        counter = find_counter(loop, self.flow)
        if counter is None:
            return False
        moving: set[Value] = {counter.param}
        for op in loop.regions[0]:
            if op.code in (ops.ADD, ops.CONVERT, ops.ADDRESS) and not moving.isdisjoint(
                op.operands
            ):
                moving.add(op)
            elif op.code in (ops.LOAD, ops.STORE) and op.operands[0] in moving:
                return True
        return False
