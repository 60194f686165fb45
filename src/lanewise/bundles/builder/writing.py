"""Lays out a bundle, and reads back what an earlier one can give to it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lanewise.abi.targets import GpuTarget
from lanewise.bundles.builder.drafts import Draft
from lanewise.bundles.builder.jobs import Job, Product
from lanewise.bundles.builder.targets import BuildTarget, launcher_machines
from lanewise.bundles.container import Bundle, Writer, encoded
from lanewise.bundles.stamps import launcher_key
from lanewise.compiler.portable import warp_size_of
from lanewise.passes.context import Facts
from lanewise.support.atomic_files import temporary_name
from lanewise.version import __version__


def jobs_of(draft: Draft, targets: Sequence[BuildTarget]) -> Iterator[tuple[BuildTarget, Job]]:
    for item in targets:
        if draft.heading["warp_size"] in (None, warp_size_of(item.target)):
            yield from ((item, Job(draft.ir, facts, item.target)) for facts in _facts(draft, item))


def _facts(draft: Draft, item: BuildTarget) -> list[Facts]:
    """A target without 64-bit atomics does without the unusual variants that need them."""
    if not isinstance(item.target, GpuTarget):
        return draft.cpu_facts
    limit = None if item.target.wide_atomics else draft.first_wide_level
    usual = draft.gpu_facts[0].sharing
    return [
        f for f in draft.gpu_facts if not limit or f.sharing == usual or (f.sharing or 0) < limit
    ]


def launcher_jobs(targets: Sequence[BuildTarget]) -> dict[str, Job]:
    return {launcher_key(m.triple): Job("", Facts(), m) for m in launcher_machines(targets)}


def products_in(bundle: Bundle) -> dict[str, Product]:
    """By the key of the job that made each."""
    entries = (entry for key in bundle.index["kernels"] for entry in bundle.entries(key))
    records = [variant for entry in entries for variant in entry["variants"]]
    return {
        item["key"]: Product(
            bundle.packed(item["about"]), bundle.packed(item["code"]), item["shared"]
        )
        for item in (*records, *bundle.index["launchers"].values())
    }


def assemble(
    drafts: Sequence[Draft], targets: Sequence[BuildTarget], products: Mapping[str, Product]
) -> bytes:
    """The order of the drafts does not matter."""
    writer = Writer()

    def stored(job: Job) -> dict[str, Any]:
        about, code, shared = products[key := job.key()]
        parts = {"about": writer.packed(about), "code": writer.packed(code)}
        return parts | {"key": key, "shared": shared}

    def observation(path: Any, record: tuple[Any, ...], *rest: Any) -> tuple[Any, ...]:
        if record[0] == "code":
            record = ("code", writer.add(record[1].encode()), *record[2:])
        return (path, record, *rest)

    # Signatures that differ only in their example arrays make one entry, with all their variants.
    merged: dict[bytes, list[Draft]] = {}
    for draft in drafts:
        identity = encoded((draft.key, draft.heading, draft.observed, draft.ir))
        merged.setdefault(identity, []).append(draft)
    kernels: dict[str, list[Any]] = {}
    for _, same in sorted(merged.items()):
        draft = same[0]
        jobs = {(item.key, job.key()): job for one in same for item, job in jobs_of(one, targets)}
        variants = [
            stored(job)
            | {"target": key, "facts": job.facts.inputs, "small_grid": job.facts.small_grid}
            | {"sharing": job.facts.sharing}
            for (key, _), job in sorted(jobs.items())
        ]
        observed = [observation(*item) for item in draft.observed]
        parts = {"observed": observed, "ir": writer.add(draft.ir.encode()), "variants": variants}
        kernels.setdefault(draft.key, []).append(draft.heading | parts)
    return writer.finish(
        {
            "release": __version__,
            "targets": {item.key: item.traits() for item in targets},
            "launchers": {key: stored(job) for key, job in launcher_jobs(targets).items()},
            "kernels": {key: writer.record(entries) for key, entries in kernels.items()},
        }
    )


def remove(path: Path) -> bool:
    """Remove a bundle, and what a killed build left beside it. Return whether there was one."""
    existed = path.exists()
    for file in (path, *path.parent.glob(temporary_name(path.name, "*"))):
        file.unlink(missing_ok=True)
    return existed
