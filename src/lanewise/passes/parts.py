"""The parts of a module that a pipeline can run passes `Within`."""

from collections.abc import Callable

from lanewise.ir.nodes import Module, walk
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.versions import Versions


def usual_version(module: Module, transform: Callable[[Module], Module]) -> Module:
    """The first of a kernel's two new `Versions`. Both then share the prologue's values."""
    versions = Versions.of(module)
    usual = transform(module.with_body(versions.usual)).kernel.body
    return Rewriter().run(versions._replace(usual=usual).joined(module))


def with_arrays(module: Module, transform: Callable[[Module], Module]) -> Module:
    """The whole kernel, if it has array operations."""
    return transform(module) if module.uses_arrays else module


def one_lane(module: Module, transform: Callable[[Module], Module]) -> Module:
    """The whole kernel, if it runs one thread at a time."""
    return transform(module) if module.schedule.lanes == 1 else module


def operators(module: Module, transform: Callable[[Module], Module]) -> Module:
    """The operator of each reduction and scan, once the kernel has no other calls."""
    for op in walk(module.kernel.body if module.group else []):
        if op.code.attribute == "callee":
            op.attr = transform(module.of_function(op.attr)).kernel
    return module.with_kernel(module.kernel)
