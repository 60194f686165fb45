"""Finishes an optimised module for a GPU."""

import math
import re

from lanewise.abi.launches import Header, Layout
from lanewise.abi.targets import GpuTarget
from lanewise.analysis.alignment import parameter_alignments
from lanewise.analysis.flow import loop_depth
from lanewise.analysis.groups import WARP_OPERATIONS
from lanewise.analysis.uses import Uses
from lanewise.backends.gpu import SYMBOL, Entry
from lanewise.compiler.lowered import Lowered
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Module
from lanewise.passes.context import Context
from lanewise.passes.gpu_pipeline import GPU
from lanewise.passes.utils.local_arrays import check_group_size
from lanewise.support.diagnostics import report
from lanewise.support.digests import digest
from lanewise.toolchains import build as toolchains

# The least that the vendors allow a kernel's arguments, in words: as a struct, and one by one.
_STRUCT_WORDS, _SEPARATE_WORDS = 4096 // 8, 1024 // 8
_METAL_BUFFERS = 30
# Half of the stack that Linux gives a thread.
_STACK_BYTES = 4 << 20


class GpuBackEnd:
    pipeline = GPU

    def __init__(self, target: GpuTarget) -> None:
        # Each writer is slow to import, and a process seldom needs both.
        if target.kind == "spirv":
            from lanewise.backends.spirv.module import abilities, write
        else:
            from lanewise.backends.source.module import abilities, write
        self.target, self._abilities, self._write = target, abilities, write

    def context(self, given: Context) -> Context:
        return given._replace(gpu=self.target, abilities=self._abilities(self.target))

    def write(self, module: Module) -> Lowered:
        kernel, launch, target = module.kernel, module.launch, self.target
        used = Uses(kernel.body)
        words = tuple(word for word, param in enumerate(kernel.params) if param in used)
        buffers = tuple(word for word in words if kernel.params[word].type.is_pointer)
        singles = tuple(word for word in launch.singles if word in words)
        layout = Layout(launch.group, buffers, words, singles, launch.shared, launch.scratch)
        _check_limits(module, layout, target)
        known = parameter_alignments(module)
        alignments = {word: known[p] for word, p in enumerate(kernel.params) if p in known}
        uses_warps = bool(module.find(*WARP_OPERATIONS))
        entry = Entry(layout, alignments, uses_warps, loop_depth(kernel.body))
        text = self._write(module, entry, target)
        # Profilers show this name, so it begins with the kernel's.
        stem = re.sub("[^A-Za-z0-9]+", "_", kernel.name).strip("_")[:40]
        symbol = f"lw_{stem}_{digest((text, layout))[:16]}"
        if target.loops_over_threads and module.find(ops.BARRIER):
            # PoCL 3.1's optimiser loses values that are carried across barriers.
            target = target._replace(optimises=False)
        return Lowered(text.replace(SYMBOL, symbol), symbol, launch.sites, target, layout=layout)

    def build(self, source: str, _lowered: Module) -> bytes:
        return toolchains.build(source, self.target)


def _check_limits(module: Module, layout: Layout, target: GpuTarget) -> None:
    name, device = module.kernel.name, f"the {target.kind} device"
    if target.kind in ("opencl", "spirv"):
        size, limit = len(layout.words) + len(layout.buffers) + bool(layout.shared), _SEPARATE_WORDS
    else:
        size, limit = len(module.kernel.params), _STRUCT_WORDS
    advice = "Pass fewer arrays and numbers, by packing them into larger arrays."
    if size > limit:
        complaint = f"{name}'s arguments take {8 * size} bytes, but {device} allows {8 * limit}"
        raise CompileError(report(complaint, None, advice))
    if target.kind == "metal" and len(layout.buffers) > _METAL_BUFFERS:
        arrays = len(layout.buffers) - (Header.STATUS in layout.buffers) - bool(layout.scratch)
        allowed = _METAL_BUFFERS - 1 - bool(layout.scratch)
        complaint = f"{name} uses {arrays} arrays, but {device} allows {allowed}"
        raise CompileError(report(complaint, None, advice))
    if target.loops_over_threads:
        check_group_size(module.find(ops.LOCAL), math.prod(module.group or ()), _STACK_BYTES)
