"""Lets one thread update arrays with no locked instruction, while no other launch could race it.

A launch with atomics counts itself among the pool's updaters. While it is the only one, a thread of
it may take the hold. The holder asks again at each poll and each chunk, and gives the hold up for
good once another launch has come, which waits for that before it begins.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from lanewise.abi.host_layout import Job, Pool
from lanewise.launcher.pool import wait
from lanewise.launcher.words import Program, Word

# `Job.MAY_HOLD` once a thread has had the hold. The others then get it only by waiting their turn.
_TAKEN = 2


def write_exclusion(program: Program) -> None:
    for part in (_release, _hold, _await_release):
        part(program)


def _thread(p: Program) -> Word:
    return p.call("lw_thread_id", returns=p.long)


@contextmanager
def without_hold(p: Program, job: Word) -> Iterator[None]:
    """For calling Python, which may wait for another launch. The kernel must then ask again."""
    is_holder = job[Job.POOL].load_shared(Pool.HOLDER).equals(_thread(p))
    with p.when(is_holder):
        p.call("release", job)
    yield
    with p.when(is_holder):
        p.call("hold", job, 1)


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
            with p.when(waits.equals(0)):
                p.give_if(job.replace(Job.MAY_HOLD, 1, _TAKEN).equals(0))
            p.leave_if(pool.replace(Pool.HOLDER, 0, thread), taken)
            p.give_if(waits.equals(0))
            wait(p, job, spins)
        is_allowed = job.load_shared(Job.MAY_HOLD).differs(0)
        p.give_if(is_allowed & pool.load_shared(Pool.UPDATERS).equals(1), 1)
        job.update(Job.MAY_HOLD, "xchg", 0)
        p.call("release", job)


def _await_release(p: Program) -> None:
    with p.function("await_release", 1) as (job,):
        spins = p.variable()
        with p.loop():
            p.give_if(job.load_shared(Job.STOP) | job[Job.POOL].load_shared(Pool.HOLDER).equals(0))
            wait(p, job, spins)
