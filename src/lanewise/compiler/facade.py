"""Runs the frontend, the passes and a back end.

`make_portable` does all that needs the Python function. `finish` does all that needs the target.
"""

import functools
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from lanewise.abi.cpu_target import Target
from lanewise.abi.facts import Detail
from lanewise.abi.launches import Report, Site
from lanewise.abi.targets import GpuTarget, is_remote
from lanewise.analysis.groups import WARP_SIZE, check_convergence
from lanewise.analysis.points_to import written_inputs
from lanewise.analysis.sharing.hazards import Shared
from lanewise.capture.inspection import needed
from lanewise.capture.paths import Path
from lanewise.capture.requests import Request
from lanewise.compiler.artefact import Artefact
from lanewise.compiler.portable import Portable, facts_fit, kind_of, warp_size_of
from lanewise.errors import CompileError, DeviceError, is_compiler_fault
from lanewise.frontend.translate import library_function, translate
from lanewise.ir import ops
from lanewise.ir.inputs import ScalarInput
from lanewise.ir.limits import room_to_recurse
from lanewise.ir.nodes import Function, Location, Message, Module, cost_of
from lanewise.ir.remarks import Remark, collecting
from lanewise.ir.types import GLOBAL, Type
from lanewise.library import FUNCTIONS
from lanewise.passes import pipelines
from lanewise.passes.context import Context, Facts
from lanewise.passes.manager import run_passes
from lanewise.support.diagnostics import report
from lanewise.support.float_mode import default_float_mode
from lanewise.support.garbage import seldom_collected

if TYPE_CHECKING:
    from lanewise.compiler.cpu import CpuBackEnd
    from lanewise.compiler.gpu import GpuBackEnd
    from lanewise.compiler.trace import Trace

T = TypeVar("T")


class Compilation(NamedTuple):
    artefact: Artefact
    portable: Portable
    source: str
    module: Module  # optimised
    lowered: Module
    target: Target | GpuTarget
    facts: Facts
    stages: dict[str, str]  # IR text, if it was traced
    remarks: Sequence[Remark]  # if it was traced

    @property
    def objects(self) -> dict[Path, Any]:
        return self.portable.objects


def guarded(name: str, work: Callable[[], T]) -> T:
    """Make room to recurse, and keep the compiler's own frames out of what the user sees."""
    with room_to_recurse(), default_float_mode(), seldom_collected():
        try:
            return work()
        except RecursionError:
            advice = "Split its longest expression into statements."
            failure: Exception = CompileError(f"{name} nests too deeply to compile\n  {advice}")
        except MemoryError:
            failure = CompileError(f"there is not enough memory to compile {name}")
        except Exception as error:
            failure = error
            if is_compiler_fault(error):
                if os.environ.get("LANEWISE_VERIFY"):
                    raise
                failure = CompileError(
                    f"the compiler failed on {name}, which is a bug in Lanewise: {error!r}\n"
                    '  device="python" can still run it, and LANEWISE_VERIFY=1 shows the cause.'
                )
    failure.__context__ = None
    raise failure.with_traceback(None)


def compile_kernel(
    request: Request, target: Target | GpuTarget, *, small_grid: bool, detail: Detail = Detail.EXACT
) -> Compilation:
    """Translate and finish a kernel, on the facts of the request's own arguments."""
    start, portable = time.perf_counter(), make_portable(request, warp_size_of(target))
    made = finish_for(portable, request, target, small_grid=small_grid, detail=detail)
    return made._replace(artefact=made.artefact._replace(seconds=time.perf_counter() - start))


def finish_for(
    portable: Portable,
    request: Request,
    target: Target | GpuTarget,
    *,
    small_grid: bool,
    detail: Detail,
) -> Compilation:
    """Finish for a launch on the kernel's own arguments; without a shape, for the usual one."""
    facts, on_gpu = portable.facts(target, small_grid=small_grid), isinstance(target, GpuTarget)
    facts = facts._replace(inputs=detail.of(facts.inputs))
    if shape := request.shape:
        found = (shared_by(portable).hazards, portable.guards, portable.objects)
        facts = facts._replace(sharing=needed(*found, shape, on_gpu=on_gpu))
    if not on_gpu:
        facts = facts._replace(shape=shape, cores=request.cores)
    return finish(portable, facts, target)


def shared_by(portable: Portable) -> Shared:
    """What the kernel's threads may share."""
    return guarded(portable.origin.name, lambda: portable.shared)


def make_portable(
    request: Request, warp_size: int = WARP_SIZE, trace: "Trace | None" = None
) -> Portable:
    """Translate and simplify. The result suits any warp size, unless its origin names one."""

    def work() -> Portable:
        if trace:
            trace.restart()
        module, guards, objects, warnings = translate(request, warp_size)
        if trace:
            trace.step("frontend", module)
        own = dict.fromkeys((text, where._replace(caller=None)) for text, where in warnings)
        made = _portable(module, trace)
        return replace(made, guards=tuple(guards), warnings=tuple(own), objects=objects)

    return guarded(request.function.__name__, work)


@default_float_mode()
def read_portable(text: str | Module, trace: "Trace | None" = None) -> Portable:
    """Read IR at the stage "frontend" or "portable". Bad text raises `InvalidIR`."""
    from lanewise.ir.parser import parse_module
    from lanewise.ir.portability import check_portable, stage_of

    module = parse_module(text) if isinstance(text, str) else text
    with room_to_recurse():
        name, stage = module.kernel.name, stage_of(module)
        if stage not in ("frontend", "portable"):
            raise CompileError(
                f"the IR of {name} is {stage} for one target already, so it cannot be finished\n"
                '  Use the stage "portable" or "frontend".'
            )
        check_portable(module := module.at_stage(stage), FUNCTIONS)
    return guarded(name, lambda: _portable(module, trace))


def finish(kernel: Portable | str, facts: Facts, target: Target | GpuTarget) -> Compilation:
    return _built(lower(kernel, facts, target))


def _built(made: Compilation) -> Compilation:
    return made._replace(artefact=made.artefact._replace(binary=build(made)))


def lower(
    kernel: Portable | str, facts: Facts, target: Target | GpuTarget, trace: "Trace | None" = None
) -> Compilation:
    """`finish`, but with the binary left for `build` to make, so it needs no toolchain."""
    portable = read_portable(kernel, trace) if isinstance(kernel, str) else kernel
    with collecting(trace.remarks if trace else None):
        return guarded(portable.origin.name, lambda: _lower(portable, facts, target, trace))


def build(made: Compilation) -> bytes:
    """Make the binary: on the server that the environment names for the target, or else here."""
    if not is_remote(kind_of(made.target)):
        return _build_here(made)
    from lanewise.compiler.remote import client

    if not (snippets := client.snippets(made.module)):
        return client.build(made.portable, made.facts, made.target, made.artefact.symbol)
    try:
        return _build_here(made)
    except DeviceError as error:
        raise client.no_compiler_for(snippets[0], error) from None


def _build_here(made: Compilation) -> bytes:
    back_end, name = back_end_for(made.target), made.module.kernel.name
    return guarded(name, lambda: back_end.build(made.source, made.lowered))


def context_for(module: Module, facts: Facts, target: Target | GpuTarget) -> Context:
    if facts.inputs and not facts_fit(module, facts):
        raise CompileError(f"the facts do not fit the inputs of {module.kernel.name}")
    if len(facts.shape) not in (0, module.rank):
        raise CompileError(f"the shape does not fit the rank of {module.kernel.name}")
    facts = facts._replace(inputs=facts.inputs or (0,) * len(module.inputs))
    return back_end_for(target).context(Context(_resolve, facts))


@functools.cache
@collecting(None)
def _resolve(name: str, operands: Sequence[Type], math: str) -> Function:
    inputs = tuple(ScalarInput("", type_) for type_ in operands)
    module = Module(library_function(name, operands, math), inputs, math=math)
    return run_passes(module, pipelines.LIBRARY, Context(_resolve)).kernel


def back_end_for(target: Target | GpuTarget) -> "CpuBackEnd | GpuBackEnd":
    """The back end for a target. A launch on one kind of device does not import the other's."""
    if isinstance(target, GpuTarget):
        from lanewise.compiler.gpu import GpuBackEnd

        return GpuBackEnd(target)
    from lanewise.compiler.cpu import CpuBackEnd

    return CpuBackEnd(target)


def _portable(module: Module, trace: "Trace | None") -> Portable:
    """Take a module to the stage "portable", unless it is there already."""
    if module.origin and module.origin.stage == "frontend":
        if trace:
            trace.stage("frontend", module)
        passes, watch = (*pipelines.INLINE, *pipelines.PORTABLE), trace.step if trace else None
        module = run_passes(module, passes, watch=watch).at_stage("portable")
    if trace:
        trace.stage("portable", module)
    check_convergence(module)
    return Portable(module, written_inputs(module))


def _check_suits(portable: Portable, target: Target | GpuTarget) -> None:
    origin, lanes = portable.origin, warp_size_of(target)
    if isinstance(target, GpuTarget) and not target.doubles and origin.double:
        what, where = origin.double
        complaint = f"{what} needs f64, but the {target.kind} device has no doubles"
        raise CompileError(report(complaint, where, "Use lw.f32. A plain float has 32 bits there."))
    if origin.warp_size not in (None, lanes):
        raise CompileError(
            f"the IR of {origin.name} is for warps of {origin.warp_size} lanes, but this target's "
            f"have {lanes}\n  Make it again from the Python source, for this target."
        )


def _site(message: Message, where: Location | None) -> Site:
    template, classes, error, _ = message
    room = Report.SIZE - Report.VALUES
    return Site(template, classes[:room] if error else classes, error, where)


def _cost(module: Module) -> int:
    """The cost of one vector on a CPU, in rough cycles; 0 if loops or prints make it unknown."""
    is_unknown = module.group or module.find(ops.LOOP, ops.PRINT)
    return 0 if is_unknown else cost_of(module.kernel.body) + 1


def _lower(
    portable: Portable, facts: Facts, target: Target | GpuTarget, trace: "Trace | None"
) -> Compilation:
    _check_suits(portable, target)
    shared = portable.shared
    facts = facts._replace(sharing=int(shared.usual) if facts.sharing is None else facts.sharing)
    context = context_for(portable.module, facts, target)
    facts, back_end, watch = context.facts, back_end_for(target), trace.step if trace else None
    if trace:
        trace.restart()
    module = run_passes(portable.module, pipelines.OPTIMISE, context, watch)
    if trace:
        trace.stage("optimised", module)
    cost = 0 if context.gpu else _cost(module)
    lowered = run_passes(module, back_end.pipeline, context, watch)
    code = back_end.write(lowered)
    if trace:
        trace.step("write source", lowered)
        trace.stage("lowered", lowered)
    artefact = Artefact(
        portable.guards,
        facts.inputs,
        portable.written,
        portable.warnings,
        tuple(_site(*site) for site in code.sites),
        lowered.schedule.lanes,
        module.group,
        code.tile,
        cost,
        code.symbol,
        b"",
        code.layout,
        shared.hazards,
        facts.sharing or 0,
        portable.extent_masks,
        pricing=lowered.pricing,
        has_atomics=any(op.operands[0].type is GLOBAL for op in lowered.find(*ops.ATOMIC_ACCESSES)),
    )
    seen = (trace.stages, trace.remarks) if trace else ({}, [])
    return Compilation(artefact, portable, code.source, module, lowered, code.target, facts, *seen)
