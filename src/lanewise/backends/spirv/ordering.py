"""Keeps a driver from regrouping a loop's float sums, since SPIR-V has no way to forbid it.

Each float that one round may hand to the next has its bits xor-ed with a zero that the driver
cannot see. It then finds no reduction to vectorise.
"""

from collections.abc import Collection, Iterator

from lanewise.analysis.flow import Flow
from lanewise.analysis.uses import closure
from lanewise.backends.gpu import is_ordered_step
from lanewise.backends.llvm.writer import Writer
from lanewise.backends.spirv.calls import call, spell
from lanewise.ir import ops, types
from lanewise.ir.nodes import Function, Op, Value, walk
from lanewise.ir.types import Type


def find_reductions(function: Function) -> set[tuple[Op, Value]]:
    """Find the uses to make opaque: by a `continue`, or by a store that updates a load."""
    flow, found = Flow(function.body), set[tuple[Op, Value]]()
    loops = (op for op in walk(function.body) if op.code is ops.LOOP)
    for op in {op for loop in loops for op in walk(loop.regions[0])}:
        if op.code is ops.CONTINUE:
            pairs = zip(op.attr.params, op.operands, strict=True)
            found |= {(op, value) for param, value in pairs if param in _terms(value, flow)}
        elif op.code is ops.STORE:
            terms = _terms(op.operands[1], flow)
            if any(isinstance(term, Op) and term.code is ops.LOAD for term in terms):
                found.add((op, op.operands[1]))
    return found


def _terms(value: Value, flow: Flow) -> Collection[Value]:
    """What a sum or product is made from. Empty if the value is neither."""

    def parts(term: Value) -> Iterator[Value]:
        if not isinstance(term, Op) or is_ordered_step(term) or term.code in (ops.SELECT, ops.NEG):
            yield from (origin for origin in flow.origins(term) if origin.type.is_float)

    found = closure([value] * value.type.is_float, parts)
    return found if any(isinstance(term, Op) and is_ordered_step(term) for term in found) else ()


def make_opaque(writer: Writer, type_: Type, value: str) -> str:
    word = f"i{type_.bits}"
    zero = writer.value(f"lshr i64 {call(writer, 'i64', 'get_group_id', (types.U32, '0'))}, 63")
    if type_.bits < 64:
        zero = call(writer, word, "convert_uint", (types.U64, zero))
    bits = writer.value(f"bitcast {spell(type_)} {value} to {word}")
    hidden = writer.value(f"xor {word} {bits}, {zero}")
    return writer.value(f"bitcast {word} {hidden} to {spell(type_)}")
