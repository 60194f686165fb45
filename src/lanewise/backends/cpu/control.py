"""Writes control flow across lanes.

A uniform branch stays a branch. A varying one runs each arm under a mask. A jump to a point of
reconvergence (see `analysis.uniformity`) records its lanes and their values there, then goes to the
next place where other lanes are waiting.

At least one lane is on wherever code runs, so uniform loads, stores and checks need no guard. The
one exception is a short arm that has none of those, which runs without a test.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lanewise.analysis.points_to import access_size
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.writer import RARELY
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, Region, Var

# An arm that costs up to this is cheaper to run masked than to test and skip.
UNTESTED_COST = 7


@dataclass
class _Join:
    """Where exits, or continues, go."""

    label: str
    variables: Sequence[Var]
    slots: list[str]
    reconverges: bool
    mask: str | None  # a slot for the lanes that arrive; None if all those that entered do
    depth: int  # of loops; a jump from deeper may run more than once
    untouched: bool = True


def _hint(arm: Region) -> str:
    """Give the branch weights that move a rare arm, and its spills, out of line."""
    return RARELY if any(op.code is ops.RARE for op in arm) else ""


class Control:
    def __init__(
        self, vectors: Vectors, body: Region, emit: Callable[[Region], None], done: str
    ) -> None:
        self.vectors, self.writer, self.emit = vectors, vectors.writer, emit
        self.uniformity, self.joins = vectors.uniformity, dict[tuple[Op, ops.Opcode], _Join]()
        self.skip, self.depth = done, 0  # where to go when no lane is left
        self.partial_joins: set[tuple[Op, ops.Opcode]] = set()
        self._find_partial_joins(body, [])
        self._has_copies = any(op.code is ops.CHUNK_LOOP for op in body)  # which lanes share

    def _find_partial_joins(self, region: Region, open_: list[Op]) -> None:
        """Find the joins that only some of the lanes which enter their construct may reach."""
        for op in region:
            for inner in op.regions:
                self._find_partial_joins(inner, [*open_, op])
        jump = region[-1]
        if (jump.attr, jump.code) in self.uniformity.reconvergence:
            for passed in open_[open_.index(jump.attr) + 1 :]:
                self.partial_joins |= {(passed, ops.EXIT), (passed, ops.CONTINUE)}
            if jump.code is ops.EXIT:
                self.partial_joins.add((jump.attr, ops.CONTINUE))

    def _open(self, construct: Op, code: ops.Opcode) -> _Join:
        variables = construct.results if code is ops.EXIT else construct.params
        slots = [self.writer.slot(self.vectors.type_of(var)) for var in variables]
        is_partial = (construct, code) in self.partial_joins
        mask = self.writer.slot(self.vectors.masks.type) if is_partial else None
        reconverges = (construct, code) in self.uniformity.reconvergence
        join = _Join(self.writer.fresh(code.name), variables, slots, reconverges, mask, self.depth)
        self.joins[construct, code] = join
        return join

    def _clear(self, join: _Join) -> None:
        for var, slot in zip(join.variables, join.slots, strict=True):
            self.writer.store(self.vectors.type_of(var), "zeroinitializer", slot)
        if join.mask:
            self.writer.store(self.vectors.masks.type, "zeroinitializer", join.mask)

    def _send(self, join: _Join, op: Op, *, reconverges: bool) -> None:
        vectors, writer = self.vectors, self.writer
        blends = reconverges and not (join.untouched and self.depth == join.depth)
        for var, slot, value in zip(join.variables, join.slots, op.operands, strict=True):
            varying, type_ = self.uniformity.varies(var), vectors.type_of(var)
            new = vectors.get(value, varying)
            if blends and varying:
                new = vectors.blend(type_, new, writer.load(type_, slot))
            writer.store(type_, new, slot)
        if join.mask:
            mask = vectors.mask or vectors.masks.full
            if reconverges:
                mask = vectors.masks.combine("or", writer.load(vectors.masks.type, join.mask), mask)
            writer.store(vectors.masks.type, mask, join.mask)

    def _receive(self, join: _Join, entered: str | None) -> None:
        vectors = self.vectors
        vectors.mask = self.writer.load(vectors.masks.type, join.mask) if join.mask else entered
        for var, slot in zip(join.variables, join.slots, strict=True):
            vectors.names[var] = self.writer.load(vectors.type_of(var), slot)

    def _close(self, join: _Join, entered: str | None) -> None:
        self.writer.enter(join.label)
        self._receive(join, entered)
        if join.reconverges and join.mask and self.vectors.mask:
            self.writer.goto_unless(self.vectors.masks.any(self.vectors.mask), self.skip)

    def _run(self, region: Region, mask: str | None, skip: str) -> None:
        outer, self.skip, self.vectors.mask = self.skip, skip, mask
        self.emit(region)
        self.skip = outer

    def run_vector(self, construct: Op | None, region: Region, mask: str | None) -> None:
        """Run the kernel's own region, or one of a construct without results, for a vector."""
        end = self.writer.fresh("end")
        if construct:
            reconverges = (construct, ops.EXIT) in self.uniformity.reconvergence
            self.joins[construct, ops.EXIT] = _Join(end, (), [], reconverges, None, self.depth)
        self.vectors.threads = None if self._has_copies else mask
        self._run(region, mask, end)
        self.writer.enter(end)

    def jump(self, op: Op) -> None:
        if op.code.attribute != "target" or op.attr.code is ops.CHUNK_LOOP:
            self.writer.goto(self.skip)
            return
        join = self.joins[op.attr, op.code]
        self._send(join, op, reconverges=join.reconverges)
        join.untouched = False
        self.writer.goto(self.skip if join.reconverges else join.label)

    def block(self, op: Op) -> None:
        entered, end = self.vectors.mask, self._open(op, ops.EXIT)
        self._clear(end)
        mask = None if op.code is ops.UNMASKED else entered
        self._run(op.regions[0], mask, end.label if end.reconverges else self.skip)
        self._close(end, entered)

    def branch(self, op: Op) -> None:
        vectors, writer = self.vectors, self.writer
        entered, end = vectors.mask, self._open(op, ops.EXIT)
        self._clear(end)
        if self.uniformity.is_uniform(op.operands[0]):
            otherwise, skip = writer.fresh("else"), end.label if end.reconverges else self.skip
            writer.goto_unless(vectors.scalar(op.operands[0]), otherwise, _hint(op.regions[0]))
            self._run(op.regions[0], entered, skip)
            writer.enter(otherwise)
            self._run(op.regions[1], entered, skip)
        else:
            condition = vectors.masks.of(op.operands[0])
            masks = vectors.restrict(condition), vectors.restrict(vectors.masks.invert(condition))
            # The shorter arm goes first, since the first to arrive needs no blend.
            arms = sorted(zip(op.regions, masks, strict=True), key=lambda arm: len(arm[0]))
            for region, mask in arms:
                after = writer.fresh("arm")
                if not self._needs_no_lane(region):
                    writer.goto_unless(vectors.masks.any(mask), after, _hint(region))
                self._run(region, mask, after)
                writer.enter(after)
        self._close(end, entered)

    def _needs_no_lane(self, region: Region) -> bool:
        """Whether a region is short, and harmless with every lane off."""
        uniformity, cost = self.uniformity, 0
        for op in region:
            cost += op.code.cost
            if op.code in (ops.LOAD, ops.STORE):
                pointer = op.operands[0]
                contiguous = uniformity.stride(pointer) == access_size(op)
                is_masked = self.vectors.target.has_masks and pointer.type is not types.PRIVATE
                harmless = contiguous and is_masked
            elif op.code is ops.CHECK:
                harmless = not uniformity.is_uniform(op.operands[0])
            else:
                harmless = op.code.pure or op.code.attribute == "target"
            if not harmless or cost > UNTESTED_COST:
                return False
        return True

    def loop(self, op: Op, each_round: Callable[[], None], option: str) -> None:
        """`option` is LLVM's metadata for the loop, if it has any of its own."""
        vectors, writer = self.vectors, self.writer
        entered, end, head = vectors.mask, self._open(op, ops.EXIT), writer.fresh("head")
        hint = writer.loop_hint(option)
        self._clear(end)
        self.depth += 1
        again = self._open(op, ops.CONTINUE)
        self._send(again, op, reconverges=False)
        writer.enter(head)
        self._receive(again, entered)
        leave = end.label if end.reconverges else self.skip
        if again.reconverges:
            self._clear(again)
        self._run(op.regions[0], vectors.mask, again.label if again.reconverges else leave)
        writer.enter(again.label)
        if again.reconverges and again.mask:
            waiting = writer.load(vectors.masks.type, again.mask)
            writer.goto_unless(vectors.masks.any(waiting), leave)
        each_round()
        writer.goto(head, hint)
        self.depth -= 1
        self._close(end, entered)
