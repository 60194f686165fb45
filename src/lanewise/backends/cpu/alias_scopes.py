"""Tells LLVM that arguments do not overlap, where the interior of a kernel of one lane assumes it.

LLVM can then vectorise a loop along a row without testing each row for overlap first.
"""

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.interior import usual_path
from lanewise.backends.llvm.writer import Writer
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value, find
from lanewise.ir.types import PRIVATE


def alias_scopes(module: Module, writer: Writer, addresses: Addresses) -> dict[Op, str]:
    """The metadata that ends each load and store which has any. Each argument is a scope."""
    if not module.schedule.disjoint or module.schedule.lanes > 1:
        return {}
    domain = writer.distinct()
    scopes = {pointer: writer.distinct(domain) for pointer in module.arrays()}

    def apart_from_others(own: Value | None) -> str:
        others = ", ".join(scope for pointer, scope in scopes.items() if pointer is not own)
        return f", !noalias !{{{others}}}" + (f", !alias.scope !{{{scopes[own]}}}" if own else "")

    found = {}
    for op in find(usual_path(module.kernel.body), ops.LOAD, ops.STORE):
        roots = [*addresses.points_to.of(op.operands[0])]
        if op.operands[0].type is PRIVATE:
            found[op] = apart_from_others(None)
        elif len(roots) == 1 and roots[0] in scopes:
            found[op] = apart_from_others(roots[0])
    return found
