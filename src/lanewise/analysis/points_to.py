"""Which storage a pointer may point into, and so what may alias and what is written."""

from collections import Counter
from collections.abc import Iterable

from lanewise.analysis.flow import Flow
from lanewise.analysis.uses import Uses, closure
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Module, Op, Region, Value, Var, made_by, walk

# What lets a thread see other threads' stores, besides an atomic.
ORDERING = (ops.BARRIER, ops.WARP_BARRIER, ops.FENCE)


class PointsTo:
    """Each pointer's possible roots: the kernel's pointers, and `local`, `shared` and `table`."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._known: dict[Value, frozenset[Value]] = {}

    def of(self, pointer: Value) -> frozenset[Value]:
        if pointer not in self._known:
            reached = closure([pointer], self._earlier)
            roots = (v for v in reached if not (isinstance(v, Const) or self._earlier(v)))
            self._known[pointer] = frozenset(roots)
        return self._known[pointer]

    def _earlier(self, pointer: Value) -> list[Value]:
        return [value for value in self.flow.origins(pointer) if value.type.is_pointer]

    def written(self, every: Iterable[Op]) -> set[Value]:
        """The roots that some of these operations may write to."""
        return {root for op in every if op.code in ops.WRITES for root in self.of(op.operands[0])}

    def may_alias(self, a: Value, b: Value, *, disjoint: bool = False) -> bool:
        """Whether two pointers may be into one array. Arguments may overlap, unless `disjoint`."""
        if a.type is not b.type:
            return False
        return (a.type is types.GLOBAL and not disjoint) or not self.of(a).isdisjoint(self.of(b))


def accesses(module: Module) -> list[Op]:
    return module.find(ops.LOAD, ops.ATOMIC_LOAD, *ops.WRITES)


def access_size(op: Op) -> int:
    """The bytes that a load, a store or an atomic moves."""
    return (op.operands[1] if op.code is ops.STORE else op).type.size


def overlap(gap: int, size: int, other_size: int) -> bool:
    """Whether an access shares a byte with another that begins `gap` bytes further on."""
    return -other_size < gap < size


def base_of(pointer: Value) -> Value:
    """The pointer to which an address adds its terms."""
    address = made_by(pointer, ops.ADDRESS)
    return address.operands[0] if address else pointer


def written_inputs(module: Module) -> tuple[bool, ...]:
    """For each input of an inlined kernel, whether it may be written."""
    written = PointsTo(Flow(module.kernel.body)).written(walk(module.kernel.body))
    return tuple(first in written for _, (first, *_) in module.input_params())


def short_lived_loads(body: Region) -> set[Op]:
    """The loads of shared memory that only feed arithmetic which their region's next write stores.

    A copy does not count, since a later load may be given the stored value itself.
    """
    uses, found = Uses(body), set[Op]()
    for region in (body, *(arm for op in walk(body) for arm in op.regions)):
        stretch: list[Op] = []
        for op in region:
            if op.code.pure or op.code is ops.LOAD:
                stretch.append(op)
                continue
            is_end = op.code is ops.STORE and op.operands[0].type is types.SHARED
            ended = Counter(op.operands if is_end else ())
            for earlier in reversed(stretch):
                is_copy = earlier.code in (ops.SELECT, ops.BITCAST)
                if is_copy or ended[earlier] != uses.count(earlier):
                    continue
                ended.update(earlier.operands)
                if earlier.code is ops.LOAD and earlier not in op.operands:
                    found.update([earlier] * (earlier.operands[0].type is types.SHARED))
            stretch = []
    return found


def has_small_offsets(pointer: Value, points_to: PointsTo) -> bool:
    """Whether every valid offset from the pointer fits in 32 bits."""
    if pointer.type is not types.GLOBAL:
        return True
    return all(isinstance(root, Var) and root.bounds for root in points_to.of(pointer))
