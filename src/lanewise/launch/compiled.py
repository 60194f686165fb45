"""`kernel.compile`, and what it gives."""

import functools
from typing import Any

from lanewise.abi.targets import GpuTarget
from lanewise.backends.cpu import llvm
from lanewise.compiler.cpu import effort_for
from lanewise.compiler.explain import explain
from lanewise.compiler.facade import Compilation, build, lower, make_portable
from lanewise.compiler.portable import Portable, warp_size_of
from lanewise.compiler.trace import Trace
from lanewise.declaration import shapes
from lanewise.declaration.examples import example_request
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.targets import find_target
from lanewise.devices.base import Device
from lanewise.support.forks import LOCK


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
        return explain(self._compilation.lowered, self._compilation.remarks)

    def _assembly(self) -> str:
        target, lowered = self._compilation.target, self._compilation.lowered
        if isinstance(target, GpuTarget):
            from lanewise.toolchains.build import assembly

            return assembly(self.source, target)
        with LOCK:
            return llvm.assembly(self.source, target, effort_for(lowered))


def portable_for(
    kernel: Declaration, given: tuple[Any, ...], warp_size: int, trace: Trace | None = None
) -> Portable:
    """Translate for a type or a value of each parameter, or else the first signature."""
    if kernel.options.signatures and not given:
        given = kernel.options.signatures[0]
    request = example_request(kernel, given)
    with LOCK:
        return make_portable(request, warp_size, trace)


def compile_for(kernel: Declaration, given: tuple[Any, ...], target: str | Device) -> Compiled:
    chosen, trace = find_target(target), Trace()
    if isinstance(chosen, GpuTarget):
        shapes.check_group_size(kernel.options.group, chosen.max_group)
    portable = portable_for(kernel, given, warp_size_of(chosen), trace)
    with LOCK:
        return Compiled(lower(portable, portable.facts(chosen), chosen, trace))
