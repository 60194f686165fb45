"""Writes the operations of a kernel for one vector of threads."""

import functools
from collections.abc import Callable, Sequence

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow, is_innermost
from lanewise.analysis.interior import usual_path
from lanewise.analysis.lookups import Lookup, find_keys, find_lookups
from lanewise.analysis.points_to import short_lived_loads
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.update_runs import find_update_runs
from lanewise.analysis.wide_accesses import WideAccess, find_wide_accesses
from lanewise.backends.cpu import (
    accesses,
    conversions,
    division,
    elementwise,
    in_step,
    prefetches,
    warps,
)
from lanewise.backends.cpu.alias_scopes import alias_scopes
from lanewise.backends.cpu.atomics import Atomics
from lanewise.backends.cpu.control import Control
from lanewise.backends.cpu.heap import Heap
from lanewise.backends.cpu.outlining import Parts
from lanewise.backends.cpu.private_copies import PrivateCopies
from lanewise.backends.cpu.reporting import ReportWriter
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.cpu.wide_accesses import WideAccesses
from lanewise.backends.llvm.instructions import RULES
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, find
from lanewise.ir.remarks import Kind, is_collecting, remark
from lanewise.ir.types import F32, F64, I64, U64
from lanewise.passes.utils.costs import remark_on_control

# An innermost loop of at most this many rounds ends soon enough without being polled.
_BRIEF_LOOP = 2**32
# What a round of an outer loop counts for, against `reporting.POLL_BUDGET`.
OUTER_ROUND = 128

# The operations that need to know nothing of the rest of the kernel.
_RULES: dict[ops.Opcode, Callable[[Vectors, Op], str | None]] = {
    **dict.fromkeys(RULES, elementwise.emit),
    **warps.RULES,
    ops.ADDRESS: accesses.address,
    ops.DISTANCE: accesses.distance,
    ops.TABLE: accesses.table,
    ops.SHARED: accesses.shared,
    ops.SCRATCH: lambda vectors, op: vectors.storage.allocate(op.attr),
    ops.FENCE: lambda vectors, op: vectors.writer.do("fence seq_cst"),
    **dict.fromkeys((ops.RARE, ops.MAY_REPEAT), lambda vectors, op: None),
}


class Body:
    def __init__(
        self, module: Module, vectors: Vectors, reporter: ReportWriter, flow: Flow
    ) -> None:
        self.module, self.vectors, self.reporter, self.flow = module, vectors, reporter, flow
        region, uniformity, target = module.kernel.body, vectors.uniformity, vectors.target
        self.addresses = Addresses(region, flow, disjoint=module.schedule.disjoint)
        self.control = control = Control(vectors, region, self.emit, reporter.done)
        self.position: prefetches.Position = {(ops.LANE, vectors.count): "0"}  # the entry adds more
        self.streams: dict[Op, str] = {}  # the stores that may bypass the caches, and when
        self._lookups: dict[Op, Lookup] = {}
        self._sequential = prefetches.find_sequential_loads(module, uniformity)
        self._columns = prefetches.find_column_accesses(module, self.addresses)
        wide: list[WideAccess] = []
        if vectors.count > 1:
            self._lookups = find_lookups(region, uniformity)
            unshared = {item.source for item in self._lookups.values() if item.is_sole_use}
            vectors.keys = find_keys(region, flow) - unshared
            vectors.short_lived = short_lived_loads(region)
            path, is_group, has_masks = usual_path(region), bool(module.group), target.has_masks
            wide += find_wide_accesses(
                path, uniformity, self.addresses, in_step=is_group, has_masks=has_masks
            )
        self.wide_accesses, checked = WideAccesses(vectors, wide), conversions.find_checked(region)
        self._scopes = alias_scopes(module, vectors.writer, self.addresses)
        self.heap, self._parts = Heap(vectors), Parts(module, vectors.writer)
        self.copies = PrivateCopies(vectors, reporter)
        runs = find_update_runs(usual_path(region), self.addresses)
        atomics = Atomics(vectors, region, runs, self._needs_no_lock)
        self._has_own_sizes = module.uses_arrays or bool(module.find(ops.GROW))
        self.handlers: dict[ops.Opcode, Callable[[Op], str | None]] = {
            **{code: functools.partial(rule, vectors) for code, rule in _RULES.items()},
            **dict.fromkeys((ops.EXIT, ops.CONTINUE, ops.RETURN, ops.UNREACHABLE), control.jump),
            ops.LOAD: self._load,
            ops.STORE: self._store,
            **dict.fromkeys((ops.FLOORDIV, ops.MOD), self._divide),
            ops.CONVERT: lambda op: conversions.convert(vectors, op, op in checked),
            **dict.fromkeys(ops.ATOMIC_ACCESSES, atomics.emit),
            ops.PRIVATISE: self.copies.begin,
            ops.HEAP_SLOTS: self.heap.slots,
            ops.GROW: self.heap.grow,
            ops.CHECK: reporter.check,
            ops.PRINT: reporter.print,
            ops.IF: control.branch,
            **dict.fromkeys((ops.BLOCK, ops.UNMASKED), control.block),
            ops.LOOP: self._loop,
        }

    def emit(self, region: Sequence[Op]) -> None:
        is_explained = is_collecting()
        for op in self._parts.marking(region):
            if is_explained:
                self._remark(op)
            handler = self.handlers.get(op.code)
            if name := handler(op) if handler else self.position[op.code, op.attr]:
                self.vectors.names[op] = name
            # After the access: in another block than its address, a gather has 64-bit offsets.
            if down := self._columns.get(op):
                prefetches.prefetch_next_tile(self.vectors, self.module, op, down, self.position)

    def _remark(self, op: Op) -> None:
        uniformity = self.vectors.uniformity
        if op.code is ops.CONVERT:
            if op.type is F64 and op.operands[0].type is F32:
                remark(Kind.PROMOTION, op.location)
        elif op.code.pure and op.type in (I64, U64) and uniformity.varies(op):
            remark(Kind.WIDE_LANES, op.location)
        else:
            remark_on_control(op, uniformity)

    @functools.cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self.module, self.flow)

    def _needs_no_lock(self, pointer: Value) -> str | None:
        return self.copies.needs_no_lock(self.addresses.points_to.of(pointer))

    def _load(self, op: Op) -> str:
        if op in self._sequential:
            prefetches.prefetch(self.vectors, op)
        if self.wide_accesses.serves(op):
            return self.wide_accesses.load(op)
        if self._has_own_sizes and in_step.may_be_in_step(self.vectors, op):
            return in_step.load(self.vectors, op)
        return accesses.load(self.vectors, op, self._lookups.get(op), self._scopes.get(op, ""))

    def _store(self, op: Op) -> None:
        if self.wide_accesses.serves(op):
            self.wide_accesses.store(op, self.streams.get(op))
        elif self._has_own_sizes and in_step.may_be_in_step(self.vectors, op):
            in_step.store(self.vectors, op)
        else:
            accesses.store(self.vectors, op, self.streams.get(op), self._scopes.get(op, ""))

    def _divide(self, op: Op) -> str:
        uniformity = self.vectors.uniformity
        if uniformity.varies(op) and uniformity.is_uniform(op.operands[1]):
            if found := division.by_uniform(self.vectors, op, self._ranges.operands(op)):
                return found
        return elementwise.emit(self.vectors, op)

    def _loop(self, loop: Op) -> None:
        self.control.loop(loop, lambda: self._poll(loop), self._unrolling(loop))

    def _unrolling(self, loop: Op) -> str:
        """Where passes have left a loop over an array of known size, LLVM should leave it too.

        Nor should it unroll a recurrence through `min` or `max`, as in dynamic programming. Those
        would then make so long a chain that it would turn them into branches.
        """
        if loop.attr and loop.attr.rounds and self.module.uses_arrays:
            return '!"llvm.loop.unroll.disable"'
        if self.vectors.count == 1 and is_innermost(loop):
            stored = self.flow.arithmetic_slice(op.operands[1] for op in find([loop], ops.STORE))
            if any(op in stored for op in find([loop], ops.MIN, ops.MAX)):
                return '!"llvm.loop.unroll.runtime.disable"'
        return ""

    def _poll(self, loop: Op) -> None:
        if not self.module.interruptible:
            return
        if not is_innermost(loop):
            self.reporter.poll(OUTER_ROUND)
            return
        if loop.attr and loop.attr.traverses_array:  # a poll would keep LLVM from unrolling it
            return
        if self._ranges.rounds.get(loop, 0) > _BRIEF_LOOP:
            self.reporter.poll(1)
