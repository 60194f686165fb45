"""Turns IR into machine code, in processes that never import the project."""

import functools
import re
import threading
import zlib
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite

from lanewise.abi.cpu_target import Target
from lanewise.abi.targets import GpuTarget
from lanewise.bundles.artefacts import STORED
from lanewise.bundles.container import encoded
from lanewise.compiler import facade
from lanewise.compiler.portable import Portable
from lanewise.errors import DeviceError
from lanewise.ir.nodes import Location
from lanewise.launcher.entry import compile_launcher
from lanewise.passes.context import Facts
from lanewise.support import package
from lanewise.support.digests import digest
from lanewise.support.workers import Worker
from lanewise.version import __version__

# Starting a process takes about as long as this many small jobs.
_JOBS_PER_PROCESS = 8


class Job(NamedTuple):
    """One variant to compile. Without IR, it is the launcher and the pool."""

    ir: str
    facts: Facts
    target: Target | GpuTarget

    def key(self) -> str:
        """A digest of all that decides the output."""
        kind = self.target.kind if isinstance(self.target, GpuTarget) else "cpu"
        facts = (self.facts.inputs, self.facts.small_grid, self.facts.sharing)
        return digest((_compiler(), _toolchain(kind), self.ir, facts, tuple(self.target)))


class Output(NamedTuple):
    """A job's two parts of a bundle, compressed. `shared` is None if the arguments decide it."""

    about: bytes
    code: bytes
    shared: int | None = 0


@functools.cache
def _compiler() -> str:
    home = Path(package.FOLDER)
    files = sorted((path.relative_to(home).as_posix(), path) for path in home.rglob("*.py"))
    sums = [(name, zlib.crc32(path.read_bytes())) for name, path in files]
    return digest((__version__, llvmlite.__version__, sums))


@functools.cache
def _toolchain(kind: str) -> str:
    if kind in ("cuda", "rocm"):
        from lanewise.toolchains.build import version

        with suppress(DeviceError):  # compiling will say what is missing
            # hipRTC's ends with the time that it was installed, which must not reach the bundle.
            return re.sub(r" \d{18,}$", "", version(kind))
    return ""


def _tagged(value: Any) -> Any:
    """A value with each location tagged, as `bundles.artefacts` finds it."""
    if isinstance(value, Location):
        return {"at": value}
    return [*map(_tagged, value)] if isinstance(value, tuple) else value


def compile_entry(portable: Portable, facts: Facts, target: Target | GpuTarget) -> Output:
    """Compile a variant. OpenCL C and Metal stay as source, for a device's own driver."""
    made = facade.lower(portable, facts, target)
    is_source = isinstance(target, GpuTarget) and target.kind in ("opencl", "metal")
    code = made.source.encode() if is_source else facade.build(made)
    about = {name: _tagged(getattr(made.artefact, name)) for name in STORED}
    about["optimises"] = getattr(made.target, "optimises", True)
    return Output(
        zlib.compress(encoded(about)), zlib.compress(code), made.lowered.launch.shared_bytes
    )


_parsed = functools.lru_cache(maxsize=4)(facade.read_portable)


def run(job: Job) -> tuple[Any, ...]:
    """Return the fields of a job's `Output`, since a worker can return only plain data."""
    if job.ir:
        return tuple(compile_entry(_parsed(job.ir), job.facts, job.target))
    assert isinstance(job.target, Target)
    code, names = compile_launcher(job.target)
    return zlib.compress(encoded(names)), zlib.compress(code)


def _attempt(job: Job, runner: Callable[[Job], Any]) -> Output | Exception:
    try:
        return Output(*runner(job))
    except Exception as error:
        return error


def run_all(jobs: Sequence[Job], processes: int) -> Generator[tuple[Job, Output | Exception]]:
    """Yield each job's outcome as it finishes. Closing the iterator stops the rest at once."""
    processes = min(processes, len(jobs) // _JOBS_PER_PROCESS)
    if processes < 2:
        yield from ((job, _attempt(job, run)) for job in jobs)
        return
    workers, own = [Worker() for _ in range(processes)], threading.local()
    unclaimed = workers.copy()

    def in_worker(job: Job) -> Any:
        return own.worker.call(__name__, run.__name__, job)

    threads = ThreadPoolExecutor(processes, "", lambda: setattr(own, "worker", unclaimed.pop()))
    try:
        futures = {threads.submit(_attempt, job, in_worker): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
