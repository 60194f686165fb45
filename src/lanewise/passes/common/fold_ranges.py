"""Use integer ranges: remove checks and branches that are settled, and simplify arithmetic.

That removes most checks for overflow, on the ground that no thread runs 2**54 rounds of loops.
"""

from lanewise.analysis.intervals import EITHER, NO
from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops, types
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import FALSE, Module, Op, Value, const, made_by
from lanewise.ir.rewriter import Rewriter

# A double holds every integer up to this.
_EXACT_IN_DOUBLE = 2**53


def fold_ranges(module: Module) -> Module:
    return _Folder(module).run(module)


class _Folder(Rewriter):
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.ranges = Ranges(module)

    def rewrite(self, op: Op) -> Value | None:
        operands, code = self.operands(op), op.code
        if (counter := counter_of(op)) and self.ranges.of(counter.more) == NO:
            self.bind(op.params, operands)
            self.pin_counter(op, more=FALSE)
            self.copy_as(ops.BLOCK, op, op.regions, ())
            return None
        if code is ops.IF or code is ops.CHECK:
            if (truth := self.ranges.operands(op)[0]) != EITHER:
                operands[0] = const(types.BOOL, truth[0])
        elif code is ops.RANGE or code is ops.ALLOCATE:  # a check on shapes may have fixed a size
            seen = zip(operands, self.ranges.operands(op), strict=True)
            operands = [const(v.type, low) if low == high else v for v, (low, high) in seen]
        elif code.pure and op.type.kind in "biu":
            low, high = self.ranges.of(op)
            if low == high:
                return const(op.type, low)
            if simpler := self.integer(op, operands):
                return simpler
        elif code is ops.CONVERT and (double := made_by(op.operands[0], ops.CONVERT)):
            source = double.operands[0]
            exact = max(map(abs, self.ranges.operands(double)[0])) <= _EXACT_IN_DOUBLE
            if source.type.is_int and double.type is types.F64 and op.type is types.F32 and exact:
                return self.builder.convert(self[source], op.type)
        return self.copy(op, operands)

    def integer(self, op: Op, operands: list[Value]) -> Value | None:
        builder, seen = self.builder, self.ranges.operands(op)
        match op.code:
            case ops.MIN | ops.MAX:
                for small in (0, 1):
                    if seen[small][1] <= seen[1 - small][0]:
                        return operands[small if op.code is ops.MIN else 1 - small]
            case ops.ABS if seen[0][0] >= 0:
                return operands[0]
            case ops.MOD if seen[0][0] >= 0 and seen[0][1] < seen[1][0]:
                return operands[0]
            case ops.FLOORDIV | ops.MOD if op.type.kind == "i" and min(seen[0][0], seen[1][0]) >= 0:
                unsigned = types.integer(op.type.bits, signed=False)
                result = builder.emit(op.code, *(builder.convert(v, unsigned) for v in operands))
                return builder.convert(result, op.type)
            case ops.CONVERT if op.type is types.I64 and op.operands[0].type.is_int:
                return self.widened(op.operands[0])
        return None

    def widened(self, narrow: Value) -> Value | None:
        """Redo in 64 bits a narrow sum of an index that cannot wrap, so that it stays linear."""
        if not isinstance(narrow, Op) or narrow not in self.ranges.exact:
            return None
        if narrow.code is ops.CONVERT and narrow.operands[0].type is types.I64:
            return self[narrow.operands[0]]
        if narrow.code not in (ops.ADD, ops.SUB, ops.MUL):
            return None
        wide = [*map(self.widened, narrow.operands)]
        if not any(wide):
            return None
        pairs = zip(wide, self.operands(narrow), strict=True)
        return self.emit(narrow.code, *(w or self.builder.convert(v, types.I64) for w, v in pairs))
