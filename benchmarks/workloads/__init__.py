"""The sets of workloads, each scored on its own, and what implementations use of them."""

from workloads.core import WORKLOADS, Array, Inputs, Prepare, Prepared, aligned, arguments, zeros
from workloads.wide import WIDE

SETS = {"core": WORKLOADS, "wide": WIDE}
EVERY = WORKLOADS | WIDE

__all__ = [
    "EVERY",
    "SETS",
    "WORKLOADS",
    "Array",
    "Inputs",
    "Prepare",
    "Prepared",
    "aligned",
    "arguments",
    "zeros",
]
