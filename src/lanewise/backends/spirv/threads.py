"""Writes a thread's indices, atomics, barriers and warp operations.

These name SPIR-V's instructions directly. LLVM's own atomic load becomes a plain one there, and its
fence orders no kind of memory.
"""

from collections.abc import Callable

from lanewise.backends.llvm.writer import Writer
from lanewise.backends.spirv.calls import Argument, call, spell
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op

# Scopes, then memory semantics, as the specification numbers them.
_DEVICE, _GROUP, _WARP = 1, 2, 3
_RELAXED, _SEQUENTIAL, _SHARED_MEMORY, _GLOBAL_MEMORY = 0, 0x10, 0x100, 0x200
_ORDERED = _SEQUENTIAL | _SHARED_MEMORY | _GLOBAL_MEMORY

_PLACES = {"thread": "get_local_id", "group": "get_group_id", "global": "get_global_id"}
_BITWISE = {"and": "And", "or": "Or", "xor": "Xor", "exchange": "Exchange"}


def _numbers(*numbers: int) -> list[Argument]:
    return [(types.I32, str(number)) for number in numbers]


def _hardware(writer: Writer, op: Op) -> str:
    place, axis = op.attr.split("_")
    return call(writer, "i64", _PLACES[place], (types.U32, str("xyz".index(axis))))


def _at(writer: Writer, op: Op, name: str, pointer: str, *rest: Argument) -> str:
    space = op.operands[0].type
    scope = _numbers(_GROUP if space is types.SHARED else _DEVICE, _RELAXED)
    place: Argument = ((space, op.type), pointer)
    return call(writer, spell(op.type), f"__spirv_Atomic{name}", place, *scope, *rest)


def _atomic(writer: Writer, op: Op, pointer: str, value: str) -> str:
    if op.attr == "add":
        name = "FAddEXT" if op.type.is_float else "IAdd"
    else:
        name = _BITWISE.get(op.attr) or ("S" if op.type.kind == "i" else "U") + op.attr.title()
    return _at(writer, op, name, pointer, (op.type, value))


def _compare_exchange(writer: Writer, op: Op, pointer: str, expected: str, new: str) -> str:
    rest = *_numbers(_RELAXED), (op.type, new), (op.type, expected)
    return _at(writer, op, "CompareExchange", pointer, *rest)


def _barrier(writer: Writer, scope: int) -> str:
    return call(writer, "void", "__spirv_ControlBarrier", *_numbers(scope, scope, _ORDERED))


def _ballot(writer: Writer, op: Op, condition: str) -> str:
    value, name = writer.value, "__spirv_GroupNonUniformBallot"
    words = call(writer, "<4 x i32>", name, *_numbers(_WARP), (types.BOOL, condition))
    low, high = (
        value(f"zext i32 {value(f'extractelement <4 x i32> {words}, i32 {k}')} to i64")
        for k in (0, 1)
    )
    return value(f"or i64 {low}, {value(f'shl i64 {high}, 32')}")


def _shuffle(writer: Writer, op: Op, word: str, lane: str) -> str:
    source = (types.U32, word), (types.U32, writer.value(f"trunc i64 {lane} to i32"))
    return call(writer, "i32", "__spirv_GroupNonUniformShuffle", *_numbers(_WARP), *source)


RULES: dict[ops.Opcode, Callable[..., str]] = {
    ops.HARDWARE: _hardware,
    ops.ATOMIC: _atomic,
    ops.COMPARE_EXCHANGE: _compare_exchange,
    ops.ATOMIC_LOAD: lambda writer, op, pointer: _at(writer, op, "Load", pointer),
    ops.FENCE: lambda writer, op: call(
        writer, "void", "__spirv_MemoryBarrier", *_numbers(_DEVICE, _ORDERED)
    ),
    ops.BARRIER: lambda writer, op: _barrier(writer, _GROUP),
    ops.WARP_BARRIER: lambda writer, op: _barrier(writer, _WARP),
    ops.BALLOT: _ballot,
    ops.SHUFFLE: _shuffle,
}
