"""Python functions to IR.

The frontend runs a function's syntax tree on the values of `values`: what is known at compile time
is computed, and the rest becomes IR. Tuples, structs, views and closures are trees whose leaves are
scalars, so none of them reaches the IR. `translate` is the entry point.

The modules are as recursive as the grammar. So that any of them may be imported first, they import
one another whole, and at import time use names only from `context`, `values` and the like.
"""

import importlib

from lanewise.support.interrupts import uninterrupted

# The modules import one another, so after an interrupt some would hold the remains of the others.
uninterrupted(importlib.import_module)("lanewise.frontend.translate")
