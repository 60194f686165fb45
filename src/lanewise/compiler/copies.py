"""Compiles the program by which a GPU copies between strided arrays."""

from typing import Any, cast

from lanewise.abi.buffers import DeviceView
from lanewise.abi.facts import MAX_RANK, alignment_facts, array_facts
from lanewise.abi.targets import GpuTarget
from lanewise.capture.paths import KERNEL
from lanewise.capture.requests import Parameter, Request
from lanewise.compiler import jit
from lanewise.compiler.artefact import Artefact
from lanewise.language.threads import index4
from lanewise.support import cache


def strided_copy(to: Any, source: Any) -> None:
    i, j, k, m = index4()
    to[i, j, k, m] = source[i, j, k, m]


def compile_copy(*views: DeviceView, target: GpuTarget, small_grid: bool) -> Artefact:
    """Code for any destination and source with the facts of these two, from the cache if it can."""
    facts = [(view.dtype.str, array_facts(view) | alignment_facts(view)) for view in views]
    key = repr(("strided copy", facts, target, small_grid))
    for fields in cache.entries(key):
        return Artefact.restore(fields)
    if not jit.is_on():
        reason = "No bundle holds it; copy and fill only contiguous buffers, or turn the JIT on"
        raise jit.refusal("a strided copy", target.name, reason)
    from lanewise.compiler.facade import compile_kernel

    function, parameters = cast(Any, strided_copy), (Parameter("to"), Parameter("source"))
    roots = {KERNEL: function} | {(("argument", k),): view for k, view in enumerate(views)}
    request = Request(function, parameters, roots, MAX_RANK, None, "exact", checks=False)
    made = compile_kernel(request, target, small_grid=small_grid).artefact
    cache.store(key, "", made.flatten())
    return made
