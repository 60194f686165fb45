"""Checks the invariants of a module:

1. Every region ends in a jump, and has no other.
2. A value is defined once, and used only after its definition, in its region or one inside it.
3. Operands, results and attributes match the table of operations.
4. A jump names an enclosing construct (a loop, for `continue`) and carries the types it expects.
5. `return` ends a function's own region, and a call matches its callee. No call is recursive.
6. The 16-bit floats take part in no arithmetic, or in atomics.
7. The kernel's parameters have the types that its inputs declare, and an array of scalars has their
   size and alignment. Every axis is inside the launch's rank.
8. A kernel has at most one `chunk_loop`, in its own region. No jump passes an `unmasked`.
9. The schedule and the launch fit the kernel's group, rank and inputs.
10. A `range` begins a loop, on operands from outside it. Its guard follows, whose first arm is
    empty and whose second leaves the loop.
"""

import functools
import math
from collections.abc import Callable

from lanewise.ir import ops
from lanewise.ir.inputs import ArrayInput
from lanewise.ir.nodes import (
    Const,
    Function,
    Message,
    Module,
    Op,
    Region,
    Table,
    Trips,
    Value,
    receivers,
    types_of,
    walk,
)
from lanewise.ir.ops import Opcode
from lanewise.ir.types import BOOL, I32, I64, VOID, Type

_LONGEST_COMPLAINT = 500


class InvalidIR(ValueError):
    """A module, or its text, breaks a rule."""


def invalid(function: Function, op: Op, fault: str) -> InvalidIR:
    """The error for a fault of one operation."""
    line = f" (line {op.location.line})" if op.location else ""
    return InvalidIR(f"in {function.name}{line}: {op.code.name} {fault}"[:_LONGEST_COMPLAINT])


def _computes(type_: Type) -> bool:
    return type_.is_int or (type_.is_float and type_.bits > 16)


_CLASSES: dict[str, Callable[[Type], bool]] = {
    "N": _computes,
    "I": lambda t: t.is_int,
    "F": lambda t: t.is_float and t.bits > 16,
    "L": lambda t: t.is_int or t is BOOL,
    "S": lambda t: t.kind in "biuf",
    "P": lambda t: t.is_pointer,
    "A": lambda t: t is not VOID,
}
_ATTRIBUTES: dict[str, Callable[[object], bool]] = {
    "none": lambda a: a is None,
    "mode": lambda a: a in (None, "fused", "fast"),
    "number": lambda a: type(a) is int and a >= 0,
    "name": lambda a: isinstance(a, str),
    "stream": lambda a: a in (None, True),
    "message": lambda a: isinstance(a, Message),
    "callee": lambda a: isinstance(a, Function),
    "table": lambda a: isinstance(a, Table),
    "target": lambda a: isinstance(a, Op),
    "trips": lambda a: a is None or isinstance(a, Trips),
}


def verify(module: Module) -> None:
    """Raise InvalidIR at the first broken invariant."""
    declared = [type_ for item in module.inputs for type_ in item.param_types()]
    if declared != types_of(module.kernel.params):
        raise InvalidIR("the kernel's parameters do not match its inputs")
    for item in module.inputs:
        if isinstance(item, ArrayInput) and item.scalar:
            if not item.scalar.size == item.itemsize == item.alignment:
                raise InvalidIR(f"the input {item.name[:40]!r} is not laid out as {item.scalar}")
    if fault := _schedule_fault(module) or _launch_fault(module):
        raise InvalidIR(f"the schedule or launch of {module.kernel.name[:40]} {fault}")
    _Verifier(module).function(module.kernel)


def _schedule_fault(module: Module) -> str | None:
    schedule, threads = module.schedule, module.group and math.prod(module.group)
    lanes, tiling = schedule.lanes, schedule.tiling
    if lanes.bit_count() != 1:
        return "has a number of lanes that is no power of two"
    if tiling and (tiling.rows * tiling.length, tiling.lanes) != (threads, lanes):
        return "has a tiling that does not match the group and the lanes"
    if (threads or schedule.in_order) and (schedule.folded_row or schedule.tile_rows > 1):
        return "folds or tiles rows, though the threads are in groups or in order"
    if schedule.in_order and lanes > 1:
        return "runs threads in order, but several at a time"
    if schedule.block_rows > 1 and (threads or schedule.in_order or module.rank == 1):
        return "blocks rows, though there are none or the threads are in groups or in order"
    if schedule.axes and sorted(schedule.axes) != [*range(module.rank + bool(schedule.folded_row))]:
        return "has axes that are no order of the launch's"
    is_outer = schedule.tile_rows == 1 or schedule.tile_axis < module.rank - 1
    return None if is_outer else "tiles an axis that is not an outer one"


def _launch_fault(module: Module) -> str | None:
    launch = module.launch
    if launch.group and (not module.group or math.prod(launch.group) != math.prod(module.group)):
        return "has a group of another size than the kernel's"
    words = len(module.kernel.params)
    if len(launch.alignments) > len(module.inputs) or any(k >= words for k in launch.singles):
        return "speaks of an argument that the kernel lacks"
    return None


def _signature_fault(op: Op) -> str | None:
    if fault := _type_fault(op.code, op.type, *[value.type for value in op.operands]):
        return fault
    return None if _ATTRIBUTES[op.code.attribute](op.attr) else "has the wrong kind of attribute"


@functools.lru_cache(maxsize=4096)
def _type_fault(code: Opcode, result: Type, *operands: Type) -> str | None:
    pattern, types = code.operands, operands
    if pattern[-1:] == ["*"]:
        pattern = pattern[:-1]
        types = types[: len(pattern)]
    if len(pattern) != len(types):
        return f"takes {len(pattern)} operands"
    chosen: dict[str, Type] = {}
    for letter, type_ in zip([*pattern, code.result], [*types, result], strict=True):
        if letter in _CLASSES:
            fits = _CLASSES[letter](type_) and chosen.setdefault(letter, type_) is type_
        else:
            fits = type_.kind in "biuf" if letter == "?" else letter == type_.name
        if not fits:
            return f"cannot have the types {[*operands]} -> {result}"
    return None


def _special_fault(op: Op, module: Module) -> str | None:
    types = types_of(op.operands)
    match op.code:
        case ops.ADDRESS:
            indices, strides = types[1::2], types[2::2]
            if len(indices) != len(strides) or {*indices} - {I32, I64} or {*strides} - {I64}:
                return "needs pairs of an index and a stride"
        case ops.BITCAST if types[0].bits != op.type.bits:
            return "changes the width"
        case ops.ATOMIC if op.attr not in ops.ATOMICS or (
            op.type.is_float and op.attr in ("and", "or", "xor")
        ):
            return f"cannot {op.attr} {op.type}"
        case ops.ATOMIC_LOAD if op.type.bits < 32 and not op.type.is_int:
            return "needs an integer, or 32 or 64 bits"
        case ops.WARP_REDUCE | ops.WARP_SCAN if op.attr not in ops.COMBINERS:
            return f"cannot combine with {op.attr}"
        case ops.INDEX | ops.GRID_SIZE | ops.GROUP_ID | ops.THREAD if op.attr >= module.rank:
            return "names an axis that the launch lacks"
        case ops.CHECK | ops.PRINT if len(op.attr.classes) != len(types) - (op.code is ops.CHECK):
            return "has the wrong number of values for its message"
        case ops.CHUNK_LOOP if [o for o in module.kernel.body if o.code is op.code] != [op]:
            return "must be the only one, and in the kernel's own region"
        case ops.LOOP if types != types_of(op.params):
            return "starts with values that do not match its parameters"
        case ops.RANGE if types[0].kind != "i" or types_of(op.results) != [types[0], BOOL]:
            return "must take signed integers, and give one of them and a bool"
    expected = 2 if op.code is ops.IF else int(op.code.effect == "construct")
    return None if len(op.regions) == expected else "has the wrong number of regions"


def _range_fault(op: Op, owner: Op | None) -> str | None:
    if owner is None or owner.code is not ops.LOOP or owner.regions[0][0] is not op:
        return "is not the first operation of a loop"
    if any(value in owner.params for value in op.operands):
        return "has an operand that the loop changes"
    guard = owner.regions[0][1]
    if guard.code is not ops.IF or [*guard.operands] != [op.results[1]] or guard.results:
        return "is not followed by its guard"
    if len(guard.regions) != 2 or [inner.attr for inner in guard.regions[0]] != [guard]:
        return "has a guard that does not go on while there are items"
    jumps = [(inner.code, inner.attr) for inner in walk(guard.regions[1])]
    comes_back = (ops.EXIT, guard) in jumps or (ops.CONTINUE, owner) in jumps
    return "has a guard that does not leave once there are no items" if comes_back else None


class _Verifier:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.defined: set[Value] = set()
        self.stack: list[Function] = []  # the function that is being checked, after its callers
        self.returns: dict[Function, list[Type] | None] = {}

    def function(self, function: Function) -> list[Type] | None:
        """Check a function, and give the types that it returns."""
        if function in self.stack:
            raise InvalidIR(f"{function.name} calls itself")
        if function not in self.returns:
            self.stack.append(function)
            self.region(function.body, set(function.params), ())
            last = self.stack.pop().body[-1]
            self.returns[function] = types_of(last.operands) if last.code is ops.RETURN else None
        return self.returns[function]

    def region(self, region: Region, visible: set[Value], open_: tuple[Op, ...]) -> None:
        if not region or region[-1].code.effect != "jump":
            raise InvalidIR(f"a region of {self.stack[-1].name} does not end in a jump")
        added: list[Value] = []
        for op in region:
            if op in self.defined:
                fault: str | None = "appears twice"
            elif not all(isinstance(value, Const) or value in visible for value in op.operands):
                fault = "uses a value that is not in scope"
            elif op.code.effect == "jump" and op is not region[-1]:
                fault = "is not the last of its region"
            else:
                fault = _signature_fault(op) or _special_fault(op, self.module)
            if fault := fault or self.flow_fault(op, open_):
                raise invalid(self.stack[-1], op, fault)
            self.defined.add(op)
            visible.update(op.params)
            for inner in op.regions:
                self.region(inner, visible, (*open_, op))
            visible.difference_update(op.params)
            made = op.results if op.type is VOID else [op]
            added.extend(made)
            visible.update(made)
        visible.difference_update(added)

    def flow_fault(self, op: Op, open_: tuple[Op, ...]) -> str | None:
        types = types_of(op.operands)
        if op.code is ops.RETURN and open_:
            return "is inside a construct"
        if op.code is ops.RANGE:
            return _range_fault(op, open_[-1] if open_ else None)
        if op.code.attribute == "target":
            if op.attr not in open_ or (op.code is ops.CONTINUE and op.attr.code is not ops.LOOP):
                return "does not name a suitable enclosing construct"
            if any(passed.code is ops.UNMASKED for passed in open_[open_.index(op.attr) + 1 :]):
                return "passes an unmasked"
            if types != types_of(receivers(op)):
                return "carries the wrong types"
        if op.code.attribute == "callee":
            returned = self.function(op.attr)
            if returned is not None and returned != types_of(op.results):
                return f"does not match the results of {op.attr.name}"
            if op.code is ops.CALL and types != types_of(op.attr.params):
                return f"does not match the parameters of {op.attr.name}"
        return None
