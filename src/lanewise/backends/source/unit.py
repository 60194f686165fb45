"""What the functions of one source text share: names, helpers and constant tables."""

import re
import textwrap

from lanewise.backends.source.dialect import Dialect
from lanewise.backends.source.spelling import Names, float_bits, literal, type_name
from lanewise.ir.idioms import unsigned
from lanewise.ir.nodes import Function, Table
from lanewise.ir.types import CONSTANT, Type


class SourceUnit:
    def __init__(self, dialect: Dialect, math: str) -> None:
        self.dialect, self.math, self.names = dialect, math, Names()
        self.definitions: dict[str, str] = {}  # by name, each after those that it uses
        self.functions: dict[Function, str] = {}
        self._tables: dict[tuple[Type, tuple[str, ...]], str] = {}

    def type(self, type_: Type) -> str:
        return type_name(self.dialect, type_)

    def stored(self, type_: Type) -> str:
        """The type through which memory is read, which any other may overlap."""
        name = f"any_{self.type(type_)}"
        text = f"typedef {self.type(type_)} __attribute__((may_alias)) {name};"
        self.definitions.setdefault(name, text)
        return name

    def define(self, name: str, text: str) -> str:
        self.definitions.setdefault(name, f"{self.dialect.function} {text}")
        return name

    def intrinsic(self, *key: object, mode: str | None = None) -> str | None:
        """The dialect's template, if it has one. The helpers that it calls are then defined."""
        plain, known = " ".join(map(str, key)), self.dialect.intrinsics
        template = known.get(f"{plain} {mode}") or known.get(plain)
        self._define_helpers(template or "")
        return template

    def _define_helpers(self, text: str, own: str = "") -> None:
        for name in re.findall(r"\blw_\w+", text):
            if name != own and name not in self.definitions and name in self.dialect.helpers:
                self._define_helpers(self.dialect.helpers[name], name)
                self.definitions[name] = self.dialect.helpers[name]

    def table(self, table: Table) -> str:
        """Define a table once, and give its address. Floats are bits: C has no NaN literal."""
        held = unsigned(table.element) if table.element.is_float else table.element
        values = table.values
        if table.element.is_float:
            values = tuple(float_bits(table.element, value) for value in values)
        items = tuple(literal(self.dialect, held, value) for value in values)
        if (held, items) not in self._tables:
            name = self._tables[held, items] = self.names.fresh("table")
            head = self.dialect.storage[CONSTANT].format(type=held, name=name, size=len(items))
            rows = textwrap.indent(textwrap.fill(", ".join(items), 96), "    ")
            self.definitions[name] = f"{head} = {{\n{rows}\n}};"
        return f"(({self.type(CONSTANT)}){self._tables[held, items]})"
