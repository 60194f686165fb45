"""Lets one thread update arrays with no locked instruction, while no other launch could race it.

A launch with atomics counts itself among the pool's updaters. While it is the only one, a thread of
it may take the hold. The holder asks again at each poll and each chunk, and gives the hold up for
good once another launch has come, which waits for that before it begins.
"""

from lanewise.abi.host_layout import Job, Pool
from lanewise.launcher.pool import wait
from lanewise.launcher.words import Program, Word


def write_exclusion(program: Program) -> None:
    for part in (_release, _hold, _is_held_elsewhere, _await_release):
        part(program)


def _thread(p: Program) -> Word:
    return p.call("lw_thread_id", returns=p.long)


def _release(p: Program) -> None:
    with p.function("release", 1) as (job,):
        job[Job.POOL].update(Pool.HOLDER, "xchg", 0)


def _hold(p: Program) -> None:
    """Only a thread with the hold clears `MAY_HOLD`, so none has it once that is clear."""
    with p.function("hold", 2) as (job, waits):
        pool, spins = job[Job.POOL], p.variable()
        with p.loop() as taken:
            p.give_if(job.load_shared(Job.MAY_HOLD).equals(0))
            p.leave_if(pool.load_shared(Pool.HOLDER).equals(thread := _thread(p)), taken)
            p.leave_if(pool.replace(Pool.HOLDER, 0, thread), taken)
            p.give_if(waits.equals(0))
            wait(p, job, spins)
        p.give_if(job.load_shared(Job.MAY_HOLD) & pool.load_shared(Pool.UPDATERS).equals(1), 1)
        job.update(Job.MAY_HOLD, "xchg", 0)
        p.call("release", job)


def _is_held_elsewhere(p: Program) -> None:
    """The caller itself has the hold if a signal's handler has launched from within a poll."""
    with p.function("is_held_elsewhere", 1) as (pool,):
        holder = pool.load_shared(Pool.HOLDER)
        p.give_if(holder.equals(0))
        p.give(holder.differs(_thread(p)))


def _await_release(p: Program) -> None:
    with p.function("await_release", 1) as (job,):
        spins = p.variable()
        with p.loop():
            p.give_if(job.load_shared(Job.STOP))
            p.give_if(p.call("is_held_elsewhere", job[Job.POOL]).equals(0))
            wait(p, job, spins)
