"""Remove what no effect depends on: operations, loop parameters, results and whole branches.

A loop always stays, since it may not end.
"""

from collections.abc import Container

from lanewise.analysis.flow import Flow
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Value, Var, handed_over, receivers


def eliminate_dead_code(module: Module) -> Module:
    body = module.kernel.body
    flow, parents = Flow(body), {}
    needed: list[Value | None] = []

    def scan(region: Region, parent: Op | None) -> None:
        for op in region:
            parents[op] = parent
            removable = op.code.effect in ("pure", "read", "construct") and op.code is not ops.LOOP
            if not removable and not (op.code is ops.EXIT and op.attr is parent):
                needed.append(op)
            for inner in op.regions:
                scan(inner, op)

    scan(body, None)
    live = set[Value | None]([None])  # None is the parent of the kernel's own operations
    while needed:
        if (value := needed.pop()) in live:
            continue
        live.add(value)
        if isinstance(value, Op):
            needed.append(parents[value])
            needed += () if receivers(value) else value.operands
        elif isinstance(value, Var) and value.owner:
            needed += (value.owner, *flow.sources(value))
    _sweep(body, live)
    return module.with_body(body)


def _sweep(region: Region, live: Container[Value | None]) -> None:
    region[:] = [op for op in region if op in live or op.code.effect == "jump"]
    for op in region:
        if receivers(op):
            op.operands = [value for var, value in handed_over(op) if var in live]
        if op.regions:
            for inner in op.regions:
                _sweep(inner, live)
            op.params = [var for var in op.params if var in live]
            op.results = [var for var in op.results if var in live]
