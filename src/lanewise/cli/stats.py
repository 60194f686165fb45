"""The tables of `lanewise compile --emit stats`."""

from collections import Counter
from collections.abc import Mapping, Sequence

from lanewise.compiler.trace import Step
from lanewise.ir.nodes import Module
from lanewise.support.tables import format_table


def operations(modules: Mapping[str, Module]) -> str:
    """Count the operations, with a column for each module and the most common first."""
    counts = [Counter(op.code.name for op in module.operations()) for module in modules.values()]
    names = sorted(set[str]().union(*counts), key=lambda n: ([-c[n] for c in counts[::-1]], n))
    rows = [[name, *(count[name] for count in counts)] for name in names]
    totals = ["total", *(count.total() for count in counts)]
    return format_table([["operation", *modules], *rows, totals]) + "\n"


def times(steps: Sequence[Step]) -> str:
    rows = [[step.name, f"{1000 * step.seconds:.2f}", step.operations] for step in steps]
    total = f"{1000 * sum(step.seconds for step in steps):.2f}"
    return format_table([["pass", "ms", "operations"], *rows, ["total", total, ""]]) + "\n"
