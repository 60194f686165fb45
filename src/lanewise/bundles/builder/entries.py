"""Translates a kernel into the entries that its bundle will have, less their machine code."""

import re
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from lanewise.analysis.groups import WARP_SIZE
from lanewise.bundles import kernel_key
from lanewise.bundles.builder.captures import captured_values
from lanewise.bundles.builder.recording import CannotBundle, record_guards
from lanewise.bundles.lookup import entry_options
from lanewise.capture.requests import Request
from lanewise.compiler import facade, jit
from lanewise.compiler.portable import Portable
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.signatures import Unannotated, fact_sets, launch_requests
from lanewise.errors import CompileError, RaceError
from lanewise.passes.context import Facts
from lanewise.support.diagnostics import excerpt

_WIDE_WARP = 64
_NEEDS_GROUP = "so it needs a group size"


class Entry(NamedTuple):
    """One signature of a kernel, translated and not yet compiled."""

    key: str
    title: str  # with the signature
    options: dict[str, Any]
    guards: list[tuple[Any, ...]]
    functions: list[FunctionType]
    ir: str
    cpu_facts: list[Facts]
    gpu_facts: list[Facts]
    first_wide_level: int | None  # of sharing, at which an update needs a 64-bit atomic
    warnings: list[str]
    captured: list[str]


def _place_of(function: FunctionType) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"


def _entry(request: Request, portable: Portable) -> Entry:
    names = tuple(item.name for item in request.parameters)
    recording = record_guards(portable, names)
    portable.module.relocate(recording.relative)
    depends = {"group": portable.module.group, "warp_size": portable.origin.warp_size}
    key, updates = kernel_key(request.function), facade.shared_by(portable).updates
    return Entry(
        key,
        key.replace(":", ".") + jit.signature(request.parameters, request.roots),
        entry_options(request) | depends,
        recording.records,
        recording.functions,
        portable.text(),
        fact_sets(portable, for_gpu=False),
        fact_sets(portable, for_gpu=True),
        min((u.level for u in updates if u.loads[0].type.bits == 64), default=None),
        [f"{at.file}:{at.line}: warning: {text}\n{excerpt(at)}" for text, at in portable.warnings],
        [*captured_values(portable, names)],
    )


def _for_each_warp(request: Request, warp_sizes: set[int]) -> Iterator[Entry]:
    """The entries for each size of warp. Failing for one is an error only if a target has it."""
    for size in (WARP_SIZE, _WIDE_WARP):
        try:
            portable = facade.make_portable(request, size)
        except (CompileError, ValueError):
            if size in warp_sizes:
                raise
            continue
        yield _entry(request._replace(rank=portable.module.rank), portable)
        if portable.origin.warp_size is None:
            return


def entries_of(kernel: Declaration, warp_sizes: set[int]) -> list[Entry] | str:
    """Translate each of a kernel's signatures, or say why it is left to be compiled at a launch."""
    place, name = _place_of(kernel.function), kernel.name
    try:
        requests = launch_requests(kernel)
        return [entry for request in requests for entry in _for_each_warp(request, warp_sizes)]
    except Unannotated as error:
        return f"{place}: {error}"
    except CannotBundle as error:
        return f"{place}: {name} cannot be built: {error}"
    except (CompileError, RaceError, TypeError, ValueError, OverflowError) as error:
        if _NEEDS_GROUP in str(error):
            advice = f"Give it one, or make {name}.options(group=...) when its module is imported"
            return f"{place}: {name} cannot be built without a group size. {advice}"
        raise failure(kernel.function, error) from None


def failure(function: FunctionType, error: Exception, target: str = "") -> CompileError:
    """The error for a kernel that does not compile, placed at the innermost call it shows."""
    frames = re.findall(r'^  File "(.*)", line (\d+), in ', str(error), re.MULTILINE)
    place = ":".join(frames[-1]) if frames else _place_of(function)
    what = f"{function.__name__} does not compile{target and f' for {target}'}"
    return CompileError(f"{place}: {what}: {error}")
