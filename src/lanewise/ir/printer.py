"""Writes a module as text, in the newest version of the format. `parser` reads it back."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from lanewise.ir.nodes import Const, Function, Launch, Location, Module, Op, Region, Value, Var
from lanewise.ir.schedule import Schedule
from lanewise.ir.types import VOID

MAGIC = "lanewise-ir"
FORMAT_VERSION = 5


def print_module(module: Module, *, locations: bool = False) -> str:
    """The text of a module. Without `locations`, it also leaves out the module's origin."""
    header = {
        "rank": module.rank,
        "group": module.group,
        "math": module.math,
        "grid_limit": module.grid_limit,
        "inputs": [item._asdict() for item in module.inputs],
        **({} if module.interruptible else {"interruptible": False}),
    }
    origin, places = module.origin if locations else None, _Places()
    locate = places.number if locations else None
    head = [f"{MAGIC} {FORMAT_VERSION}", f"module {json.dumps(header, default=str)}"]
    if origin:
        double = origin.double and (origin.double[0], places.number(origin.double[1]))
        fields = origin._asdict() | {"double": double}
        if origin.lanes is None:
            del fields["lanes"]
        head.append(f"origin {json.dumps(fields)}")
    sites = [(message, locate and locate(where)) for message, where in module.launch.sites]
    launch = module.launch._asdict() | {"sites": tuple(sites)}
    decisions = [
        *_decisions("schedule", module.schedule._asdict(), Schedule._field_defaults),
        *_decisions("launch", launch, Launch._field_defaults),
    ]
    functions, names, lines = {}, _Names(), []
    for function in module.functions():
        functions[function] = "@" + names.fresh(function.name)
        lines += ["", *_Printer(functions, locate).function(function)]
    return "\n".join([*head, *places.lines, *decisions, *lines]) + "\n"


def _decisions(name: str, fields: dict[str, object], defaults: dict[str, object]) -> list[str]:
    made = {key: value for key, value in fields.items() if value != defaults[key]}
    return [f"{name} {json.dumps(made)}"] if made else []


def _number(value: float) -> str:
    return "-nan" if value != value and math.copysign(1, value) < 0 else repr(value)


class _Names(Counter[str]):
    def fresh(self, hint: str) -> str:
        hint = re.sub(r"\W+", "_", hint).strip("_").lstrip("0123456789")
        count = self[hint]
        self[hint] += 1
        return str(count) if not hint else f"{hint}.{count}" if count else hint


class _Places:
    def __init__(self) -> None:
        self.numbers: dict[Location, int] = {}
        self.lines: list[str] = []

    def number(self, location: Location | None) -> int | None:
        if location is not None and location not in self.numbers:
            fields = json.dumps([*location[:-1], self.number(location.caller)])
            self.numbers[location] = len(self.lines)
            self.lines.append(f"place {len(self.lines)} {fields}")
        return location and self.numbers[location]


class _Printer:
    def __init__(
        self, functions: dict[Function, str], locate: Callable[[Location], object] | None
    ) -> None:
        self.functions, self.locate = functions, locate
        self.fresh = _Names().fresh
        self.names: dict[Value, str] = {}
        self.labels: dict[Op, str] = {}
        self.lines: list[str] = []

    def function(self, function: Function) -> list[str]:
        head = f"function {self.functions[function]}({self.declare(function.params)}) {{"
        self.region(function.body, "  ")
        return [head, *self.lines, "}"]

    def declare(self, values: Sequence[Value]) -> str:
        parts = []
        for value in values:
            self.names[value] = "%" + self.fresh(value.name if isinstance(value, Var) else "")
            bounds = value.bounds if isinstance(value, Var) else None
            parts.append(f"{self.names[value]}: {value.type}" + (f" {[*bounds]}" if bounds else ""))
        return ", ".join(parts)

    def use(self, value: Value) -> str:
        if isinstance(value, Const):
            return f"{value.type}({_number(value.value)})"
        return self.names.get(value, "%undefined")

    def attribute(self, op: Op) -> str:
        if op.regions:
            label = self.labels.setdefault(op, f"^{len(self.labels)}")
            return f" {label} {json.dumps(op.attr)}" if op.attr else f" {label}"
        if op.attr is None:
            return ""
        match op.code.attribute:
            case "target":
                return " " + self.labels.get(op.attr, "^undefined")
            case "callee":
                return " " + self.functions[op.attr]
            case "table":
                return " " + json.dumps([op.attr.element.name, [*map(_number, op.attr.values)]])
        return " " + json.dumps(op.attr if op.code.attribute == "message" else [op.attr])

    def region(self, region: Region, indent: str) -> None:
        for op in region:
            operands = ", ".join(map(self.use, op.operands))
            results = self.declare(op.results if op.type is VOID else [op])
            line = f"{indent}{results}{' = ' if results else ''}{op.code.name}{self.attribute(op)}"
            line += f" {operands}" if operands else ""
            line += f" as ({self.declare(op.params)})" if op.params else ""
            line += f" at {self.locate(op.location)}" if self.locate and op.location else ""
            self.lines.append(line + (" {" if op.regions else ""))
            for inner in op.regions:
                self.region(inner, indent + "  ")
                self.lines.append(indent + ("}" if inner is op.regions[-1] else "} else {"))
