"""The frontend's modules import one another, but in no order that a change could upset."""

import subprocess
import sys

# The package is replaced by an empty one, since its own `__init__` always chooses the same order.
EACH_FIRST = """
import importlib, pkgutil, sys, types
import lanewise.frontend

# Cached bytecode keeps this quick, whatever the environment says of writing it.
sys.dont_write_bytecode, sys.pycache_prefix = False, sys.argv[1]
package, path = "lanewise.frontend", lanewise.frontend.__path__
names = [found.name for found in pkgutil.walk_packages(path, package + ".")]
assert package + ".intrinsics.casts" in names
for first in names:
    for name in names:
        sys.modules.pop(name, None)
    lanewise.frontend = sys.modules[package] = types.ModuleType(package)
    lanewise.frontend.__path__ = path
    importlib.import_module(first)
"""


def test_any_module_of_the_frontend_can_be_imported_first(tmp_path):
    subprocess.run([sys.executable, "-c", EACH_FIRST, tmp_path], check=True)
