"""`kernel.compile`, and what it gives."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from lanewise.abi.targets import GpuTarget
from lanewise.backends.cpu import llvm
from lanewise.capture.requests import Request
from lanewise.compiler.explain import explain
from lanewise.compiler.facade import Compilation, build, lower, make_portable
from lanewise.compiler.portable import Portable, warp_size_of
from lanewise.compiler.trace import Trace
from lanewise.declaration import shapes
from lanewise.declaration.examples import at_its_rank, request_for
from lanewise.declaration.options import Options
from lanewise.declaration.parameters import Parameters
from lanewise.declaration.targets import find_target
from lanewise.devices.base import Device
from lanewise.support.forks import LOCK

T = TypeVar("T")


class Compiled:
    """A kernel, compiled for one signature and one target."""

    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation

    def ir(self, stage: str = "optimised") -> str:
        """The IR's text at a stage: "frontend", "portable", "optimised" or "lowered"."""
        stages = self._compilation.stages
        stage = stage.replace("ized", "ised")
        if stage not in stages:
            raise ValueError(f"there is no stage {stage!r}; the stages are {', '.join(stages)}")
        return stages[stage]

    @property
    def source(self) -> str:
        """What the back end wrote: LLVM IR for the CPU and SPIR-V, else the vendor's language."""
        return self._compilation.source

    @functools.cached_property
    def binary(self) -> bytes:
        """An object file, a cubin, a code object or a module. It needs the target's compiler."""
        with LOCK:
            return build(self._compilation)

    def explain(self) -> str:
        """The kernel's source, with what each line became."""
        return explain(self._compilation)

    def _assembly(self) -> str:
        target, lanes = self._compilation.target, self._compilation.artefact.lanes
        if isinstance(target, GpuTarget):
            from lanewise.toolchains.build import assembly

            return assembly(self.source, target)
        with LOCK:
            return llvm.assembly(self.source, target, llvm.level_for(lanes))


def _with_request(
    parameters: Parameters, options: Options, given: tuple[Any, ...], work: Callable[[Request], T]
) -> T:
    """The launch's rank is the one that the kernel's group or its index call has."""
    if options.signatures and not given:
        given = options.signatures[0]
    request = request_for(parameters, options, given)
    with LOCK:
        return at_its_rank(request, work)[1]


def portable_for(
    parameters: Parameters,
    options: Options,
    given: tuple[Any, ...],
    warp_size: int,
    trace: Trace | None = None,
) -> Portable:
    """`given` has a type or a value for each parameter. If it is empty, annotations serve."""
    return _with_request(
        parameters, options, given, lambda request: make_portable(request, warp_size, trace)
    )


def compile_for(
    parameters: Parameters,
    options: Options,
    given: tuple[Any, ...],
    target: str | Device,
    trace: Trace | None = None,
) -> Compiled:
    chosen, trace = find_target(target), trace or Trace()
    if isinstance(chosen, GpuTarget):
        shapes.check_group_size(options.group, chosen.max_group)
    portable = portable_for(parameters, options, given, warp_size_of(chosen), trace)
    with LOCK:
        return Compiled(lower(portable, portable.facts(chosen), chosen, trace))
