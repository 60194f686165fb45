"""Writes a whole source text: definitions, functions, and the entry point."""

import importlib

from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import Entry
from lanewise.backends.source.dialect import Dialect, Word
from lanewise.backends.source.spelling import typedefs
from lanewise.backends.source.statements import Body
from lanewise.backends.source.unit import SourceUnit
from lanewise.ir.nodes import Function, Module
from lanewise.passes.context import Abilities

_DIALECTS = {"cuda": "cuda", "rocm": "hip", "opencl": "opencl", "metal": "metal"}


def _dialect(target: GpuTarget) -> Dialect:
    module = importlib.import_module(f"{__package__}.{_DIALECTS[target.kind]}")
    found: Dialect = module.dialect(target)
    return found


def abilities(target: GpuTarget) -> Abilities:
    return _dialect(target).abilities()


def _function(unit: SourceUnit, function: Function) -> list[str]:
    body = Body(unit, Module(function), {})
    name = unit.functions[function] = unit.names.fresh(function.name)
    result = "".join(unit.type(value.type) for value in function.body[-1].operands) or "void"
    params = ", ".join(f"{unit.type(p.type)} {body.texts[p]}" for p in function.params)
    return [f"{unit.dialect.function} {result} {name}({params}) {{", *body.write(), "}", ""]


def write(module: Module, entry: Entry, target: GpuTarget) -> str:
    dialect = _dialect(target)
    unit = SourceUnit(dialect, module.math)
    body = Body(unit, module, entry.alignments)
    *called, kernel = module.functions()
    functions = [line for function in called for line in _function(unit, function)]
    words = [Word(body.texts[p], unit.type(p.type), p.type.is_pointer) for p in kernel.params]
    statements, (before, first) = body.write(), dialect.heading(words, entry, target)
    lines = [
        *dialect.preamble,
        *typedefs(dialect),
        "",
        *unit.definitions.values(),
        "",
        *functions,
        *before,
        "{",
        *(f"    {line}" for line in first),
        *statements,
        "}",
    ]
    return "\n".join(lines) + "\n"
