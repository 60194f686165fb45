"""Builds a project's bundles. Nothing is written until everything has compiled."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, NoReturn, Protocol

from lanewise.bundles.builder import jobs, writing
from lanewise.bundles.builder.entries import Entry, Skipped, entries_of, failure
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


class Listener(Protocol):
    """Receives the notes and the progress of a build."""

    def note(self, text: str) -> None:
        """A warning, or why a kernel is left out."""

    def compiled(self, title: str, done: int, total: int) -> None:
        """One signature of a kernel has all its code."""


class Summary(NamedTuple):
    """What a build did for one bundle. It counts signatures, and with none there is no file."""

    path: Path
    signatures: int
    compiled: int
    size: int
    captured: list[str]  # each value that is compiled in, with its name


def _entries(
    kernels: Sequence[Declaration], targets: Sequence[BuildTarget], listener: Listener
) -> list[Entry]:
    entries, skipped, built = [], {}, set()
    warp_sizes = {warp_size_of(item.target) for item in targets}
    for kernel in kernels:
        try:
            if kernel.options.device != "python":
                entries += entries_of(kernel, warp_sizes)
                built.add(kernel.function)
        except Skipped as reason:
            skipped[kernel.function] = f"skipped: {reason}"
    notes = [text for function, text in skipped.items() if function not in built]
    for text in dict.fromkeys([*notes, *(text for entry in entries for text in entry.warnings)]):
        listener.note(text)
    return entries


def _earlier(path: Path, listener: Listener) -> dict[str, Output]:
    bundle = opened(str(path))
    if bundle and bundle.fault:
        listener.note(f"{bundle.fault.rpartition('. ')[0] or bundle.fault}. It is built afresh")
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
    listener: Listener,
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
    with closing(jobs.run_all(missing, processes)) as results:
        for job, result in results:
            if isinstance(result, Exception):
                if job not in users and not isinstance(result, WorkerCrash):
                    raise result
                _fail(*users.get(job, [(entries[0], "")])[0], job, result)
            outputs[job.key()] = result
            for entry, _ in users.get(job, ()):
                waiting[entry.title] -= 1
                if not waiting[entry.title]:
                    listener.compiled(entry.title, done := done + 1, len(waiting))
    return set(waiting)


def build(
    project: Project,
    targets: Sequence[BuildTarget],
    listener: Listener,
    *,
    processes: int = 1,
    afresh: bool = False,
) -> list[Summary]:
    with imported_kernels(project) as kernels:
        entries = {
            package.bundle: _entries(kernels.get(package, ()), targets, listener)
            for package in project.packages
        }
    outputs: dict[str, Output] = {}
    for path in () if afresh else entries:
        outputs |= _earlier(path, listener)
    every = [entry for some in entries.values() for entry in some]
    compiled = _compile(every, targets, outputs, processes, listener)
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
