"""Tells how far a module that came from text has been compiled, and whether it can go on."""

from collections.abc import Container

from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.ir import ops
from lanewise.ir.nodes import Launch, Module, Op, const, types_of, walk
from lanewise.ir.schedule import Schedule
from lanewise.ir.types import CONSTANT, GENERIC, I64
from lanewise.ir.verifier import InvalidIR, invalid

# Only the passes for one target make these.
_LOWERED = frozenset(
    {
        *(ops.INTERIOR, ops.ROW_LENGTH, ops.SCRATCH, ops.HARDWARE, ops.SHARED_REGION),
        *(ops.BARRIER_ANY, ops.QUIT_GROUP, ops.QUIT_WARP, ops.SAME_IN_GROUP, ops.SAME_IN_WARP),
        *(ops.POINTER_BITS, ops.CHUNK_LOOP, ops.CHUNK_SIZE, ops.UNMASKED),
        *(ops.HEAP_SLOTS, ops.GROW, ops.SIZED_SLOT, ops.PRIVATISE, ops.MAY_REPEAT, ops.ALONE),
    }
)
_IN_GROUPS = (ops.SHARED, ops.GROUP_ID, ops.THREAD, ops.WARP_ID, ops.LANE)


def stage_of(module: Module) -> str:
    """A module's stage. One without an origin is taken for the earliest that it can be."""
    codes = {op.code for op in module.operations()}
    is_specialised = module.grid_limit != EXTENT_LIMIT or any(
        p.bounds for p in module.kernel.params
    )
    is_specialised |= (module.schedule, module.launch) != (Schedule(), Launch())
    is_specialised |= not codes.isdisjoint((ops.SLOT, ops.RESERVE))
    least = "lowered" if codes & _LOWERED else "optimised" if is_specialised else "frontend"
    if module.origin is None:
        return least
    stage = module.origin.stage
    is_untouched = not codes.isdisjoint((ops.CALL, ops.ARGUMENT, *ops.UNBOUNDED))
    is_untouched |= not codes.isdisjoint((ops.TO_TOKEN, ops.FROM_TOKEN))
    is_untouched |= any(GENERIC in types_of(op.operands) for op in module.operations())
    if (stage in ("frontend", "portable") and least != "frontend") or (
        stage == "portable" and is_untouched
    ):
        raise InvalidIR(f"its operations are not those of the stage {stage!r}")
    return stage


def check_portable(module: Module, library: Container[str]) -> None:
    """Check the rules that the frontend keeps besides the verifier's, and that passes rely on.

    `library` has the names that a `math` operation may give.
    """
    kernel = module.kernel
    if fault := _interface_fault(module):
        raise InvalidIR(f"{kernel.name} {fault}")
    for function in module.functions():
        for op in walk(function.body):
            fault = _form_fault(op) or _group_fault(op, module) or _value_fault(op, module)
            if op.code is ops.MATH and (op.attr not in library or not op.operands):
                fault = f"names {op.attr[:40]!r}, which the library lacks for these operands"
            if fault:
                raise invalid(function, op, fault)


def _interface_fault(module: Module) -> str | None:
    if module.kernel.body[-1].operands:
        return "returns a value"
    takes_pointer = any(param.type.is_pointer for param in module.scalars().values())
    return "takes a pointer that is not an array's" if takes_pointer else None


def _form_fault(op: Op) -> str | None:
    code, results = op.code, types_of(op.results)
    if op.params and code is not ops.LOOP:
        return "has parameters"
    if code.attribute == "callee" and code is not ops.CALL:
        wanted = [*results, *types_of(op.operands)]
        if not results or wanted[: 2 * len(results)] != 2 * results:
            return "does not give what it takes"
        return None if types_of(op.attr.params) == wanted else "does not match its operator"
    if code in (ops.BROADCAST, ops.GROUP_SHUFFLE):
        return None if types_of(op.operands) == [*results, I64] else "does not give what it takes"
    may_have_results = op.regions or code in (ops.CALL, ops.RANGE)
    return "gives no value" if results and not may_have_results else None


def _group_fault(op: Op, module: Module) -> str | None:
    if not module.group and (op.code.effect == "convergent" or op.code in _IN_GROUPS):
        return "needs a group"
    lanes = (module.origin and module.origin.warp_size) or 32
    return f"is not for warps of {lanes}" if op.code is ops.LANE and op.attr != lanes else None


def _value_fault(op: Op, module: Module) -> str | None:
    params = module.kernel.params
    match op.code:
        case ops.ARGUMENT if op.attr >= len(params) or params[op.attr].type is not op.type:
            return "does not match a parameter of the kernel"
        case ops.TO_GENERIC if op.operands[0].type in (GENERIC, CONSTANT):
            return "must take a global, shared or private pointer"
        case ops.TO_TOKEN if not (op.operands[0].type is I64 or op.operands[0].type.is_pointer):
            return "must take a pointer or an i64"
        case ops.FROM_TOKEN if op.type not in (GENERIC, I64):
            return "must give a generic pointer or an i64"
        case ops.RANGE if op.operands[2] is const(op.operands[2].type, 0):
            return "has a step of 0"
        case ops.LOCAL | ops.ALLOCATE if op.attr >= EXTENT_LIMIT:
            return "is too large"
        case ops.CHECK | ops.PRINT if any(value.type.is_pointer for value in op.operands):
            return "reports a pointer"
        case ops.CHECK | ops.PRINT if bool(op.attr.error) is not (op.code is ops.CHECK):
            return "must name an exception if it is a check, and only then"
    if op.code not in (ops.ADDRESS, ops.SELECT, ops.TO_GENERIC, ops.FROM_TOKEN):
        if op.type is GENERIC or (op.code.pure and GENERIC in types_of(op.operands)):
            return "cannot give or take a generic pointer"
    if op.code in ops.WRITES and op.operands[0].type is CONSTANT:
        return "writes to a table"
    return None
