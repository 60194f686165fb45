"""The thread pool. It knows nothing of Python: whoever loads it supplies the `lw_` functions.

    lw_thread_start(function, argument) -> -1 on failure     lw_thread_id()
    lw_lock_new()    lw_lock_wait(lock, microseconds or -1, 0)    lw_lock_release(lock)
    lw_clock(timespec, 1)

Each thread begins on its own share of the units, so a repeated launch finds its data in the same
core's cache, and then helps with the others' shares. The caller works too, and never waits for a
worker that has not joined in. While one launch owns the pool, any other runs on its caller
alone. A worker ends if its wait without a limit gives 0.
"""

from lanewise.abi.host_layout import OPEN, Job, Pool, Share, Worker
from lanewise.abi.launches import Report
from lanewise.launcher.float_mode import set_default_mode
from lanewise.launcher.words import Operand, Program, Variable, Word

# Rounds of waiting before a thread sleeps: about 100 microseconds, which bridges the gap between
# the launches of a Python loop.
SPINS = 4000
NAP_MICROSECONDS = 50
SIGNAL_NANOSECONDS = 20_000_000
# A chunk is this fraction of what is left of a share, so ragged work evens out.
CHUNK_DIVISOR = 8
# But it is at least this fraction of the whole share, since threads contend for the last ones.
LEAST_CHUNK_DIVISOR = 64
# Signals are looked for between chunks, so none may be too long.
MAX_CHUNK = 1 << 18


def write_pool(program: Program) -> None:
    for part in (_poll, _fail, _claim, _work, _worker, _recruit, _nap, _run):
        part(program)


def now(p: Program) -> Word:
    """The time, in nanoseconds."""
    p.call("lw_clock", time := p.words(2), 1, returns="i32")
    return time[0] * 1_000_000_000 + time.load_int(1)


def _poll(p: Program) -> None:
    with p.function("poll", 1) as (job,):
        with p.when(p.call("lw_thread_id", returns=p.long).equals(job[Job.LISTENER])):
            time, last = now(p), job[Job.LAST_POLL]
            with p.when((time - last).compare("ugt", SIGNAL_NANOSECONDS)):
                job[Job.LAST_POLL] = time
                with p.when(last):
                    p.call(job[Job.INTERRUPT], job)
        p.give(job.load_shared(Job.STOP))


def _fail(p: Program) -> None:
    with p.function("fail", 2) as (job, record):
        with p.when(job.replace(Job.FAILED, 0, 1)), p.count(0, Report.SIZE) as k:
            job.offset(Job.RECORD)[k] = record[k]
        job.update(Job.STOP, "xchg", 1)


def _worker_at(pool: Word, number: Word) -> Word:
    return pool.offset(number * Worker.SIZE + Pool.WORKERS)


def _share(pool: Word, job: Word, thread: Word) -> Word:
    """The address of a thread's share. The caller is thread 0."""
    own = _worker_at(pool, thread - 1).offset(Worker.SHARE)
    return thread.choose(own, job.offset(Job.SHARE))


def _claim(p: Program) -> None:
    """Find the next chunk: in the share that the last one began in, or else in a later one."""
    with p.function("claim", 2) as (job, chunk):
        threads, units = job[Job.THREADS], job[Job.UNITS]
        p.give_if(threads.equals(0))
        with p.when(units > MAX_CHUNK):
            p.call("poll", job)
        first = chunk[0] // job[Job.SHARE_SIZE]
        least = units // (threads * LEAST_CHUNK_DIVISOR)
        with p.count(first, first + threads) as turn:
            share = _share(job[Job.POOL], job, turn.binary("urem", threads))
            end = share[Share.END]
            left = end - share.load_shared(Share.NEXT)
            with p.when(left > 0):
                size = (threads > 1).choose((left // CHUNK_DIVISOR).at_least(least), left)
                size = size.at_most(MAX_CHUNK).at_least(1)
                begin = share.update(Share.NEXT, "add", size)
                p.give_if(job.load_shared(Job.STOP))
                with p.when(begin < end):
                    chunk[0], chunk[1] = begin, (begin + size).at_most(end)
                    p.give(1)


def _work(p: Program) -> None:
    with p.function("work", 2) as (job, thread):
        chunk = p.words(2)
        chunk[0] = thread * job[Job.SHARE_SIZE]
        with p.loop():
            p.give_if(p.call("claim", job, chunk).equals(0))
            p.call(job[Job.ENTRY], job[Job.ARGUMENTS], job, chunk[0], chunk[1], returns="void")


def _worker(p: Program) -> None:
    with p.function("worker", 1) as (worker,):
        pool, finished, spins = worker[Worker.POOL], p.variable(), p.variable()
        set_default_mode(p)  # a thread begins in the mode of the one that started it

        def is_wanted(state: Word) -> Word:
            new = (state & -OPEN).differs(finished.get()) & (state & OPEN).differs(0)
            return new & (worker[Worker.NUMBER] < pool.load_shared(Pool.HELPERS))

        with p.loop():
            state = pool.load_shared(Pool.STATE)
            with p.when(is_wanted(state)), p.when(pool.replace(Pool.STATE, state, state + 1)):
                p.call("work", pool[Pool.JOB], worker[Worker.NUMBER] + 1)
                pool.update(Pool.STATE, "add", -1)
                finished.set(state & -OPEN)
                spins.set(0)
            p.pause()
            spins.set(spins.get() + 1)
            with p.when(spins.get() > SPINS):
                spins.set(0)
                worker.update(Worker.ASLEEP, "xchg", 1)
                # Whoever clears the flag decides: if the caller did, it has released the lock.
                sleeps = p.variable(1)
                with p.when(is_wanted(pool.load_shared(Pool.STATE))):
                    sleeps.set(worker.update(Worker.ASLEEP, "xchg", 0).equals(0))
                with p.when(sleeps.get()):
                    woken = p.call("lw_lock_wait", worker[Worker.LOCK], -1, 0, returns="i32")
                    p.give_if(woken.equals(0))


def _held_lock(p: Program) -> Word:
    lock = p.call("lw_lock_new")
    p.give_if(lock.equals(0))
    p.call("lw_lock_wait", lock, 0, 0, returns="i32")
    return lock


def _make_nap(p: Program, pool: Word) -> None:
    with p.when(pool.load_shared(Pool.NAP).equals(0)):
        pool.replace(Pool.NAP, 0, _held_lock(p))


def _recruit(p: Program) -> None:
    """Start workers up to a count, as far as the system allows."""
    with p.function("recruit", 2) as (pool, count):
        _make_nap(p, pool)
        with p.count(pool[Pool.STARTED], count) as number:
            worker = _worker_at(pool, number)
            worker[Worker.LOCK], worker[Worker.ASLEEP] = _held_lock(p), 0
            worker[Worker.NUMBER], worker[Worker.POOL] = number, pool
            thread = p.call("lw_thread_start", p.address_of("worker"), worker, returns=p.long)
            p.give_if(thread.equals(-1))
            pool[Pool.STARTED] = number + 1


def _share_out(p: Program, pool: Word, job: Word, threads: Operand) -> None:
    job[Job.THREADS], units = threads, job[Job.UNITS]
    job[Job.SHARE_SIZE] = size = (units - 1) // threads + 1
    with p.count(0, threads) as thread:
        share = _share(pool, job, thread)
        share[Share.NEXT], share[Share.END] = thread * size, (thread * size + size).at_most(units)


def wait(p: Program, job: Word, spins: Variable) -> None:
    """One round of waiting for another thread: at first a pause, and later a nap and a poll."""
    p.pause()
    spins.set(spins.get() + 1)
    with p.when(spins.get() > 4 * SPINS):
        p.call("nap", job[Job.POOL])
        p.call("poll", job)


def _nap(p: Program) -> None:
    with p.function("nap", 1) as (pool,):
        if p.is_windows:  # where a wait lasts until the clock's next tick, up to 15.6 ms away
            p.call("SwitchToThread", returns="i32")
            return
        _make_nap(p, pool)
        p.call("lw_lock_wait", pool[Pool.NAP], NAP_MICROSECONDS, 0, returns="i32")


def _run(p: Program) -> None:
    with p.function("run", 2) as (pool, job):
        wanted = pool[Pool.THREADS].at_most(job[Job.UNITS])
        owns = p.variable()
        with p.when(wanted > 1):
            owns.set(pool.replace(Pool.OWNED, 0, 1))
        with p.when(owns.get().equals(0)):
            _share_out(p, pool, job, 1)
            p.give(p.call("work", job, 0))
        p.call("recruit", pool, wanted - 1)
        helpers = pool[Pool.STARTED].at_most(wanted - 1)
        _share_out(p, pool, job, helpers + 1)
        pool[Pool.JOB] = job
        pool.update(Pool.HELPERS, "xchg", helpers)
        pool.update(Pool.STATE, "add", 2 * OPEN + OPEN)
        with p.count(0, helpers) as number:
            worker = _worker_at(pool, number)
            with (
                p.when(worker.load_shared(Worker.ASLEEP)),
                p.when(worker.update(Worker.ASLEEP, "xchg", 0)),
            ):
                p.call("lw_lock_release", worker[Worker.LOCK], returns="void")
        p.call("work", job, 0)
        pool.update(Pool.STATE, "and", ~OPEN)
        spins = p.variable()
        with p.loop() as done:
            p.leave_if((pool.load_shared(Pool.STATE) & OPEN - 1).equals(0), done)
            wait(p, job, spins)
        pool.update(Pool.OWNED, "xchg", 0)
