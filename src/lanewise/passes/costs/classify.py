"""Says what kind of work an operation is: for one thread, and for a vector of them."""

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow
from lanewise.analysis.lookups import find_lookups
from lanewise.analysis.points_to import access_size
from lanewise.analysis.ranges import Ranges
from lanewise.analysis.rows import find_row_loops
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.wide_accesses import find_wide_accesses
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Module, Op, Region, Value, made_by
from lanewise.passes.context import Machine
from lanewise.passes.costs.tables import Work
from lanewise.passes.utils.contractions import shared_loads
from lanewise.passes.utils.rows import is_blockable

_FREE = (ops.INDEX, ops.GRID_SIZE, ops.BITCAST, ops.TABLE, ops.RARE, ops.LOCAL, ops.SLOT)
_ROOTS = (ops.DIV, ops.SQRT, ops.RSQRT)
# Without AVX-512, each of these takes several instructions on 64 bits.
_COMPOUND = (ops.MUL, ops.MULHI, ops.MIN, ops.MAX, ops.ABS, ops.SHR, ops.POPCOUNT, ops.CLZ, ops.CTZ)
# The longest stride, in elements, at which a lone load is whole vectors and a shuffle.
_SHUFFLED = 4


def scalar_work(op: Op) -> Work | None:
    code = op.code
    if code in _FREE or code is ops.ADDRESS or code.effect in ("jump", "construct"):
        return None
    if code in (ops.LOAD, ops.STORE):
        return Work.SCALAR_LOAD if code is ops.LOAD else Work.SCALAR_STORE
    if code in ops.ATOMIC_ACCESSES:
        return Work.SCALAR_ATOMIC
    if code in (ops.FLOORDIV, ops.MOD):
        return Work.SCALAR_DIVISION if isinstance(op.operands[1], Const) else Work.SCALAR_REMAINDER
    if code in _ROOTS:
        return Work.SCALAR_DIVISION
    return {ops.CHECK: Work.SCALAR_CHECK, ops.MATH: Work.SCALAR_FUNCTION}.get(code, Work.SCALAR)


class VectorWork:
    """Classifies the operations of a region by how their operands differ between lanes."""

    def __init__(
        self, module: Module, region: Region, uniformity: Uniformity, flow: Flow, machine: Machine
    ) -> None:
        self.uniformity, self.ranges = uniformity, Ranges(module, flow)
        self.addresses = addresses = Addresses(module.kernel.body, flow, disjoint=True)
        wide = find_wide_accesses(region, uniformity, addresses, has_masks=machine.has_masks)
        # The accesses that the back end has a better way for than a lane at a time.
        self.served = dict.fromkeys(find_lookups(region, uniformity), Work.LOOKUP)
        for record in wide:
            self.served |= dict.fromkeys(
                record.offsets, Work.BLOCK if record.is_block else Work.SHUFFLE
            )
        for found in filter(is_blockable, find_row_loops(region, uniformity, flow)):
            self.served |= dict.fromkeys(found.own, Work.BLOCK)
        self.served |= dict.fromkeys(shared_loads(module, region), Work.LOAD)  # from a panel
        self.unformed = {op.operands[0] for op in self.served}  # addresses that need no vector

    def bits(self, value: Value) -> int:
        """What a lane of a value takes in a register, once integers have been narrowed."""
        if value.type.is_int and value.type.bits == 64:
            return 32 if types.I32.holds(*self.ranges.of(value)) else 64
        return 32 if value.type is types.BOOL or value.type.is_pointer else value.type.bits

    def of(self, op: Op, *, is_masked: bool, is_divergent: bool) -> tuple[Work, int] | None:
        """The work and its bits in each lane, or None if it is what one thread would do."""
        code, uniformity = op.code, self.uniformity
        if code in (ops.LOAD, ops.STORE):
            work = self._access(op, is_masked or is_divergent, is_divergent)
            return work and (work, 8 * access_size(op))
        if code in ops.ATOMIC_ACCESSES:
            is_summed = code is ops.ATOMIC and uniformity.is_uniform(op.operands[0])
            return Work.ARITHMETIC if is_summed else Work.ATOMIC, op.type.bits
        if code is ops.CHECK:
            return None if self.is_regular(op.operands[0]) else (Work.CHECK, 32)
        if code is ops.ADDRESS:
            is_computed = uniformity.varies(op) and not self._is_interleaved(op)
            return (Work.ARITHMETIC, 32) if is_computed and op not in self.unformed else None
        if not (code.pure and op.operands and uniformity.varies(op)) or code in _FREE:
            return None
        if code is ops.WITHIN and self.is_regular(op):
            return None
        is_test = op.type is types.BOOL
        bits = max(map(self.bits, op.operands if is_test else (op, op.operands[-1])))
        return self._arithmetic(op, bits), bits

    def is_regular(self, condition: Value) -> bool:
        """Whether a condition depends on no more than the thread's place, as an edge's does."""
        if self.uniformity.is_uniform(condition):
            return True
        if not isinstance(condition, Op):
            return False
        if condition.code in (ops.AND, ops.OR, ops.NOT):
            return all(map(self.is_regular, condition.operands))
        is_test = condition.code in ops.COMPARISONS
        return is_test and not any(map(self.uniformity.varies, condition.operands))

    def _arithmetic(self, op: Op, bits: int) -> Work:
        code, last = op.code, op.operands[-1]
        if code is ops.MATH:
            return Work.FUNCTION
        if code in _ROOTS:
            return Work.DIVISION
        if code in (ops.FLOORDIV, ops.MOD):
            if self.uniformity.is_uniform(last):
                return Work.QUOTIENT if bits == 64 else Work.WIDE_ARITHMETIC
            return Work.REMAINDER if bits == 64 else Work.QUOTIENT
        if code is ops.CONVERT and op.type.is_float != last.type.is_float:
            is_wide = self.bits(last if op.type.is_float else op) == 64
            return Work.CONVERSION if is_wide else Work.ARITHMETIC
        is_compound = bits == 64 and op.type.is_int and code in _COMPOUND
        return Work.WIDE_ARITHMETIC if is_compound else Work.ARITHMETIC

    def _is_interleaved(self, pointer: Value) -> bool:
        """Whether the lanes are at one place in their own arrays, which lie side by side."""
        if pointer.type is not types.PRIVATE:
            return False
        if address := made_by(pointer, ops.ADDRESS):
            base, *terms = address.operands
            return self._is_interleaved(base) and all(map(self.uniformity.is_uniform, terms))
        return True

    def _access(self, op: Op, is_masked: bool, is_divergent: bool) -> Work | None:
        pointer, size = op.operands[0], access_size(op)
        stride, is_load = self.uniformity.stride(pointer), op.code is ops.LOAD
        if stride == 0:
            return None
        if self._is_interleaved(pointer):
            return Work.LOAD if is_load else Work.STORE
        if stride in (size, -size):
            return Work.LOAD if is_load else Work.MASKED_STORE if is_masked else Work.STORE
        if (work := self.served.get(op)) and not (work is Work.LOOKUP and is_masked):
            return work
        if not is_load:
            return Work.SCATTER
        if stride and 0 < stride <= _SHUFFLED * size and not is_masked:
            return Work.SHUFFLE
        if size < 4:
            return Work.MASKED_NARROW_GATHER if is_divergent else Work.NARROW_GATHER
        return Work.MASKED_GATHER if is_divergent else Work.GATHER
