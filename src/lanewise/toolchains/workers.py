"""Runs each toolchain in a process of its own, since compilers abort, exit, hang and clash."""

import os
from contextlib import suppress
from typing import cast

from lanewise.abi.targets import GpuTarget
from lanewise.errors import CompileError, DeviceError
from lanewise.support.workers import Worker, WorkerCrash, WorkerError, WorkerTimeout
from lanewise.toolchains.refusals import ADVICE, quoted

DEFAULT_TIMEOUT = 600.0  # seconds
_MAX_TIMEOUT = 1e6
_workers: dict[str, Worker] = {}


def timeout() -> float:
    setting = os.environ.get("LANEWISE_COMPILE_TIMEOUT")
    with suppress(ValueError):
        if (seconds := float(setting or DEFAULT_TIMEOUT)) > 0:
            return min(seconds, _MAX_TIMEOUT)
    raise DeviceError(f"LANEWISE_COMPILE_TIMEOUT must be a number of seconds, not {setting!r}")


def build(
    toolchain: str,
    source: str | bytes,
    target: GpuTarget,
    function: str = "build",
    *,
    retry_unoptimised: bool = False,
) -> bytes:
    """Call a function of the module named `toolchain`, in that module's worker."""
    worker = _workers.setdefault(toolchain, Worker(quiet=True))
    try:
        return cast(bytes, worker.call(toolchain, function, source, target, timeout=timeout()))
    except OSError as error:
        raise DeviceError(f"cannot start a process for the GPU's compiler: {error}") from None
    except WorkerError as error:
        failure = error
    if isinstance(failure, WorkerCrash) and target.optimises and retry_unoptimised:
        return build(toolchain, source, target._replace(optimises=False))
    hint = "; LANEWISE_COMPILE_TIMEOUT sets that limit" * isinstance(failure, WorkerTimeout)
    complaint = f"the compiler for {target.name} {failure.how}{hint}"
    raise CompileError(f"{complaint}\n{quoted(failure.output)}{ADVICE}")
