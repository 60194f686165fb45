"""Reads the bundles that `lanewise build` writes. `docs/aot.md` describes their format.

This module only finds them, since every kernel's first launch asks.
"""

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lanewise.bundles.container import Bundle

# A package holds a file of this name. A lone module `m.py` has `m.lanewise.bundle` beside it.
FILE_NAME = "lanewise.bundle"


def imported_name(name: str) -> str:
    """A module's name, which stays the same when `python -m` runs it."""
    spec = getattr(sys.modules.get(name), "__spec__", None) if name == "__main__" else None
    return str(spec.name) if spec else name


def kernel_key(function: Any) -> str:
    """A kernel's key in its bundle. Kernels that share one are told apart by their guards."""
    return f"{imported_name(function.__module__)}:{function.__qualname__}"


def places(module: str, file: str) -> list[str]:
    """Where a module's bundle may be: in each of its packages, from the innermost."""
    folder, name = os.path.split(file)
    depth = imported_name(module).count(".") + name.startswith("__init__.")
    found = [] if depth else [os.path.join(folder, f"{name.partition('.')[0]}.{FILE_NAME}")]
    for _ in range(depth):
        found.append(os.path.join(folder, FILE_NAME))
        folder = os.path.dirname(folder)
    return found


def bundle_of(function: Any) -> "Bundle | None":
    """The bundle of the package that defines a kernel. It may be damaged."""
    namespace = function.__globals__
    if namespace.get("__name__") != function.__module__:  # it wraps a function of that module
        namespace = getattr(sys.modules.get(function.__module__), "__dict__", {})
    file, loader = namespace.get("__file__"), namespace.get("__loader__")
    for path in places(function.__module__, file) if isinstance(file, str) else ():
        if os.path.isfile(path) or hasattr(loader, "archive"):
            from lanewise.bundles.container import opened

            if bundle := opened(path, loader):
                return bundle
    return None
