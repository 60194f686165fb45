"""Lays out a bundle, and reads back what an earlier one can give to it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lanewise.abi.targets import GpuTarget
from lanewise.bundles.builder.entries import Entry
from lanewise.bundles.builder.jobs import Job, Output
from lanewise.bundles.builder.targets import BuildTarget, launcher_machines
from lanewise.bundles.container import Bundle, Writer, encoded
from lanewise.bundles.stamps import launcher_key
from lanewise.compiler.portable import warp_size_of
from lanewise.passes.context import Facts
from lanewise.support.atomic_files import temporary_name
from lanewise.version import __version__


def jobs_of(entry: Entry, targets: Sequence[BuildTarget]) -> Iterator[tuple[BuildTarget, Job]]:
    for item in targets:
        if entry.options["warp_size"] in (None, warp_size_of(item.target)):
            yield from ((item, Job(entry.ir, facts, item.target)) for facts in _facts(entry, item))


def _facts(entry: Entry, item: BuildTarget) -> list[Facts]:
    """The variants to build for a target, less the unusual ones that need atomics it lacks."""
    if not isinstance(item.target, GpuTarget):
        return entry.cpu_facts
    limit = None if item.target.wide_atomics else entry.first_wide_level
    usual = entry.gpu_facts[0].sharing
    return [
        f for f in entry.gpu_facts if not limit or f.sharing == usual or (f.sharing or 0) < limit
    ]


def launcher_jobs(targets: Sequence[BuildTarget]) -> dict[str, Job]:
    return {launcher_key(m.triple): Job("", Facts(), m) for m in launcher_machines(targets)}


def outputs_in(bundle: Bundle) -> dict[str, Output]:
    """What a bundle has of an earlier build, by the key of the job that made each output."""
    stored = (entry for key in bundle.index["kernels"] for entry in bundle.entries(key))
    records = [variant for entry in stored for variant in entry["variants"]]
    return {
        item["key"]: Output(
            bundle.packed(item["about"]), bundle.packed(item["code"]), item["shared"]
        )
        for item in (*records, *bundle.index["launchers"].values())
    }


def assemble(
    entries: Sequence[Entry], targets: Sequence[BuildTarget], outputs: Mapping[str, Output]
) -> bytes:
    """A bundle's bytes, which do not depend on the order of the entries."""
    writer = Writer()

    def stored(job: Job) -> dict[str, Any]:
        about, code, shared = outputs[key := job.key()]
        parts = {"about": writer.packed(about), "code": writer.packed(code)}
        return parts | {"key": key, "shared": shared}

    def with_text_apart(path: Any, record: tuple[Any, ...], *rest: Any) -> tuple[Any, ...]:
        match record:
            case ("code", text, *place):
                record = ("code", writer.add(text.encode()), *place)
        return (path, record, *rest)

    # Signatures that differ only in their example arrays make one entry, with all their variants.
    merged: dict[bytes, list[Entry]] = {}
    for entry in entries:
        identity = encoded((entry.key, entry.options, entry.guards, entry.ir))
        merged.setdefault(identity, []).append(entry)
    kernels: dict[str, list[Any]] = {}
    for _, same in sorted(merged.items()):
        entry = same[0]
        jobs = {(item.key, job.key()): job for one in same for item, job in jobs_of(one, targets)}
        variants = [
            stored(job)
            | {"target": key, "facts": job.facts.inputs, "small_grid": job.facts.small_grid}
            | {"sharing": job.facts.sharing}
            for (key, _), job in sorted(jobs.items())
        ]
        guards = [with_text_apart(*item) for item in entry.guards]
        parts = {"observed": guards, "ir": writer.add(entry.ir.encode()), "variants": variants}
        kernels.setdefault(entry.key, []).append(entry.options | parts)
    return writer.finish(
        {
            "release": __version__,
            "targets": {item.key: item.traits() for item in targets},
            "launchers": {key: stored(job) for key, job in launcher_jobs(targets).items()},
            "kernels": {key: writer.record(listed) for key, listed in kernels.items()},
        }
    )


def remove(path: Path) -> bool:
    """Remove a bundle, and what a killed build left beside it. Return whether there was one."""
    existed = path.exists()
    for file in (path, *path.parent.glob(temporary_name(path.name, "*"))):
        file.unlink(missing_ok=True)
    return existed
