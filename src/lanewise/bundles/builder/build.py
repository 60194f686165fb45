"""Builds a project's bundles. Nothing is written until everything has compiled."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, NoReturn, Protocol

from lanewise.bundles.builder import jobs, writing
from lanewise.bundles.builder.drafts import Draft, Skipped, drafts_of, failure
from lanewise.bundles.builder.importing import imported_kernels
from lanewise.bundles.builder.jobs import Job, Product
from lanewise.bundles.builder.project import Project
from lanewise.bundles.builder.targets import BuildTarget
from lanewise.bundles.container import FORMAT_VERSION, opened
from lanewise.bundles.finishing import installed
from lanewise.compiler.portable import warp_size_of
from lanewise.declaration.kernels import Declaration
from lanewise.errors import CompileError, DeviceError, RaceError
from lanewise.support.atomic_files import replace_files
from lanewise.support.workers import WorkerCrash


class Listener(Protocol):
    def note(self, text: str) -> None:
        """A warning, or why a kernel is left out."""

    def compiled(self, title: str, done: int, total: int) -> None:
        """One signature of a kernel has all its code."""


class Outcome(NamedTuple):
    """For one bundle. The counts are of signatures, and there is no file if there are none."""

    path: Path
    signatures: int
    compiled: int
    size: int
    captured: list[str]  # each value that is compiled in, with its name


def _drafts(
    kernels: Sequence[Declaration], targets: Sequence[BuildTarget], listener: Listener
) -> list[Draft]:
    drafts, skipped, built = [], {}, set()
    warp_sizes = {warp_size_of(item.target) for item in targets}
    for kernel in kernels:
        try:
            if kernel.options.device != "python":
                drafts += drafts_of(kernel, warp_sizes)
                built.add(kernel.function)
        except Skipped as reason:
            skipped[kernel.function] = f"skipped: {reason}"
    notes = [text for function, text in skipped.items() if function not in built]
    for text in dict.fromkeys([*notes, *(text for draft in drafts for text in draft.warnings)]):
        listener.note(text)
    return drafts


def _earlier(path: Path, listener: Listener) -> dict[str, Product]:
    bundle = opened(str(path))
    if bundle and bundle.fault:
        listener.note(f"{bundle.fault.rpartition('. ')[0] or bundle.fault}. It is built afresh")
    return writing.products_in(bundle) if bundle and bundle.version == FORMAT_VERSION else {}


def _fail(draft: Draft, name: str, job: Job, error: Exception) -> NoReturn:
    """A worker's locations name no files, so its job is done again here with ones that do."""
    if isinstance(error, WorkerCrash):
        raise CompileError("a process of the build was killed. If memory ran out, try --jobs 1")
    if not isinstance(error, DeviceError):
        try:
            jobs.product(installed(job.ir, draft.functions), job.facts, job.target)
        except (CompileError, RaceError, ValueError, DeviceError) as located:
            error = located
    if isinstance(error, DeviceError):
        raise DeviceError(f"the target {name} cannot be built: {error}") from None
    raise failure(draft.functions[0], error, name) from None


def _compile(
    drafts: Sequence[Draft],
    targets: Sequence[BuildTarget],
    products: dict[str, Product],
    processes: int,
    listener: Listener,
) -> set[str]:
    """Add the products that are missing. Gives the titles of the drafts that needed any."""
    users: dict[Job, list[tuple[Draft, str]]] = {}
    for draft in drafts:
        for item, job in writing.jobs_of(draft, targets):
            if job.key() not in products:
                users.setdefault(job, []).append((draft, item.name))
    launchers = writing.launcher_jobs(targets).values() if drafts else ()
    missing = [*(job for job in launchers if job.key() not in products), *users]
    waiting = Counter(draft.title for pairs in users.values() for draft, _ in pairs)
    done = 0
    with closing(jobs.run_all(missing, processes)) as results:
        for job, result in results:
            if isinstance(result, Exception):
                if job not in users and not isinstance(result, WorkerCrash):
                    raise result
                _fail(*users.get(job, [(drafts[0], "")])[0], job, result)
            products[job.key()] = result
            for draft, _ in users.get(job, ()):
                waiting[draft.title] -= 1
                if not waiting[draft.title]:
                    listener.compiled(draft.title, done := done + 1, len(waiting))
    return set(waiting)


def build(
    project: Project,
    targets: Sequence[BuildTarget],
    listener: Listener,
    *,
    processes: int = 1,
    afresh: bool = False,
) -> list[Outcome]:
    with imported_kernels(project) as kernels:
        drafts = {
            package.bundle: _drafts(kernels.get(package, ()), targets, listener)
            for package in project.packages
        }
    products: dict[str, Product] = {}
    for path in () if afresh else drafts:
        products |= _earlier(path, listener)
    every = [draft for some in drafts.values() for draft in some]
    compiled = _compile(every, targets, products, processes, listener)
    contents = {
        path: writing.assemble(some, targets, products) for path, some in drafts.items() if some
    }
    replace_files(
        {p: data for p, data in contents.items() if not p.is_file() or p.read_bytes() != data}
    )
    outcomes = []
    for path, some in drafts.items():
        if not some:
            writing.remove(path)
        titles = {draft.title for draft in some}
        size = len(contents.get(path, b""))
        captured = sorted({text for draft in some for text in draft.captured})
        outcomes.append(Outcome(path, len(titles), len(titles & compiled), size, captured))
    return outcomes
