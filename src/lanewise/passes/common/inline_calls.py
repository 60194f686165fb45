"""Replace every call with a copy of its callee. The frontend has ruled out recursion."""

from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Module
from lanewise.passes.utils.inlining import Inliner


def inline_calls(module: Module) -> Module:
    return Inliner(Builder(), module, None).run(module)
