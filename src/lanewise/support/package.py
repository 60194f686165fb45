"""Where this package is installed, and which modules are part of it."""

import os
import sys

FOLDER = sys.modules["lanewise"].__path__[0]


def is_own_module(name: object) -> bool:
    """Whether `name` is that of a loaded module of this package, and not merely like one."""
    if not isinstance(name, str) or name.partition(".")[0] != "lanewise":
        return False
    return str(getattr(sys.modules.get(name), "__file__", "")).startswith(FOLDER + os.sep)
