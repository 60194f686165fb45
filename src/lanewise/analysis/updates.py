"""Finds each `a[j] += v` that several threads may run on one element, and so lose updates."""

from lanewise.analysis.flow import Flow
from lanewise.ir import ops, types
from lanewise.ir.nodes import (
    Const,
    Location,
    Module,
    Op,
    Region,
    Value,
    Var,
    address_terms,
    made_by,
)

_THREAD_CODES = (
    ops.INDEX,
    ops.THREAD,
    ops.LANE,
    ops.WARP_ID,
    ops.GROUP_ID,
    ops.SCAN_WARP_WITH,
    ops.SCAN_GROUP_WITH,
)
_LOAD_CODES = (ops.LOAD,)


def lost_updates(module: Module) -> list[tuple[str, Location]]:
    flow = Flow(module.kernel.body)
    found: list[tuple[str, Location]] = []

    def codes(value: Value) -> set[ops.Opcode]:
        origins = (v.owner if isinstance(v, Var) else v for v in flow.slice(value))
        return {origin.code for origin in origins if isinstance(origin, Op)}

    def singles_out(condition: Value) -> bool:
        """Whether a condition may pick one thread, as `if i == 0` does."""
        if isinstance(condition, Var) and condition.owner and condition.owner.code is ops.IF:
            *then, otherwise = flow.sources(condition)
            if isinstance(otherwise, Const) and not otherwise.value:  # `a and b`
                return any(map(singles_out, [condition.owner.operands[0], *then]))
        used = codes(condition)
        return not used.isdisjoint(_THREAD_CODES) and used.isdisjoint(_LOAD_CODES)

    def complaint(pointer: Value, conditions: list[Value]) -> str | None:
        address = made_by(pointer, ops.ADDRESS)
        base = address.operands[0] if address else pointer
        terms = (
            [codes(base), *(codes(index) for index, _ in address_terms(address))]
            if address
            else [codes(base)]
        )
        own = [used for used in terms if not used.isdisjoint((*_THREAD_CODES, ops.ATOMIC))]
        if any(used.isdisjoint(_LOAD_CODES) or ops.ATOMIC in used for used in own):
            return None
        if own:
            return "was loaded from memory"
        return None if any(map(singles_out, conditions)) else "is the same for every thread"

    def visit(region: Region, conditions: list[Value]) -> None:
        for op in region:
            if op.code is ops.UPDATE and op.operands[0].type is not types.PRIVATE and op.location:
                if why := complaint(op.operands[0], conditions):
                    text = (
                        f"the index of {op.attr.template} {why}, and this update is not atomic, so "
                        "threads may lose each other's. Use lw.atomic.add(array, index, value)"
                    )
                    found.append((text, op.location))
            for inner in op.regions:
                visit(inner, [*conditions, *op.operands[:1]] if op.code is ops.IF else conditions)
            if op.code is ops.IF and any(inner[-1].attr is not op for inner in op.regions):
                conditions = [*conditions, op.operands[0]]

    visit(module.kernel.body, [])
    return found
