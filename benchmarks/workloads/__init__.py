"""The sets of workloads, each scored on its own, and what implementations use of them."""

from workloads.core import WORKLOADS, Array, Inputs, Prepare, Prepared, aligned, arguments, zeros
from workloads.field import FIELD
from workloads.wide import WIDE

SETS = {"core": WORKLOADS, "wide": WIDE, "field": FIELD}
EVERY = WORKLOADS | WIDE | FIELD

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
