"""Runs a pipeline. It is the only caller of passes.

A pass is a function of a module, and of the `Context` if it needs that. It gives back the very
module that it was given only if it has changed nothing.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from lanewise.errors import is_compiler_fault
from lanewise.ir.nodes import Module
from lanewise.passes.context import Context

Pass: TypeAlias = Callable[..., Module]
Pipeline: TypeAlias = Sequence["Pass | Then | Within"]
Watch: TypeAlias = Callable[[str, Module], None]


class Then(NamedTuple):
    """Run `first`, and if it changes something, `cleanup`; and so on, for at most `rounds`."""

    first: Pass
    cleanup: Pipeline
    rounds: int = 1


class Within(NamedTuple):
    """Run `passes` on parts of the module, each of which `parts` makes into a module of its own."""

    parts: Callable[[Module, Callable[[Module], Module]], Module]
    passes: Pipeline


def name_of(step: "Pass | Then | Within") -> str:
    if isinstance(step, Within):
        return step.parts.__name__
    return (step.first if isinstance(step, Then) else step).__name__


def run_passes(
    module: Module, pipeline: Pipeline, context: Context | None = None, watch: Watch | None = None
) -> Module:
    """Run each step. `watch` gets its name and its result, clean-up included."""
    for step in pipeline:
        if isinstance(step, Then):
            for _ in range(step.rounds):
                if (result := _run(module, step.first, context)) is module:
                    break
                module = run_passes(result, step.cleanup, context)
        elif isinstance(step, Within):
            module = step.parts(module, partial(run_passes, pipeline=step.passes, context=context))
        else:
            module = _run(module, step, context)
        if watch:
            watch(name_of(step), module)
    return module


def _run(module: Module, step: Pass, context: Context | None) -> Module:
    """Run one pass, and then the verifier if LANEWISE_VERIFY is set, as it is in the tests."""
    try:
        result = step(module) if step.__code__.co_argcount == 1 else step(module, context)
        if os.environ.get("LANEWISE_VERIFY"):
            from lanewise.ir.verifier import verify

            result.analysis(verify)
    except Exception as error:
        if is_compiler_fault(error):
            error.add_note(f"in the pass {step.__name__}, on {module.kernel.name}")
        raise
    return result
