"""Writes storage, addresses, loads and stores. A pointer counts in bytes."""

from lanewise.backends.llvm.spelling import constant_array
from lanewise.backends.llvm.writer import Writer
from lanewise.backends.spirv.calls import SPACES, spell
from lanewise.ir import types
from lanewise.ir.nodes import Const, Op, Table, address_terms
from lanewise.ir.types import Type

_ALIGNMENT = 16


def _held(type_: Type) -> str:
    """Spell the type that a value has in memory, where a SPIR-V bool has no size."""
    return "i8" if type_ is types.BOOL else spell(type_)


class Accesses:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._tables: dict[Table, str] = {}

    def _global(self, space: Type, definition: str) -> str:
        text = f"internal addrspace({SPACES[space]}) {definition}, align {_ALIGNMENT}"
        return self.writer.data("@" + self.writer.fresh(space.name)[1:], text)

    def table(self, table: Table) -> str:
        if table not in self._tables:
            element = types.U8 if table.element is types.BOOL else table.element
            definition = constant_array(element, table.values)
            self._tables[table] = self._global(types.CONSTANT, definition)
        return self._tables[table]

    def shared(self, op: Op) -> str:
        (size,) = op.operands
        assert isinstance(size, Const)
        return self._global(types.SHARED, f"global [{max(size.value, 1)} x i8] undef")

    def local(self, size: int, type_: Type) -> str:
        if type_ is types.VOID:
            return self.writer.slot(f"[{max(size, 1)} x i8]", _ALIGNMENT)
        return self.writer.slot(_held(type_))

    def offset(self, space: Type, base: str, distance: str) -> str:
        return self.writer.value(f"getelementptr i8, {spell(space)} {base}, i64 {distance}")

    def address(self, op: Op, *operands: str) -> str:
        value, total = self.writer.value, ""
        terms = zip(address_terms(op), operands[1::2], operands[2::2], strict=True)
        for (index, _), position, stride in terms:
            if index.type.bits < 64:
                position = value(f"sext {spell(index.type)} {position} to i64")
            term = value(f"mul i64 {position}, {stride}")
            total = value(f"add i64 {total}, {term}") if total else term
        return self.offset(op.type, operands[0], total) if total else operands[0]

    def pointer_bits(self, op: Op, pointer: str) -> str:
        return self.writer.value(f"ptrtoint {spell(op.operands[0].type)} {pointer} to i64")

    def _place(self, op: Op, pointer: str, type_: Type) -> str:
        # No hardware streams less than a word, and Intel's compiler crashes on a streamed bool.
        hint = ", !nontemporal !{i32 1}" if op.attr and type_.size >= 4 else ""
        return f"{spell(op.operands[0].type)} {pointer}, align {type_.size}{hint}"

    def load(self, op: Op, pointer: str) -> str:
        found = self.writer.value(f"load {_held(op.type)}, {self._place(op, pointer, op.type)}")
        return self.writer.value(f"icmp ne i8 {found}, 0") if op.type is types.BOOL else found

    def store(self, op: Op, pointer: str, value: str) -> None:
        type_ = op.operands[1].type
        if type_ is types.BOOL:
            value = self.writer.value(f"zext i1 {value} to i8")
        self.writer.do(f"store {_held(type_)} {value}, {self._place(op, pointer, type_)}")
