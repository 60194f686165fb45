"""Remove what no effect depends on: operations, loop parameters, results and whole branches.

A loop always stays, since it may not end.
"""

from lanewise.analysis.flow import Flow
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Value, Var


def eliminate_dead_code(module: Module) -> Module:
    body = module.kernel.body
    flow, parents = Flow(body), {}
    stack: list[Value] = []

    def scan(region: Region, parent: Op | None) -> None:
        for op in region:
            parents[op] = parent
            removable = op.code.effect in ("pure", "read", "construct") and op.code is not ops.LOOP
            if not removable and not (op.code is ops.EXIT and op.attr is parent):
                stack.append(op)
            for inner in op.regions:
                scan(inner, op)

    scan(body, None)
    live: set[Value] = set()
    while stack:
        value = stack.pop()
        if value in live:
            continue
        live.add(value)
        if isinstance(value, Op):
            if value.code is not ops.LOOP and value.code.attribute != "target":
                stack += value.operands
            stack += filter(None, [parents[value]])
        elif isinstance(value, Var) and value.owner:
            stack += [value.owner, *flow.sources(value)]
    _sweep(body, live)
    return module.with_body(body)


def _sweep(region: Region, live: set[Value]) -> None:
    region[:] = [op for op in region if op in live or op.code.effect == "jump"]
    for op in region:
        if op.code.attribute == "target":
            variables = op.attr.results if op.code is ops.EXIT else op.attr.params
            op.operands = [v for v, var in zip(op.operands, variables, strict=True) if var in live]
        elif op.regions:
            for inner in op.regions:
                _sweep(inner, live)
            if op.code is ops.LOOP:
                op.operands = [
                    v for v, var in zip(op.operands, op.params, strict=True) if var in live
                ]
            op.params = [var for var in op.params if var in live]
            op.results = [var for var in op.results if var in live]
