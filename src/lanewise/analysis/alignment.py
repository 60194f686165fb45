"""The largest power of two, up to `LIMIT`, that each pointer and integer is a multiple of."""

from collections.abc import Mapping

from lanewise.abi.facts import WIDE_BYTES
from lanewise.analysis.flow import Flow
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Region, Value, Var, address_terms, walk

LIMIT = WIDE_BYTES


def parameter_alignments(module: Module) -> dict[Var, int]:
    """The alignment that the launch promises for each array's pointer and strides."""
    units = module.launch.alignments
    known = (array for array in module.arrays().values() if array.number < len(units))
    return {v: units[array.number] for array in known for v in (array.pointer, *array.strides)}


class Alignments:
    """Each value's alignment, lowered from the best case until stable, so loops lose nothing."""

    def __init__(self, body: Region, parameters: Mapping[Var, int]) -> None:
        flow, every = Flow(body), [*walk(body)]
        variables = [var for op in every if op.regions for var in (*op.params, *op.results)]
        self._known: dict[Value, int] = dict.fromkeys(variables, LIMIT)
        self._known.update(parameters.items())
        changed = True
        while changed:
            self._known.update((op, min(self._transfer(op), LIMIT)) for op in every)
            changed = False
            for var in variables:
                found = min(map(self.of, flow.sources(var)), default=LIMIT)
                changed |= found != self._known[var]
                self._known[var] = found

    def of(self, value: Value) -> int:
        if isinstance(value, Const) and not value.type.is_float:
            return min(value.value & -value.value or LIMIT, LIMIT)
        return self._known.get(value, 1)

    def _transfer(self, op: Op) -> int:
        if not (op.type.is_int or op.type.is_pointer):
            return 1
        known = [*map(self.of, op.operands)]
        match op.code:
            case ops.LOCAL | ops.ALLOCATE | ops.RESERVE | ops.SHARED | ops.TABLE:
                return LIMIT
            case ops.ADDRESS:
                return min(known[0], *(self.of(a) * self.of(b) for a, b in address_terms(op)))
            case ops.ADD | ops.SUB | ops.NEG | ops.ABS | ops.MIN | ops.MAX | ops.OR | ops.XOR:
                return min(known)
            case ops.SELECT:
                return min(known[1:])
            case ops.AND:
                return max(known)
            case ops.MUL:
                return known[0] * known[1]
            case ops.SHL if isinstance(count := op.operands[1], Const):
                return known[0] << count.value if 0 <= count.value < op.type.bits else LIMIT
            case ops.CONVERT if op.operands[0].type.is_int:
                return known[0]
        return 1
