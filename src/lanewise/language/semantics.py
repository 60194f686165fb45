"""The marker by which a module of kernel code asks to be compiled unlike a user's.

The module imports `MATH as __lw_semantics__`, say. Like an import from `__future__`, that holds for
each function written in it. Its name and its folder mean nothing.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

MARKER = "__lw_semantics__"


class Semantics(NamedTuple):
    """How a module's functions are compiled. The defaults are for a user's code."""

    # Its operations take the location of the user's call, and a constant `raise TypeError` is a
    # compile error there. Its `assert`s stay under `python -O`.
    library: bool = False
    # The float types that it converts to count as types that the user asked for.
    names_types: bool = True
    # Its roundings are deliberate, so it is never contracted or reassociated.
    exact: bool = False
    # Its indices, divisors and conversions are known to be good, so it gets no optional checks.
    unchecked: bool = False
    # The indices that it writes are known to be in bounds. Those in its operands are still checked.
    in_bounds: bool = False
    # Its `int`s are known to fit 64 bits, so they are not checked for overflow.
    ints_fit: bool = False
    # An `if` without an `else` handles a rare case, so it is worth a branch.
    rare_ifs: bool = False
    # The `python` device does not trace it, and reports its accesses at its caller's line.
    untraced: bool = False
    # An array expression stays one in its variables, arguments and result, with no memory.
    keeps_expressions: bool = False


USER = Semantics()
LIBRARY = Semantics(library=True, names_types=False)
CONVERSIONS = LIBRARY._replace(names_types=True)
VECTORS = LIBRARY._replace(untraced=True)
VECTOR_ARRAYS = VECTORS._replace(keeps_expressions=True)
STRICT_LIBRARY = LIBRARY._replace(exact=True, unchecked=True, ints_fit=True)
ARRAYS = LIBRARY._replace(ints_fit=True, keeps_expressions=True)
ARRAYS_IN_BOUNDS = ARRAYS._replace(in_bounds=True)
LINALG = ARRAYS_IN_BOUNDS._replace(exact=True)  # reassociation would undo its scaling
MATH = STRICT_LIBRARY._replace(rare_ifs=True)
RANDOM = STRICT_LIBRARY._replace(names_types=True)
# An algorithm's `int`s are positions and counts. The user's operators keep their own checks.
ALGORITHM = Semantics(ints_fit=True)
GPU_ALGORITHM = ALGORITHM._replace(exact=True, unchecked=True)


def semantics_of(namespace: Mapping[str, Any]) -> Semantics:
    """Return what the module with these globals declares."""
    declared: Semantics = namespace.get(MARKER, USER)
    return declared
