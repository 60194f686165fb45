"""Reads the text form of a module, of any version so far. The text may come from anyone."""

from typing import Any

from lanewise.ir import json_values, ops, types, upgrade
from lanewise.ir.limits import MAX_CALLERS, MAX_DEPTH, MAX_OPERATIONS, MAX_TEXT, room_to_recurse
from lanewise.ir.nodes import Function, Location, Module, Op, Region, Var, const
from lanewise.ir.printer import FORMAT_VERSION, MAGIC
from lanewise.ir.scanner import Scanner
from lanewise.ir.verifier import InvalidIR, verify

_AFTER_OPERANDS = ("\n", "\r", "#", "{", "}", "as ", "at ")
# Of operands, declarations and places together, so that a refusal does not take long.
_MAX_ITEMS = 5 * MAX_OPERATIONS

Declared = list[tuple[str, Var]]


def parse_module(text: str) -> Module:
    """Parse and verify. Anything wrong with the text raises InvalidIR."""
    if len(text) > MAX_TEXT:
        raise InvalidIR(f"the text has {len(text):,} characters, and the most is {MAX_TEXT:,}")
    parser = _Parser(text)
    try:
        module = parser.module()
    except (ValueError, RecursionError) as error:
        fault = error if isinstance(error, ValueError) else "a JSON value nests too deeply"
        raise InvalidIR(f"line {parser.scanner.line}: {fault}") from None
    with room_to_recurse():
        verify(module)
    return module


class _Parser:
    def __init__(self, text: str) -> None:
        self.scanner, self.version, self.items = Scanner(text), 0, 0
        self.places: list[tuple[Location, int]] = []  # each with the length of its chain
        self.names: dict[str, Any] = {}
        self.functions: dict[str, Function] = {}
        # With calls inlined: the operations and the depth of the current function, and of each.
        self.size = self.depth = 0
        self.measures: dict[Function, tuple[int, int]] = {}

    def module(self) -> Module:
        scanner = self.scanner
        scanner.expect(MAGIC)
        if (version := scanner.word()) not in map(str, range(1, FORMAT_VERSION + 1)):
            raise ValueError(
                f"this release reads IR up to version {FORMAT_VERSION}, not {version[:9]}"
            )
        self.version = int(version)
        if is_old := self.version < 4:
            scanner.text = upgrade.without_updates(scanner.text)
        scanner.expect("module")
        fields, header_end = json_values.header(scanner.data()), scanner.at
        has_origin = scanner.begins("origin")
        origin, origin_end = scanner.data() if has_origin else None, scanner.at
        self.read_places()
        if scanner.begins("schedule"):
            fields["schedule"] = json_values.schedule(scanner.data())
        if scanner.begins("launch"):
            fields["launch"] = json_values.launch(scanner.data(), self.location)
        kernel = self.function()
        while scanner.skip():
            kernel = self.function()
        # These refer to what follows them. Going back makes a complaint name the right line.
        scanner.at = header_end
        if is_old:
            fields["inputs"] = upgrade.inputs(fields["inputs"], origin, kernel.params)
        fields["inputs"] = tuple(map(json_values.typed_input, fields["inputs"]))
        if has_origin:
            scanner.at = origin_end
            fields["origin"] = json_values.origin(origin, self.location)
            kernel.name = fields["origin"].name
        return Module(kernel, **fields)

    def count(self) -> None:
        self.items += 1
        if self.items > _MAX_ITEMS:
            raise ValueError(f"there are more than {_MAX_ITEMS:,} values and places")

    def read_places(self) -> None:
        scanner = self.scanner
        while scanner.begins("place"):
            self.count()
            if scanner.word() != str(len(self.places)):
                raise ValueError("places must be numbered in order, from 0")
            fields = scanner.data()
            place = json_values.location(fields, self.location)
            length = self.places[fields[-1]][1] + 1 if place.caller else 1
            if length > MAX_CALLERS:
                raise ValueError(f"a place has more than {MAX_CALLERS} callers")
            self.places.append((place, length))

    def location(self, value: Any) -> Location | None:
        if value is None:
            return None
        if self.version == 1:  # which has no table of places, so that callers nest
            return json_values.location(value, self.location)
        if type(value) is not int or not 0 <= value < len(self.places):
            raise ValueError("a location must be the number of an earlier place")
        return self.places[value][0]

    def function(self) -> Function:
        scanner = self.scanner
        scanner.expect("function")
        name, self.names, self.size, self.depth = scanner.word(), {}, 0, 0
        if not name.startswith("@") or name in self.functions:
            raise ValueError("a function needs a name of its own that begins with @")
        scanner.expect("(")
        params = self.define(self.declarations())
        scanner.expect(")")
        function = self.functions[name] = Function(name[1:].partition(".")[0], params, self.body())
        self.measures[function] = self.size, self.depth
        return function

    def declarations(self) -> Declared:
        scanner, found = self.scanner, []
        while scanner.sees("%"):
            self.count()
            name = scanner.word()
            scanner.expect(":")
            var = Var(scanner.lookup(types.BY_NAME), name[1:].partition(".")[0])
            if var.type is types.VOID:
                raise ValueError("a value cannot have the type void")
            var.bounds = json_values.bounds(scanner.data()) if scanner.sees("[") else None
            found.append((name, var))
            scanner.accept(",")
        return found

    def define(self, declared: Declared, owner: Op | None = None) -> list[Var]:
        for name, var in declared:
            if name in self.names:
                raise ValueError(f"{name[:40]} is defined twice")
            self.names[name], var.owner = var, owner
        return [var for _, var in declared]

    def body(self) -> Region:
        """Read a function's body, without recursion, so that nesting cannot exhaust the stack."""
        scanner, body, inside = self.scanner, list[Op](), list[tuple[Op, Declared]]()
        scanner.expect("{")
        while True:
            if not scanner.begins("}"):
                op, results = self.operation(len(inside))
                (inside[-1][0].regions[-1] if inside else body).append(op)
                if op.code.effect == "construct":
                    self.open_region(op)
                    inside.append((op, results))
                else:
                    self.give(op, results)
            elif not inside:
                return body
            elif len(inside[-1][0].regions) == 1 and scanner.accept("else"):
                self.open_region(inside[-1][0])
            else:
                self.give(*inside.pop())

    def open_region(self, op: Op) -> None:
        self.scanner.expect("{")
        op.regions = [*op.regions, []]

    def give(self, op: Op, results: Declared) -> None:
        op.results = self.define(results, op)
        if op.code.result != "void":
            if len(results) != 1:
                raise ValueError(f"{op.code} gives one value")
            ((name, var),) = results
            self.names[name], op.type, op.results = op, var.type, ()

    def operation(self, depth: int) -> tuple[Op, Declared]:
        scanner, results = self.scanner, self.declarations()
        if results:
            scanner.expect("=")
        op = Op(scanner.lookup(ops.BY_NAME))
        if op.code.effect == "construct":
            if not (label := scanner.word()).startswith("^"):
                raise ValueError(f"{op.code} needs a label that begins with ^")
            self.names[label] = op
        op.attr = self.attribute(op.code)
        self.measure(op, depth)
        operands = []
        while not scanner.sees(_AFTER_OPERANDS):
            operands.append(self.operand())
            scanner.accept(",")
        op.operands = operands
        if scanner.accept("as ("):
            op.params = self.define(self.declarations(), op)
            scanner.expect(")")
        if scanner.accept("at "):
            op.location = self.location(scanner.data())
        return op, results

    def measure(self, op: Op, depth: int) -> None:
        size, inner = self.measures[op.attr] if op.code.attribute == "callee" else (0, 0)
        self.size, self.depth = self.size + size + 1, max(self.depth, depth + inner + 1)
        self.count()
        if self.size > MAX_OPERATIONS:
            raise ValueError(f"with its calls, a function has over {MAX_OPERATIONS:,} operations")
        if self.depth > MAX_DEPTH:
            raise ValueError(f"constructs and calls nest more than {MAX_DEPTH} deep")

    def attribute(self, code: ops.Opcode) -> Any:
        scanner = self.scanner
        if code.attribute in ("target", "callee"):
            return scanner.lookup(self.names if code.attribute == "target" else self.functions)
        return json_values.attribute(code.attribute, scanner.data()) if scanner.sees("[") else None

    def operand(self) -> Any:
        scanner = self.scanner
        self.count()
        if scanner.skip() and scanner.sees("%"):
            return scanner.lookup(self.names)
        type_ = scanner.lookup(types.BY_NAME)
        scanner.expect("(")
        value = const(type_, json_values.number(type_, scanner.word()))
        scanner.expect(")")
        return value
