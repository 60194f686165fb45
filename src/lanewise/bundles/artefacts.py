"""How a bundle stores the fields of an `Artefact`. A field that it lacks has its default."""

import os
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from lanewise.abi.launches import Layout
from lanewise.abi.sharing.hazards import Hazards
from lanewise.compiler.artefact import Artefact

# The launch supplies the first two, the build has given the warnings, and the binary is a part.
# A bundle's code serves a launch of any shape.
_NOT_STORED = ("guards", "facts", "warnings", "binary", "pricing", "seconds")
STORED = tuple(name for name in Artefact._fields if name not in _NOT_STORED)


def is_sourceless(function: FunctionType) -> bool:
    """Whether a function was imported from a lone .pyc file."""
    return str(function.__globals__.get("__file__")).endswith(".pyc")


def placed(location: Sequence[Any] | None, functions: Sequence[FunctionType]) -> Any:
    """A bundle's location, whose file is the number of a function, as a place on this machine."""
    if not location:
        return None
    number, name, line, column, end, text, caller = location
    function = functions[int(number)]
    file, line = function.__code__.co_filename, line + function.__code__.co_firstlineno - 1
    if is_sourceless(function):  # its code names the folder that it was compiled in
        file = f"{os.path.splitext(function.__globals__['__file__'])[0]}.py"
    return (file, name, line, column, end, text, placed(caller, functions))


def _placed(value: Any, functions: Sequence[FunctionType]) -> Any:
    """A stored value with its locations placed. Each is `{"at": fields}`, however deep it lies."""
    if isinstance(value, dict):
        return placed(value["at"], functions)
    return tuple(_placed(item, functions) for item in value) if isinstance(value, list) else value


def stored_fields(
    about: dict[str, Any], functions: Sequence[FunctionType], *, is_legacy: bool
) -> dict[str, Any]:
    """The fields of an artefact, from the record that a bundle has beside its code."""
    if is_legacy:
        about = about | {"sites": [[*site[:3], {"at": site[3]}] for site in about["sites"]]}
    fields = {name: _placed(about[name], functions) for name in STORED if name in about}
    fields["hazards"] = Hazards.restore(fields.get("hazards", ()))
    return fields | {"layout": fields["layout"] and Layout(*fields["layout"])}
