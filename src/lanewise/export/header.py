"""Writes a library's header, which is all that it promises to its users."""

import inspect
from collections.abc import Sequence

from lanewise.export import literals
from lanewise.export.declarations import Declarations
from lanewise.export.names import Namespace
from lanewise.export.parameters import Interface

_LINE = 100
_PREAMBLE = """\
The kernels of {file}, made by `lanewise export`. Do not edit.

A function takes the launch's shape, then the kernel's arguments. It returns when every thread has
ended, and any thread may call it. An array's strides count bytes, and NAME_of(data, extents...)
describes a contiguous one. Arrays are in {memory}."""


def write_header(
    file: str, interfaces: Sequence[Interface], types: Declarations, status: str, *, for_gpu: bool
) -> str:
    prefix = types.prefix
    memory = "the memory of the current CUDA device" if for_gpu else "the host's memory"
    threads = (
        "/* How many threads this library uses, the caller included. */\n"
        f"lw_status {prefix}_set_threads(int count);"
    )
    blocks = [
        literals.comment(_PREAMBLE.format(file=file, memory=memory)),
        f"#ifndef LW_HEADER_{prefix}\n#define LW_HEADER_{prefix}",
        "#include <stdbool.h>\n#include <stdint.h>",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        "/* Every exported library has the same lw_ types. */\n" + status.strip(),
        *types.shared,
        *types.own,
        *(_prototype(interface, types.scope) for interface in interfaces),
        "/* The message of this thread's last call that failed, until the next one does. */\n"
        f"const char *{prefix}_last_error(void);",
        *[threads] * (not for_gpu),
        "#ifdef __cplusplus\n}\n#endif",
        "#endif\n",
    ]
    return "\n\n".join(blocks)


def _prototype(interface: Interface, outer: Namespace) -> str:
    function, scope = interface.function, Namespace(outer.taken)
    rank, group = function.portable.module.rank, function.portable.module.group
    named = [passed.type.declare(scope.claim(name)) for name, passed in interface.passed.items()]
    shape = ["threads"] if rank == 1 else [f"threads{axis}" for axis in range(rank)]
    parameters = [*(f"int64_t {scope.claim(name)}" for name in shape), *named]
    notes = [inspect.cleandoc(function.request.function.__doc__ or "")]
    if group:
        notes.append(f"The shape must be whole groups of {' by '.join(map(str, group))}.")
    if fixed := [name for name in interface.names if name not in interface.passed]:
        notes.append(f"Fixed when it was exported: {', '.join(fixed)}.")
    text = f"lw_status {function.name}({', '.join(parameters)});"
    if len(text) > _LINE:
        text = f"lw_status {function.name}(\n    " + ",\n    ".join(parameters) + ");"
    note = "\n".join(filter(None, notes))
    return f"{literals.comment(note)}\n{text}" if note.strip() else text
