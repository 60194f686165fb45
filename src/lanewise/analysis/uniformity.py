"""How each value differs between threads that run together, and where they drift apart.

A value's stride is 0 if it is uniform, k if lane n holds lane 0's value plus k * n (modulo its
width; in bytes for a pointer), and None if it just varies.

A jump is direct when no lanes can be waiting between it and its target. Otherwise the target is
a point of reconvergence: lanes arrive at different times, each with its own values.

Only varying values need be vectors, and only those points need blend. A counter that is stepped
once a round stays uniform in a divergent loop.
"""

from collections.abc import Callable, Container, Sequence

from lanewise.analysis.flow import Flow
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Region, Value, Var, address_terms, receivers

Stride = int | None
# The stride of an operation that does not take it from its operands.
Seed = Callable[[Op], Stride]


def vector_seed(rank: int, lanes: int) -> Seed:
    """The seed for a vector, whose lanes are consecutive along the last axis."""

    def seed(op: Op) -> Stride:
        if lanes == 1 or op.code.varies != "thread":
            return 0
        if op.code is ops.INDEX or op.code is ops.THREAD:
            return int(op.attr == rank - 1)
        if op.code is ops.HARDWARE:
            return int(op.attr in ("thread_x", "global_x"))
        return 1 if op.code is ops.LANE else None

    return seed


def group_seed(op: Op) -> Stride:
    """The seed for a group, all of whose threads run together."""
    return 0 if op.code.varies == "group" else None


class Uniformity:
    """Each value's stride across lanes, and the points of reconvergence."""

    def __init__(
        self,
        body: Region,
        seed: Seed,
        flow: Flow | None = None,
        *,
        natives_vary: bool = False,
        racy: Container[Op] = (),
    ) -> None:
        """If `natives_vary`, a native snippet may give threads different results on any input.

        So may the `racy` loads, whose elements other threads write.
        """
        self._natives_vary, self._racy = natives_vary, racy
        self._seed, self._flow = seed, flow or Flow(body)
        self._strides: dict[Value, Stride] = {}
        self._depths: dict[Value, int] = {}  # how many loops are around a definition
        # Each point of reconvergence, as (construct, jump code), and a varying `if` that causes it.
        self.reconvergence: dict[tuple[Op, ops.Opcode], Op] = {}
        # Each group-wide operation that only some threads may reach, and the `if` that is why.
        self.incomplete: dict[Op, Op] = {}
        # The same for every collective and failure, with the outermost construct that is why.
        self.apart: dict[Op, Op] = {}
        # The jumps that only some of the lanes in their target may take together.
        self.partial: set[Op] = set()
        self._waiting: dict[tuple[Op, ops.Opcode], Op] = {}  # where lanes may be at this point
        self._left: dict[Op, dict[tuple[Op, ops.Opcode], Op]] = {}  # and from a loop's past rounds
        self._changed = True
        while self._changed:
            self._changed = False
            self._region(body, [], 0)

    @classmethod
    def in_vector(cls, module: Module, flow: Flow | None = None) -> "Uniformity":
        """Across the lanes that the module's schedule has."""
        return cls(module.kernel.body, vector_seed(module.rank, module.schedule.lanes), flow)

    def stride(self, value: Value) -> Stride:
        return self._strides.get(value, 0)

    def varies(self, value: Value) -> bool:
        return self._strides.get(value, 0) is None

    def is_uniform(self, value: Value) -> bool:
        return self._strides.get(value, 0) == 0

    def divergent_branch(self, construct: Op) -> Op | None:
        """The varying `if` on whose account lanes may be waiting in a construct."""
        if construct.code is ops.IF and not self.is_uniform(construct.operands[0]):
            return construct
        return self.reconvergence.get((construct, ops.EXIT)) or self.reconvergence.get(
            (construct, ops.CONTINUE)
        )

    def _region(self, region: Region, open_: list[Op], depth: int) -> None:
        strides, depths = self._strides, self._depths
        for op in region:
            if op.regions:
                self._construct(op, open_, depth)
            elif op.code.attribute == "target":
                self._jump(op, open_)
            else:
                strides[op] = stride = self._transfer(op)
                depths[op] = depth
                for result in op.results:
                    strides[result], depths[result] = stride, depth
                if op.code is ops.RANGE and self.is_uniform(op.operands[2]):
                    strides[op.results[0]] = self.stride(op.operands[0])
                if op.code.effect == "convergent" or op.code is ops.UNREACHABLE:
                    self._note_absence(op, open_)

    def _note_absence(self, op: Op, open_: list[Op]) -> None:
        if cause := self._cause(open_, None):
            self.apart[op] = next(outer for outer in open_ if self._cause([outer], None))
            if op.code in ops.GROUP_WIDE:
                self.incomplete[op] = cause

    def _construct(self, op: Op, open_: list[Op], depth: int) -> None:
        inner = depth + (op.code is ops.LOOP)
        self._depths.update(dict.fromkeys(op.params, inner))
        self._depths.update(dict.fromkeys((op, *op.results), depth))
        self._merge(op.params, [self.stride(value) for value in op.operands[: len(op.params)]])
        before = self._waiting | self._left.get(op, {})
        after: dict[tuple[Op, ops.Opcode], Op] = {}
        for arm in op.regions:
            self._waiting = dict(before)
            self._region(arm, [*open_, op], inner)
            after |= self._waiting
        after.pop((op, ops.CONTINUE), None)
        if op.code is ops.LOOP and after.keys() - before.keys():
            self._left[op], self._changed = after.copy(), True
        after.pop((op, ops.EXIT), None)
        self._waiting = after

    def _cause(self, around: list[Op], own: tuple[Op, ops.Opcode] | None) -> Op | None:
        """A varying `if` that keeps lanes apart in these constructs, other than at `own`."""
        for op in around:
            if op.code is ops.IF and not self.is_uniform(op.operands[0]):
                return op
        waiting = self._waiting.items()
        return next((cause for key, cause in waiting if key != own and key[0] in around), None)

    def _merge(self, variables: Sequence[Var], strides: Sequence[Stride]) -> None:
        for var, stride in zip(variables, strides, strict=True):
            if self._strides.setdefault(var, stride) not in (stride, None):
                self._strides[var], self._changed = None, True

    def _jump(self, jump: Op, open_: list[Op]) -> None:
        target, key = jump.attr, (jump.attr, jump.code)
        between = open_[open_.index(target) :]
        # Lanes that have left a loop do not hold up those that go round again.
        if cause := self._cause(between, (target, ops.EXIT)):
            self._changed |= key not in self.reconvergence
            self._waiting[key] = self.reconvergence.setdefault(key, cause)
        if key in self.reconvergence and self._cause(between, None):
            self.partial.add(jump)
        strides = [*map(self.stride, jump.operands)]
        if key in self.reconvergence:
            # Lanes still agree on a value that every jump carries, unless an inner loop renews it.
            others = (self._flow.exits if jump.code is ops.EXIT else self._flow.continues)[target]
            depth = self._depths[target] + (jump.code is ops.CONTINUE)
            for position, value in enumerate(jump.operands):
                shared = all(other.operands[position] is value for other in others)
                if not shared or self._depths.get(value, 0) > depth:
                    strides[position] = None
        self._merge(receivers(jump), strides)

    def _transfer(self, op: Op) -> Stride:
        code = op.code
        if op in self._racy or (code is ops.NATIVE and self._natives_vary):
            return None
        if code.varies != "operands":
            return self._seed(op)
        strides = [self._strides.get(value, 0) for value in op.operands]
        if None in strides:
            return None
        return self._linear(op, strides) if any(strides) else 0  # type: ignore[arg-type]

    def _linear(self, op: Op, strides: list[int]) -> Stride:
        last = op.operands[-1]
        factor = last.value if isinstance(last, Const) else None
        match op.code:
            case ops.ADD:
                stride = strides[0] + strides[1]
            case ops.SUB:
                stride = strides[0] - strides[1]
            case ops.NEG | ops.NOT:
                stride = -strides[0]
            case ops.MUL if factor is not None:
                stride = strides[0] * factor
            case ops.SHL if factor is not None and 0 <= factor < op.type.bits:
                stride = strides[0] << factor
            case ops.CONVERT if op.type.is_int and op.type.bits <= last.type.bits:
                stride = strides[0]
            case ops.SELECT if strides[1] == strides[2]:
                stride = strides[1]
            case ops.ADDRESS:
                return self._address(op, strides[0])
            case _:
                return None
        half = 1 << op.type.bits - 1
        return (stride + half) % (2 * half) - half

    def _address(self, op: Op, stride: int) -> Stride:
        for index, step in address_terms(op):
            moves = self._strides.get(index, 0) or 0
            if not self.is_uniform(step):
                return None
            if moves:
                if index.type.bits < 64 or not isinstance(step, Const):
                    return None
                stride += moves * step.value
        return stride
