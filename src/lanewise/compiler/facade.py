"""Runs the frontend, the passes and a back end."""

import functools
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from lanewise.analysis.memory import written_inputs
from lanewise.analysis.updates import lost_updates
from lanewise.backends.cpu import llvm
from lanewise.backends.cpu.entry import ENTRY, write_kernel
from lanewise.backends.cpu.target import Target
from lanewise.binding import manifest
from lanewise.binding.descriptions import digest
from lanewise.binding.paths import Path
from lanewise.binding.requests import Request
from lanewise.compiler.artefact import Artefact, Site
from lanewise.errors import CompileError
from lanewise.frontend.translate import library_function, translate
from lanewise.ir import ops
from lanewise.ir.nodes import Function, Input, Module, walk
from lanewise.ir.printer import print_module
from lanewise.ir.types import Type
from lanewise.passes import pipelines
from lanewise.passes.context import Context, Facts, Machine
from lanewise.passes.pipelines import run_passes

# The compiler recurses on nested code, up to the frontend's limits.
_RECURSION_ROOM = 10_000
_RECURSION_LOCK = threading.RLock()


class Compilation(NamedTuple):
    artefact: Artefact
    objects: dict[Path, Any]
    source: str
    stages: dict[str, str]  # IR text, if it was asked for
    module: Module


@contextmanager
def _deep_recursion(name: str) -> Iterator[None]:
    with _RECURSION_LOCK:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _RECURSION_ROOM)
        try:
            yield
        except RecursionError:
            raise CompileError(
                f"{name} nests too deeply to compile\n  Split its longest expression into statements."
            ) from None
        finally:
            sys.setrecursionlimit(limit)


@functools.cache
def _resolve(name: str, operands: Sequence[Type], math: str) -> Function:
    module = Module(library_function(name, operands, math), (Input(""),) * len(operands), math=math)
    return run_passes(module, pipelines.LIBRARY, Context(_resolve)).kernel


def compile_kernel(
    request: Request, target: Target, *, small_grid: bool, lanes: int = 0, keep_ir: bool = False
) -> Compilation:
    """The facts about the arguments are taken from the request's own."""
    stages: dict[str, str] = {}

    def reached(stage: str, module: Module) -> Module:
        if keep_ir:
            stages[stage] = print_module(module)
        return module

    with _deep_recursion(request.function.__name__):
        module, observations, objects, warnings = translate(request)
        facts = Facts(manifest.facts(observations, objects), small_grid)
        machine = Machine(
            target.vector_bits, target.registers, target.has("f16c") or not target.is_x86
        )
        context = Context(_resolve, request.checks, facts, machine, lanes)
        module = run_passes(reached("frontend", module), pipelines.INLINE, context)
        warnings += lost_updates(module)
        module = reached("portable", run_passes(module, pipelines.PORTABLE, context))
        written = written_inputs(module)
        module = reached("optimised", run_passes(module, pipelines.OPTIMISE, context))
        cost = _cost(module)
        module = reached("lowered", run_passes(module, pipelines.CPU, context))
        code = write_kernel(module, target, context.lanes)
    symbol = f"lanewise_{digest((code.text, target))}"
    source = code.text.replace(ENTRY, f"@{symbol}")
    artefact = Artefact(
        tuple(observations),
        facts.inputs,
        written,
        tuple(dict.fromkeys((text, where._replace(caller=None)) for text, where in warnings)),
        tuple(
            Site(op.attr.template, op.attr.classes, op.attr.error, op.location) for op in code.sites
        ),
        context.lanes,
        module.group,
        cost,
        symbol,
        llvm.compile_object(source, target),
    )
    return Compilation(artefact, objects, source, stages, module)


def _cost(module: Module) -> int:
    every = [*walk(module.kernel.body)]
    if any(op.code in (ops.LOOP, ops.PRINT) for op in every):
        return 0
    return sum(op.code.cost for op in every) + 1
