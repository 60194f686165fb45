"""Reads the text form of a module."""

import json
import re
from typing import Any

from lanewise.ir import ops, types
from lanewise.ir.nodes import (
    Function,
    Input,
    Location,
    Message,
    Module,
    Op,
    Region,
    Table,
    Value,
    Var,
    const,
)
from lanewise.ir.printer import FORMAT_VERSION, MAGIC
from lanewise.ir.verifier import InvalidIR, verify

MAX_DEPTH = 200

_SPACE = re.compile(r"(?:\s+|#[^\n]*)*")
_WORD = re.compile(r"[%@^]?[-+\w.]+")
_JSON = json.JSONDecoder()


def parse_module(text: str) -> Module:
    """Parse and verify. Anything wrong with the text raises InvalidIR."""
    parser = _Parser(text)
    try:
        module = parser.module()
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise parser.error(f"malformed text ({type(error).__name__}: {error})") from None
    verify(module)
    return module


def _location(fields: list[Any] | None) -> Location | None:
    return Location(*fields[:6], _location(fields[6])) if fields else None  # type: ignore[call-arg]


def _number(type_: types.Type, text: str) -> float:
    return float(text) if type_.is_float else int(text)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text.removeprefix("\ufeff"), 0
        self.names: dict[str, Any] = {}
        self.functions: dict[str, Function] = {}

    def error(self, complaint: str) -> InvalidIR:
        line = self.text.count("\n", 0, self.at) + 1
        return InvalidIR(f"line {line}: {complaint}")

    def skip(self) -> None:
        self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]

    def sees(self, token: str) -> bool:
        """Whether the current line goes on with `token`."""
        while self.text.startswith((" ", "\t"), self.at):
            self.at += 1
        return self.text.startswith(token, self.at)

    def accept(self, token: str) -> bool:
        found = self.sees(token)
        self.at += found * len(token)
        return found

    def expect(self, token: str) -> None:
        self.skip()
        if not self.accept(token):
            raise self.error(f"expected {token!r}")

    def word(self) -> str:
        self.skip()
        match = _WORD.match(self.text, self.at)
        if match is None:
            raise self.error("expected a name or a number")
        self.at = match.end()
        return match.group()

    def data(self) -> Any:
        self.skip()
        value, self.at = _JSON.raw_decode(self.text, self.at)
        return value

    def lookup(self, table: dict[str, Any], name: str) -> Any:
        if name not in table:
            raise self.error(f"{name} is not defined")
        return table[name]

    def module(self) -> Module:
        self.expect(MAGIC)
        if (version := self.word()) != str(FORMAT_VERSION):
            raise self.error(f"this release reads IR of version {FORMAT_VERSION}, not {version}")
        self.expect("module")
        header = self.data()
        while True:
            kernel = self.function()
            self.skip()
            if self.at == len(self.text):
                break
        inputs = tuple(Input(*fields) for fields in header.pop("inputs", ()))
        group = header.pop("group", None)
        return Module(kernel, inputs, group=group and tuple(group), **header)

    def function(self) -> Function:
        self.expect("function")
        name, self.names = self.word(), {}
        self.expect("(")
        params = self.define(self.declarations())
        self.expect(")")
        self.functions[name] = Function(name[1:].partition(".")[0], params, self.region(0))
        return self.functions[name]

    def declarations(self) -> list[tuple[str, Var]]:
        found: list[tuple[str, Var]] = []
        while self.sees("%"):
            name = self.word()
            self.expect(":")
            var = Var(self.lookup(types.BY_NAME, self.word()), name[1:].partition(".")[0])
            if self.sees("["):
                low, high = self.data()
                var.bounds = (int(low), int(high))
            found.append((name, var))
            self.accept(",")
        return found

    def define(self, declared: list[tuple[str, Var]], owner: Op | None = None) -> list[Var]:
        for name, var in declared:
            if name in self.names:
                raise self.error(f"{name} is defined twice")
            self.names[name], var.owner = var, owner
        return [var for _, var in declared]

    def region(self, depth: int) -> Region:
        if depth > MAX_DEPTH:
            raise self.error(f"constructs nest more than {MAX_DEPTH} deep")
        self.expect("{")
        region = []
        self.skip()
        while not self.accept("}"):
            region.append(self.operation(depth))
            self.skip()
        return region

    def operation(self, depth: int) -> Op:
        results = self.declarations()
        if results:
            self.expect("=")
        op = Op(self.lookup(ops.BY_NAME, self.word()))
        if op.code.effect == "construct":
            self.names[self.word()] = op
        else:
            op.attr = self.attribute(op.code)
        operands = []
        while not any(map(self.sees, ("\n", "\r", "#", "{", "}", "as ", "at "))):
            operands.append(self.operand())
            self.accept(",")
        op.operands = operands
        if self.accept("as ("):
            op.params = self.define(self.declarations(), op)
            self.expect(")")
        if self.accept("at "):
            op.location = _location(self.data())
        if op.code.effect == "construct":
            op.regions = [self.region(depth + 1)]
            if self.accept("else"):
                op.regions = [*op.regions, self.region(depth + 1)]
        op.results = self.define(results, op)
        if op.code.result != "void":
            ((name, var),) = results
            self.names[name], op.type, op.results = op, var.type, ()
        return op

    def attribute(self, code: ops.Opcode) -> Any:
        if code.attribute in ("target", "callee"):
            return self.lookup(
                self.names if code.attribute == "target" else self.functions, self.word()
            )
        if not self.sees("["):
            return None
        fields = self.data()
        if code.attribute == "message":
            return Message(fields[0], tuple(fields[1]), fields[2], fields[3])
        if code.attribute == "table":
            element = self.lookup(types.BY_NAME, fields[0])
            return Table(element, tuple(_number(element, text) for text in fields[1]))
        (value,) = fields
        return value

    def operand(self) -> Value:
        name = self.word()
        if name.startswith("%"):
            value: Value = self.lookup(self.names, name)
            return value
        type_ = self.lookup(types.BY_NAME, name)
        self.expect("(")
        value = const(type_, _number(type_, self.word()))
        self.expect(")")
        return value
