"""Writes a kernel's calls to the host: failed checks, prints, and polls for whether to stop."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from lanewise.abi.host_layout import Job
from lanewise.abi.launches import Report
from lanewise.backends.cpu import conversions, gathers
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.backends.llvm.writer import RARELY
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, Value, made_by
from lanewise.ir.overflow import is_overflow_check

# Rounds of an innermost loop between polls: well under a millisecond of simple work.
POLL_BUDGET = 1 << 16
# The last lane's index cannot wrap round with a stride up to this.
_MAX_STRIDE = 1 << 30


class ReportWriter:
    """Writes reports of up to `words` values. `done` is the function's last label."""

    def __init__(self, vectors: Vectors, words: int, done: str) -> None:
        self.vectors, self.writer, self.done = vectors, vectors.writer, done
        self.sites: list[Op] = []
        # Gives the launch indices of a lane of the vector that is being written.
        self.indices: Callable[[str], Sequence[str]] = lambda lane: ()
        self.carried_indices = 0  # or how many of them end each check's operands
        self.axes: Sequence[int] = ()  # the launch's own axis for each of those
        self.after_callback: Callable[[], None] = lambda: None  # writes what must then be renewed
        self._record = self.writer.slot(f"[{max(Report.SIZE, Report.VALUES + words)} x i64]")
        self._budget, self._failed = self.writer.slot("i32"), self.writer.fresh("failed")
        self.writer.store("i32", str(POLL_BUDGET), self._budget)

    def host(self, field: int, *arguments: tuple[str, str]) -> str:
        """Call one of the job's functions."""
        function = self.writer.load("ptr", self.writer.word("%job", int(field)))
        return self.writer.call("i64", function, ("ptr", "%job"), *arguments)

    def _fill(self, op: Op, values: Sequence[Value], lane: str) -> None:
        """Fill in the record for one lane. A value has its own type, at the start of its word."""
        writer = self.writer
        writer.store("i64", str(len(self.sites)), self._record)
        self.sites.append(op)
        split = len(values) - self.carried_indices * (op.code is ops.CHECK)
        values, indices = values[:split], [self.vectors.lane(v, lane) for v in values[split:]]
        for axis, index in zip(self.axes, indices or self.indices(lane), strict=False):
            writer.store("i64", index, writer.word(self._record, Report.INDEX + axis))
        for position, value in enumerate(values):
            item, element = self.vectors.lane(value, lane), scalar_type(value.type)
            if value.type is types.BOOL:
                item, element = writer.value(f"zext i1 {item} to i8"), "i8"
            writer.store(element, item, writer.word(self._record, Report.VALUES + position))

    def check(self, op: Op) -> None:
        """Write a check, behind a quicker test that every lane passes if there is one."""
        vectors, condition = self.vectors, op.operands[0]
        passes = (
            gathers.narrow_keys_within(vectors, condition)
            or self._quickly_within(condition)
            or conversions.quickly_fits(vectors, condition)
            or self._quickly_no_overflow(op)
        )
        with self.writer.when(self.writer.negate(passes), RARELY) if passes else nullcontext():
            self._check(op)

    def _quickly_no_overflow(self, op: Op) -> str | None:
        """For an overflow check `usual or exact`, a test that every lane passes the first."""
        vectors, either = self.vectors, made_by(op.operands[0], ops.OR)
        if not either or not is_overflow_check(op):
            return None
        if vectors.uniformity.is_uniform(either):  # LLVM might branch on the second first
            return vectors.scalar(either.operands[0])
        return self.writer.negate(vectors.masks.any(vectors.masks.failing(either.operands[0])))

    def _quickly_within(self, condition: Value) -> str | None:
        """For a linear index, a scalar test that the first lane and the last are in bounds."""
        vectors, test = self.vectors, made_by(condition, ops.WITHIN)
        if not test or not vectors.uniformity.is_uniform(test.operands[1]):
            return None
        if not (stride := vectors.uniformity.stride(test.operands[0])) or abs(stride) > _MAX_STRIDE:
            return None
        words = Arithmetic(vectors, types.I64, False)
        own = words.of(test.operands[0].type)
        first, extent = (own.convert(vectors.scalar(value), types.I64) for value in test.operands)
        last = words.binary("add", first, str(stride * (vectors.count - 1)))
        return words.compare(ops.WITHIN, words.intrinsic("umax", first, last), extent)

    def _check(self, op: Op) -> None:
        vectors, condition = self.vectors, op.operands[0]
        failing = None
        if vectors.uniformity.is_uniform(condition):
            fails = self.writer.negate(vectors.scalar(condition))
        else:
            fails = vectors.masks.any(failing := vectors.masks.failing(condition))
        with self.writer.when(fails, RARELY):
            lane = vectors.lowest(vectors.masks.bits(failing)) if failing else vectors.first_lane()
            self._fill(op, op.operands[1:], lane)
            self.writer.goto(self._failed)

    def print(self, op: Op) -> None:
        with self.vectors.each_lane() as (lane,):
            self._fill(op, op.operands, lane)
            self._call_back(Job.PRINT, ("ptr", self._record))

    def _call_back(self, field: int, *arguments: tuple[str, str]) -> None:
        """Call what may run Python, and stop if it says so."""
        answer = self.host(field, *arguments)
        self.after_callback()
        self.writer.goto_if(self.writer.i64("icmp ne", answer, 0), self.done, RARELY)

    def poll(self, weight: int) -> None:
        """Count a round of a loop, so that an endless one can be interrupted."""
        writer = self.writer
        left = writer.value(f"sub i32 {writer.load('i32', self._budget)}, {weight}")
        writer.store("i32", left, self._budget)
        with writer.when(writer.value(f"icmp slt i32 {left}, 0"), RARELY):
            writer.store("i32", str(POLL_BUDGET), self._budget)
            self._call_back(Job.POLL)

    def finish(self) -> None:
        """Write the block that every failed check jumps to."""
        self.writer.place(self._failed)
        self.host(Job.FAIL, ("ptr", self._record))
        self.writer.do(f"br label {self.done}")
