"""Reads a bundle's portable IR, for a launch that it has no machine code for."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

from lanewise.bundles.artefacts import placed
from lanewise.compiler import facade
from lanewise.compiler.portable import Portable
from lanewise.ir.nodes import Location


def _location(fields: Any) -> Location | None:
    return Location._make([*fields[:-1], _location(fields[-1])]) if fields else None


def read_ir(text: str, functions: Sequence[FunctionType], *, is_legacy: bool = False) -> Portable:
    """A bundle's IR, with locations that name the files where its functions are now."""
    portable = facade.read_portable(text)
    portable.module.relocate(lambda where: _location(placed(where, functions)))
    if is_legacy:  # it runs as it was built to, with nothing refused
        portable.module.origin = portable.origin._replace(independent=True)
    return portable
