"""Remove what no effect depends on: operations, loop parameters, results and whole branches.

A loop always stays, since it may not end.
"""

from collections.abc import Container, Iterator

from lanewise.analysis.flow import Flow
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Value, Var, receivers


def eliminate_dead_code(module: Module) -> Module:
    body = module.kernel.body
    flow, parents = Flow(body), {}
    needed: list[Value] = []

    def scan(region: Region, parent: Op | None) -> None:
        for op in region:
            parents[op] = parent
            removable = op.code.effect in ("pure", "read", "construct") and op.code is not ops.LOOP
            if not removable and not (op.code is ops.EXIT and op.attr is parent):
                needed.append(op)
            for inner in op.regions:
                scan(inner, op)

    def needs(value: Value) -> Iterator[Value]:
        if isinstance(value, Op):
            if not receivers(value):
                yield from value.operands
            if parent := parents[value]:
                yield parent
        elif isinstance(value, Var) and value.owner:
            yield value.owner
            yield from flow.sources(value)

    scan(body, None)
    _sweep(body, closure(needed, needs))
    return module.with_body(body)


def _sweep(region: Region, live: Container[Value]) -> None:
    region[:] = [op for op in region if op in live or op.code.effect == "jump"]
    for op in region:
        if variables := receivers(op):
            op.operands = [v for v, var in zip(op.operands, variables, strict=True) if var in live]
        if op.regions:
            for inner in op.regions:
                _sweep(inner, live)
            op.params = [var for var in op.params if var in live]
            op.results = [var for var in op.results if var in live]
