"""The frontend's entry points: a kernel, or one library function, to IR."""

import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.capture import paths
from lanewise.capture.guard_sets import GuardSet
from lanewise.capture.guards import Guard
from lanewise.capture.paths import Path
from lanewise.capture.requests import Parameter, Request
from lanewise.capture.syntax_trees import NoSource, find_source
from lanewise.errors import CompileError, misuse
from lanewise.frontend import calls, captures, kinds, promotions, references
from lanewise.frontend.arrays import fixed_extents, meanings
from lanewise.frontend.context import Definition, Frame, PendingWarning, Unit
from lanewise.frontend.values import Array, Element, Number, Site, Static, Val, leaves
from lanewise.ir import ops, types
from lanewise.ir.nodes import Function, Location, Module, Origin, Var
from lanewise.support.diagnostics import report


class Translation(NamedTuple):
    module: Module
    guards: list[Guard]
    objects: dict[Path, Any]
    warnings: list[tuple[str, Location]]


def _root_frame(unit: Unit, function: Static) -> Frame:
    code = function.obj.__code__
    try:
        source, node = find_source(function.obj, trusted=function.path is None)
    except NoSource as missing:
        where = Location(code.co_filename, code.co_name, code.co_firstlineno, 0, -1, "")
        raise CompileError(report(missing.args[0], where, missing.args[1])) from None
    return Frame(unit, Definition(node, source, function), None)


def translate(request: Request, warp_size: int) -> Translation:
    """Translate a kernel. A captured number that sizes an `lw.local` must not be `changing`.

    It would move the array from registers or the stack to scratch memory.
    """
    made, unsized = _with_restarts(request, warp_size)
    if unsized and request.changing:
        _, anyway = _with_restarts(request._replace(changing=frozenset()), warp_size)
        for where in unsized - anyway:
            raise CompileError(report("this shape is needed at compile time", where))
    return made


def _with_restarts(request: Request, warp_size: int) -> tuple[Translation, set[Location | None]]:
    sites, fixing = None, 0
    while True:
        try:
            return _translate(request, warp_size, sites, fixing)
        except references.Restart as restart:
            sites = restart.references
        except fixed_extents.UnknownLength as error:
            if (fixing := fixing + 1) > max(fixed_extents.Fixed):
                raise CompileError(*error.args) from None


def _translate(
    request: Request, warp_size: int, sites: frozenset[Site] | None, fixing: int
) -> tuple[Translation, set[Location | None]]:
    function, names = request.function, tuple(p.name for p in request.parameters)
    module = Module(Function(function.__name__), (), request.rank or 1, None, request.math)
    unit = Unit(module, GuardSet(request.roots), names, request.changing, request.group, warp_size)
    unit.rank_is_open, unit.references = request.rank is None, sites
    unit.fixing = fixing
    for path in (paths.KERNEL, (*paths.KERNEL, ("attr", "__code__"))):
        unit.guard_set.add(path)
    unit.imported[paths.KERNEL] = kernel = Static(function, paths.KERNEL)
    frame = _root_frame(unit, kernel)
    module.kernel.body = frame.builder.region
    for position, parameter in enumerate(request.parameters):
        frame.variables[parameter.name] = _argument(frame, position, parameter)
    compiled = calls.finish(frame, module.kernel)
    references.check_snapshots(unit)
    meanings.check(unit)
    fixed_extents.check(frame)
    if unit.guessed_axis:  # what an axis means depends on the rank, which is now known
        return _translate(request._replace(rank=module.rank), warp_size, sites, fixing)
    unwanted = (w for w in compiled.warnings if w.kind not in unit.named_kinds)
    warnings = _one_a_line(promotions.one_for_each_cause(unwanted))
    read = warp_size if unit.reads_warp_size else None
    options = request.checks, request.independent, unit.uses_arrays, request.lanes
    module.origin = Origin(function.__name__, "frontend", read, unit.first_double, *options)
    made = Translation(module, [*unit.guard_set.guards.values()], unit.guard_set.objects, warnings)
    return made, unit.unsized_locals


def _argument(frame: Frame, position: int, parameter: Parameter) -> Val:
    path: Path = (("argument", position),)
    try:
        value = captures.load(frame, path, dynamic=not parameter.constant, cast=parameter.cast)
    except captures.BadObject as bad:
        where, error = bad.args
        name = paths.spell(where, frame.unit.parameters)
        raise misuse(type(error)(f"{frame.definition.name}: argument {name!r} {error}")) from None
    frame.unit.named_kinds.update(leaf.kind for leaf in leaves(value))
    annotation: Path = (("annotation", position),)
    if isinstance(value, Array) and annotation in frame.unit.guard_set.objects:
        dtype = frame.unit.guard_set.objects[annotation]
        classes = captures.element_of(frame, dtype, annotation).classes
        value = Array(value.parts, Element(value.tag.dtype, classes))
    return value


def _one_a_line(warnings: list[PendingWarning]) -> list[tuple[str, Location]]:
    found: dict[tuple[str, int], tuple[str, Location]] = {}
    placed = [(w.text, w.location) for w in warnings if w.location]
    for text, location in sorted(placed, key=lambda pair: (pair[1][:5], pair[0])):
        found.setdefault((location.file, location.line), (text, location))
    return [*found.values()]


def library_function(name: str, operands: Sequence[types.Type], math: str) -> Function:
    """Translate a function of the library for operands of these types. An i64 is an `int`."""
    from lanewise.library import FUNCTIONS

    function = getattr(importlib.import_module(f"lanewise.library.{FUNCTIONS[name]}"), name)
    unit = Unit(Module(Function(name), math=math), GuardSet({}), (), frozenset())
    frame = _root_frame(unit, Static(function))
    params = [Var(type_) for type_ in operands]
    arguments = [
        Number(p, kinds.INT if p.type is types.I64 else kinds.BY_NAME[p.type.name]) for p in params
    ]
    result = calls.call(frame, Static(function), arguments)
    frame.builder.jump(ops.RETURN, None, *(leaf.ir for leaf in leaves(result)))
    return Function(name, params, frame.builder.region)
