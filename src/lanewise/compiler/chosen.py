"""Runs passes that are chosen by name, in place of a pipeline."""

from collections.abc import Sequence

from lanewise.abi.cpu_target import Target
from lanewise.abi.targets import GpuTarget
from lanewise.compiler.facade import back_end_for, context_for
from lanewise.compiler.trace import Trace
from lanewise.errors import CompileError, RaceError
from lanewise.ir.limits import room_to_recurse
from lanewise.ir.nodes import STAGES, Module
from lanewise.ir.portability import stage_of
from lanewise.ir.verifier import verify
from lanewise.passes import pipelines
from lanewise.passes.context import Facts
from lanewise.passes.manager import Pipeline, name_of, run_passes
from lanewise.support.diagnostics import did_you_mean


def passes_for(target: Target | GpuTarget) -> dict[str, tuple[Pipeline, str]]:
    """A target's steps by name and in order, each with the earliest stage of its result."""
    found: dict[str, tuple[Pipeline, str]] = {}
    for pipeline, stage in (
        ((*pipelines.INLINE, *pipelines.PORTABLE), "frontend"),
        (pipelines.OPTIMISE, "optimised"),
        (back_end_for(target).pipeline, "lowered"),
    ):
        for step in pipeline:
            found.setdefault(name_of(step), ([step], stage))
    return found


def run_chosen(
    module: Module, names: Sequence[str], facts: Facts, target: Target | GpuTarget, trace: Trace
) -> Module:
    known = passes_for(target)
    for name in (name for name in names if name not in known):
        parts = (f"this target has no pass {name!r}.", did_you_mean(name, known), "Its passes:")
        raise ValueError(" ".join([*filter(None, parts), ", ".join(known)]))
    context = context_for(module, facts, target)
    with room_to_recurse():
        stage = stage_of(module)
        for name in names:
            step, least = known[name]
            try:
                trace.restart()
                module = run_passes(module, step, context, trace.step)
                verify(module)
            except (CompileError, RaceError):
                raise
            except Exception as error:
                raise CompileError(
                    f"{name} failed on this IR, so it may need passes that usually come before "
                    f"it: {error!r}\n  The usual order: {', '.join(known)}"
                ) from None
            stage = max(stage, least, key=STAGES.index)
    return module.at_stage(stage)
