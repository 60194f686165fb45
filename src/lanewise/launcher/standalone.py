"""The host code of an exported library: the launcher's facts and the pool, without Python.

Every symbol that it defines or needs begins with `lw_`.
"""

from lanewise.abi.host_layout import Job
from lanewise.launcher import facts
from lanewise.launcher.exclusion import write_exclusion
from lanewise.launcher.float_mode import give_in_default_mode
from lanewise.launcher.overlaps import write_overlaps
from lanewise.launcher.pool import write_pool
from lanewise.launcher.words import Program


def standalone_source(triple: str, *, with_pool: bool) -> str:
    p = Program(triple)
    with p.function("lw_array_facts", 4, exported=True) as (words, rank, size, widest):
        extents = words.offset(1)
        found, _ = facts.array_facts(p, words[0], extents, extents.offset(rank), rank, size, widest)
        p.give(found | facts.extent_facts(p, extents, rank, size))
    with p.function("lw_implies", 2, exported=True) as (known, assumed):
        p.give(facts.implies(known, assumed))
    write_overlaps(p, exported=True)
    if with_pool:
        write_pool(p)
        write_exclusion(p)
        _run_job(p)
    return p.writer.text()


def _run_job(p: Program) -> None:
    """The caller has described the work, and has zeroed the job's other words."""
    with p.function("run_job", 3) as (pool, job, is_brief):
        job[Job.POOL] = pool
        for name in ("poll", "fail", "claim", "hold"):
            job[getattr(Job, name.upper())] = p.address_of(name)
        with p.when(is_brief):
            p.call(job[Job.ENTRY], job[Job.ARGUMENTS], job, 0, job[Job.UNITS], returns="void")
            p.give()
        p.call("run", pool, job)
    with p.function("lw_run_job", 3, exported=True) as given:
        give_in_default_mode(p, "run_job", *given)
