"""Names for objects that mean the same in every release, and under every Python and NumPy.

A bundle names nothing private of Lanewise's, so the library can be rearranged under it.
"""

import sys
from types import ModuleType
from typing import Any

from lanewise.bundles import imported_name
from lanewise.capture import classes
from lanewise.capture.ownership import is_own, module_of, package_of
from lanewise.language.references import named
from lanewise.support.package import is_own_module

_NAMESPACES = ("atomic", "grid", "group", "warp", "random")
# The public classes whose methods a kernel can call.
CLASSES = ("vec2", "vec3", "vec4", "mat2", "mat3", "mat4")


def is_supplied(obj: Any) -> bool:
    """Whether Python, NumPy or Lanewise supplies an object, and so may move it between modules."""
    package = package_of(obj)
    is_external = package in sys.stdlib_module_names or package in ("numpy", "ml_dtypes")
    return is_external or is_own_module(module_of(obj))


def is_private(name: str) -> bool:
    """Whether an attribute of this name would be private to one of Lanewise's classes."""
    return name.startswith("__lw_") or (name.startswith("_") and not name.endswith("__"))


def is_private_class(obj: object) -> bool:
    return isinstance(obj, type) and is_own(obj) and named("lanewise", obj.__name__) is not obj


def method_names(obj: Any) -> list[str]:
    """Each way to reach a method or a getter of the library, such as `vec3.length`."""
    if not is_own(obj) or "." not in getattr(obj, "__qualname__", ""):
        return []
    found = {name: classes.raw(named("lanewise", name), obj.__name__) for name in CLASSES}
    return [f"{name}.{obj.__name__}" for name, x in found.items() if getattr(x, "fget", x) is obj]


def name_of(obj: Any) -> str:
    """A module's name, or `home:name` for a function or a class."""
    if is_own(obj):
        return f"lanewise:{_own_name(obj)}"
    if isinstance(obj, ModuleType):
        return imported_name(obj.__name__)
    home = package_of(obj).lstrip("_") if is_supplied(obj) else imported_name(obj.__module__)
    return f"{home}:{getattr(obj, '__qualname__', None) or obj.__name__}"


def _own_name(obj: Any) -> str:
    name = obj.__name__.rpartition(".")[2]
    if obj is sys.modules["lanewise"] or named("lanewise", name) is obj:
        return str(name)
    qualified = getattr(obj, "__qualname__", obj.__name__)
    for space in _NAMESPACES if "." not in qualified or "<" in qualified else ():
        if named("lanewise", f"{space}.{name}") is obj:
            return f"{space}.{name}"
    return str(qualified)
