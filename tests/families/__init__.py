"""The registry of kernel families. Every layer of tests iterates over `CASES`.

A family is one module of this package. A kernel that it registers must be valid plain Python that
avoids the table of differences, and each of its threads must write only elements of its own. A
kernel whose threads cooperate comes with a model instead, which says what the launch computes.
"""

import importlib
import pkgutil

from tests.families._registry import CASES, Case

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["CASES", "Case"]
