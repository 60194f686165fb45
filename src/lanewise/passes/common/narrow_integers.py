"""Compute 64-bit integers in 32 bits wherever that gives the same answer.

On a CPU, even under OpenCL, that pays only for those that vary across a vector.
"""

from lanewise.ir.nodes import Module
from lanewise.passes.context import Context
from lanewise.passes.utils.narrowing import Narrower


def narrow_integers(module: Module, context: Context) -> Module:
    return module if module.schedule.lanes == 1 else Narrower(module, context).run(module)
