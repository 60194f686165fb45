"""Python functions to IR.

The frontend runs a function's syntax tree on the values of `values`: what is known at compile time
is computed, and the rest becomes IR. Tuples, structs, views and closures are trees whose leaves are
scalars, so none of them reaches the IR.
"""

import importlib

from lanewise.support.interrupts import uninterrupted

# The modules import one another, so after an interrupt some would hold the remains of the others.
uninterrupted(importlib.import_module)("lanewise.frontend.translate")
