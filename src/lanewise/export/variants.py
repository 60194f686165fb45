"""Compiles a function's variants, and the host code that chooses among them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lanewise.abi.cpu_target import Target
from lanewise.backends.cpu import llvm
from lanewise.compiler import facade
from lanewise.compiler.artefact import Artefact
from lanewise.compiler.cpu import effort_for
from lanewise.declaration.examples import example_request
from lanewise.export.functions import Function
from lanewise.export.levels import Level, host_target
from lanewise.export.names import internal
from lanewise.ir import ops
from lanewise.launch.inspection import INSPECTOR
from lanewise.launcher.standalone import standalone_source
from lanewise.support import cache


class Variant(NamedTuple):
    level: int
    small_grid: bool
    artefact: Artefact  # for a CPU, its binary is an object file for the system's linker


def has_atomics(function: Function) -> bool:
    return any(op.code in ops.ATOMIC_ACCESSES for op in function.portable.module.operations())


def variants_of(function: Function, levels: Sequence[Level], prefix: str) -> Iterator[Variant]:
    for number, (name, target, *_, tuning) in enumerate(levels):
        for position, facts in enumerate(function.facts):
            if isinstance(target, Target):
                made = facade.lower(function.portable, facts, target)
                symbol = internal(prefix, f"{function.name}_{name}_{position}")
                artefact = _linkable(made, target, symbol, tuning)
            else:
                try:
                    artefact = facade.finish(function.portable, facts, target).artefact
                except ValueError:
                    # A GPU has no atomics on misaligned arrays, so the runtime refuses those.
                    if position and not any(facts.inputs) and has_atomics(function):
                        continue
                    raise
            yield Variant(number, facts.small_grid, artefact)


def _linkable(made: facade.Compilation, target: Target, symbol: str, tuning: str) -> Artefact:
    text = _hidden(made.source.replace(f"@{made.artefact.symbol}", f"@{symbol}"))
    if tuning:
        text = re.sub(r"(?m)^(define .*) \{$", rf'\1 "tune-cpu"="{tuning}" {{', text)
    name, effort = made.portable.origin.name, effort_for(made.lowered)
    binary = facade.guarded(name, lambda: llvm.compile_linkable(text, target, effort))
    return made.artefact._replace(symbol=symbol, binary=binary)


def host_object(architecture: str, prefix: str, *, for_gpu: bool) -> bytes:
    target = host_target(architecture)
    text = standalone_source(target.triple, with_pool=not for_gpu)
    text = re.sub(r"@lw_(\w+)", lambda found: f"@{internal(prefix, found[1])}", text)
    return llvm.compile_linkable(_hidden(text), target)


def inspector_object(architecture: str, prefix: str) -> bytes:
    """Compile the inspector, or find it in the cache: it takes longer than most kernels."""
    target = host_target(architecture)
    for binary in cache.entries(key := ("inspector", target, prefix)):
        return bytes(binary)
    portable = facade.make_portable(example_request(INSPECTOR, (np.empty(2, np.int64),) * 3))
    made = facade.lower(portable, portable.facts(target), target)
    binary = _linkable(made, target, internal(prefix, "inspector"), "").binary
    cache.store(key, "", binary)
    return binary


def _hidden(text: str) -> str:
    """Hide the internal symbols, so that a shared library shows only its header's functions."""
    return re.sub(r"(?m)^(define|declare) (?=\w+ @lwi_)", r"\1 hidden ", text)
