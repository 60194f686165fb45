"""Builds a project's bundles. Nothing is written until everything has compiled."""

import functools
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from shutil import get_terminal_size
from typing import NamedTuple, NoReturn

from lanewise.bundles.builder import jobs, writing
from lanewise.bundles.builder.entries import Entry, entries_of, failure
from lanewise.bundles.builder.importing import imported_kernels
from lanewise.bundles.builder.jobs import Job, Output
from lanewise.bundles.builder.project import Project
from lanewise.bundles.builder.targets import BuildTarget
from lanewise.bundles.container import FORMAT_VERSION, opened
from lanewise.bundles.finishing import read_ir
from lanewise.compiler.portable import warp_size_of
from lanewise.declaration.kernels import Declaration
from lanewise.errors import CompileError, DeviceError, RaceError
from lanewise.support.atomic_files import replace_files
from lanewise.support.workers import WorkerCrash

_ERASE_LINE = "\r\x1b[K"


class Summary(NamedTuple):
    """What a build did for one bundle. It counts signatures, and with none there is no file."""

    path: Path
    signatures: int
    compiled: int
    size: int
    captured: list[str]  # each value that is compiled in, with its name


@contextmanager
def _progress() -> Iterator[Callable[[str], object]]:
    """Show steps: on a terminal in one line that is rewritten, and in a log in a line each."""
    write = functools.partial(print, file=sys.stderr, flush=True)
    if not sys.stderr.isatty() or os.name == "nt" or os.getenv("TERM") == "dumb":
        yield write
        return
    try:
        yield lambda text: write(_ERASE_LINE + text[: get_terminal_size().columns - 1], end="")
    finally:
        write(_ERASE_LINE, end="")


def _entries(kernels: Sequence[Declaration], targets: Sequence[BuildTarget]) -> list[Entry]:
    """Translate the kernels, and print their warnings and why any is left out."""
    warp_sizes = {warp_size_of(item.target) for item in targets}
    results = [
        (kernel.function, entries_of(kernel, warp_sizes))
        for kernel in kernels
        if kernel.options.device != "python"
    ]
    built = {function for function, found in results if isinstance(found, list)}
    notes = {function: f"skipped: {why}" for function, why in results if function not in built}
    entries = [entry for _, found in results if isinstance(found, list) for entry in found]
    for text in dict.fromkeys([*notes.values(), *(w for entry in entries for w in entry.warnings)]):
        print(text, file=sys.stderr)
    return entries


def _earlier(path: Path) -> dict[str, Output]:
    bundle = opened(str(path))
    if bundle and bundle.fault:
        fault = bundle.fault.rpartition(". ")[0] or bundle.fault  # without its advice
        print(f"{fault}. It is built afresh", file=sys.stderr)
    return writing.outputs_in(bundle) if bundle and bundle.version == FORMAT_VERSION else {}


def _fail(entry: Entry, name: str, job: Job, error: Exception) -> NoReturn:
    """Raise a job's error. A worker's locations name no files, so the job is done again here."""
    if isinstance(error, WorkerCrash):
        raise CompileError("a process of the build was killed. If memory ran out, try --jobs 1")
    if not isinstance(error, DeviceError):
        try:
            jobs.compile_entry(read_ir(job.ir, entry.functions), job.facts, job.target)
        except (CompileError, RaceError, ValueError, DeviceError) as located:
            error = located
    if isinstance(error, DeviceError):
        raise DeviceError(f"the target {name} cannot be built: {error}") from None
    raise failure(entry.functions[0], error, name) from None


def _compile(
    entries: Sequence[Entry],
    targets: Sequence[BuildTarget],
    outputs: dict[str, Output],
    processes: int,
) -> set[str]:
    """Add the outputs that are missing. Gives the titles of the entries that needed any."""
    users: dict[Job, list[tuple[Entry, str]]] = {}
    for entry in entries:
        for item, job in writing.jobs_of(entry, targets):
            if job.key() not in outputs:
                users.setdefault(job, []).append((entry, item.name))
    launchers = writing.launcher_jobs(targets).values() if entries else ()
    missing = [*(job for job in launchers if job.key() not in outputs), *users]
    waiting = Counter(entry.title for pairs in users.values() for entry, _ in pairs)
    done = 0
    with closing(jobs.run_all(missing, processes)) as results, _progress() as show:
        for job, result in results:
            if isinstance(result, Exception):
                if job not in users and not isinstance(result, WorkerCrash):
                    raise result
                _fail(*users.get(job, [(entries[0], "")])[0], job, result)
            outputs[job.key()] = result
            for entry, _ in users.get(job, ()):
                waiting[entry.title] -= 1
                if not waiting[entry.title]:
                    done += 1
                    show(f"[{done}/{len(waiting)}] {entry.title}")
    return set(waiting)


def build(
    project: Project, targets: Sequence[BuildTarget], *, processes: int, afresh: bool
) -> list[Summary]:
    with imported_kernels(project) as kernels:
        entries = {p.bundle: _entries(kernels.get(p, ()), targets) for p in project.packages}
    outputs: dict[str, Output] = {}
    for path in () if afresh else entries:
        outputs |= _earlier(path)
    every = [entry for some in entries.values() for entry in some]
    compiled = _compile(every, targets, outputs, processes)
    contents = {
        path: writing.assemble(some, targets, outputs) for path, some in entries.items() if some
    }
    replace_files(
        {p: data for p, data in contents.items() if not p.is_file() or p.read_bytes() != data}
    )
    summaries = []
    for path, some in entries.items():
        if not some:
            writing.remove(path)
        titles = {entry.title for entry in some}
        size = len(contents.get(path, b""))
        captured = sorted({text for entry in some for text in entry.captured})
        summaries.append(Summary(path, len(titles), len(titles & compiled), size, captured))
    return summaries
