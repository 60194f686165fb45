"""Give a loop a copy for the usual case, in which none of its operands is broadcast.

Only data can tell that of a slice such as `x[:n]`, so its stride is a `select` of 0. The copy has
the constant stride, which vectors need. The original stays in an arm that is marked as rare.
"""

from collections.abc import Sequence

from lanewise.analysis.flow import defined_in
from lanewise.analysis.windows import has_windows
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Const, Module, Op, Region, Value, cost_of, find, i64, made_by
from lanewise.ir.rewriter import Rewriter

# A loop that costs more than this hides its gathers, and is slow to compile twice.
_MAX_COST = 200


def version_broadcasts(module: Module) -> Module:
    if not module.uses_arrays or has_windows(module):  # whose interior has no such select
        return module
    chosen = dict(_loops_in(module.kernel.body))
    return _Versioner(chosen).run(module) if chosen else module


def _loops_in(region: Region) -> list[tuple[Op, list[Op]]]:
    """The outermost loops worth copying, each with the selects that are the same all through it."""
    found = []
    for op in region:
        if op.code is ops.LOOP and cost_of([op]) <= _MAX_COST:
            inside = defined_in(op)
            strides = (stride for at in find([op], ops.ADDRESS) for stride in at.operands[2::2])
            selects = [*dict.fromkeys(filter(None, map(_broadcast_stride, strides)))]
            if selects and all(_is_invariant(one.operands[0], inside) for one in selects):
                found.append((op, selects))
                continue
        found += (pair for arm in op.regions for pair in _loops_in(arm))
    return found


def _broadcast_stride(stride: Value) -> Op | None:
    select = made_by(stride, ops.SELECT)
    is_one = select and select.operands[1] is i64(0) and isinstance(select.operands[2], Const)
    return select if is_one else None


def _is_invariant(value: Value, inside: set[Value]) -> bool:
    if value not in inside:
        return True
    is_pure = isinstance(value, Op) and value.code.pure
    return is_pure and all(_is_invariant(part, inside) for part in value.operands)  # type: ignore[attr-defined]


class _Versioner(Rewriter):
    def __init__(self, chosen: dict[Op, list[Op]]) -> None:
        super().__init__()
        self.chosen, self.strides = chosen, dict[Value, Value]()

    def operands(self, op: Op) -> list[Value]:
        return [self.strides.get(value) or self[value] for value in op.operands]

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        if op not in self.chosen:
            return super().copy_construct(op, operands)
        builder, inside = self.builder, defined_in(op)
        broadcasts: Value = FALSE
        for select in self.chosen[op]:
            broadcasts = self.emit(ops.OR, broadcasts, self.recompute(select.operands[0], inside))
        branch = builder.construct(ops.IF, broadcasts, results=[v.type for v in op.results])
        usual: dict[Value, Value] = {select: select.operands[2] for select in self.chosen[op]}
        for arm, strides in zip(branch.regions, ({}, usual), strict=True):
            with builder.inside(arm):
                if not strides:
                    builder.append(ops.RARE)
                self.strides = strides
                super().copy_construct(op, operands)
                if not builder.closed:
                    builder.jump(ops.EXIT, branch, *map(self.__getitem__, op.results))
        self.strides = {}
        self.bind(op.results, branch.results)
        if branch not in builder.exited:
            builder.jump(ops.UNREACHABLE)
