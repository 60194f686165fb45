"""Finds the kernel that a command names. A mistake of the user's is a `ValueError`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from lanewise.declaration.examples import example_arguments
from lanewise.declaration.kernels import Declaration
from lanewise.launch.kernel import Kernel
from lanewise.support.diagnostics import did_you_mean
from lanewise.support.scripts import imported


def kernel_named(module: ModuleType, path: Path, name: str) -> Kernel[Any]:
    kernels = [key for key, value in vars(module).items() if isinstance(value, Kernel)]
    listed = f"Its kernels: {', '.join(kernels)}" if kernels else "It has none at its top level"
    if not name:
        raise ValueError(f"name a kernel, as in {path}:KERNEL. {listed}")
    found: object = module
    try:
        for part in name.split("."):
            found = getattr(found, part)
    except AttributeError:
        advice = did_you_mean(name, kernels) or listed
        raise ValueError(f"{path} has no kernel {name!r}. {advice}") from None
    if isinstance(found, FunctionType):
        raise ValueError(f"{name!r} is a plain function, without @lw.kernel. {listed}")
    if not isinstance(found, Kernel):
        raise ValueError(f"{name!r} is not a kernel: its type is {type(found).__name__}. {listed}")
    return found


@contextmanager
def loaded_kernel(place: str) -> Iterator[Kernel[Any]]:
    """Load the kernel at FILE.py:KERNEL. Within the block, its neighbours can be imported."""
    file, _, name = place.rpartition(":")
    if not file or os.path.isfile(place) or "/" in name or "\\" in name:  # no name was given
        file, name = place, ""
    with imported(Path(file)) as module:
        yield kernel_named(module, Path(file), name)


def signatures_of(kernel: Declaration) -> list[tuple[Any, ...]]:
    """Return the option `signatures`, or else an empty one, which means the annotations."""
    signatures = [*(kernel.options.signatures or [()])]
    for signature in signatures:
        try:
            example_arguments(kernel.parameters, signature)
        except TypeError as error:
            raise ValueError(
                f"{error}. With no launch to go by, annotate each parameter in full, as in "
                "x: lw.Array1[lw.f32], or give the kernel the option signatures=[(...)], "
                "with a value for each lw.Const"
            ) from None
    return signatures
