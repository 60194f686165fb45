"""Make every counted loop a general one, since back ends know no other.

Each keeps its `Trips`, from which a back end decides whether to unroll it or to poll in it.
"""

from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Module, walk
from lanewise.passes.utils.counted_loops import spell_out


def lower_counted_loops(module: Module) -> Module:
    loops = [*filter(counter_of, walk(module.kernel.body))]
    return spell_out(module, loops)[0] if loops else module
