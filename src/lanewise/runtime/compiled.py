"""`kernel.compile`, and what it gives."""

from typing import Any

from lanewise.backends.cpu import llvm
from lanewise.backends.cpu import target as targets
from lanewise.binding.requests import Request
from lanewise.compiler.explain import explain
from lanewise.compiler.facade import Compilation, compile_kernel
from lanewise.errors import DeviceError
from lanewise.runtime.devices.cpu.host import LOCK
from lanewise.runtime.options import Options
from lanewise.runtime.parameters import Parameters
from lanewise.runtime.specimens import specimens


class Compiled:
    """A kernel, compiled for one signature and one target."""

    def __init__(self, compilation: Compilation, target: targets.Target) -> None:
        self._compilation, self._target = compilation, target

    def ir(self, stage: str = "optimised") -> str:
        """The IR's text at a stage: "frontend", "portable", "optimised" or "lowered"."""
        stages = self._compilation.stages
        stage = stage.replace("ized", "ised")
        if stage not in stages:
            raise ValueError(f"there is no stage {stage!r}; the stages are {', '.join(stages)}")
        return stages[stage]

    @property
    def source(self) -> str:
        """What the back end wrote: LLVM IR, for the CPU."""
        return self._compilation.source

    @property
    def binary(self) -> bytes:
        """The object file."""
        return self._compilation.artefact.binary

    def explain(self) -> str:
        """The kernel's source, with what each line became."""
        return explain(self._compilation)

    def _assembly(self) -> str:
        with LOCK:
            return llvm.assembly(
                self.source, self._target, llvm.level_for(self._compilation.artefact.lanes)
            )


def _target(name: str) -> targets.Target:
    if not isinstance(name, str):
        raise TypeError(f'a target is a name such as "cpu" or "cpu:avx2", not {name!r}')
    kind, _, level = name.partition(":")
    if kind != "cpu":
        raise DeviceError(
            f"there is no compiler for {name!r}; this release has only the target 'cpu'"
        )
    return targets.level(level) if level else targets.host()


def compile_for(
    parameters: Parameters, options: Options, given: tuple[Any, ...], target: str
) -> Compiled:
    """The launch's rank is the one that the kernel's group or its index call has."""
    chosen = _target(target)
    if options.signatures and not given:
        given = options.signatures[0]
    passing, roots = parameters.check(specimens(parameters, given))
    request = Request(
        parameters.function,
        passing,
        roots,
        len(options.group or (1,)),
        options.group,
        options.math,
        options.checks,
    )
    with LOCK:
        try:
            return Compiled(compile_kernel(request, chosen, small_grid=True, keep_ir=True), chosen)
        except TypeError as error:
            if options.group or not hasattr(error, "wanted_rank"):
                raise
            request = request._replace(rank=error.wanted_rank)
        return Compiled(compile_kernel(request, chosen, small_grid=True, keep_ir=True), chosen)
