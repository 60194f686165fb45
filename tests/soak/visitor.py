"""A short-lived process that shares the cache: `python -m tests.soak.visitor FATE SEED`."""

import faulthandler
import itertools
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import lanewise as lw
from tests.soak import jobs

# Few enough that visitors often want the same entry, and too many for the cache to hold.
FACTORS = 40


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def works(rng):
    for factor in rng.integers(2, FACTORS, 3):
        jobs.specialised(rng, int(factor))
    rng.choice(jobs.LAUNCHES)(rng)


def fresh_launches(rng):
    """Gives a function that has to compile at each call."""
    factors = itertools.count(int(rng.integers(FACTORS, 10**6)))
    return lambda: jobs.specialised(rng, next(factors))


def killed_writing(rng):
    """Dies with only the start of an entry on the disk."""
    replace, launch = os.replace, fresh_launches(rng)

    def tear(source, destination, **folders):
        file = os.open(source, os.O_WRONLY, dir_fd=folders.get("src_dir_fd"))
        os.ftruncate(file, int(rng.integers(os.fstat(file).st_size)))
        if rng.random() < 0.5:  # as if the machine had stopped before the data reached the disk
            replace(source, destination, **folders)
        die()

    os.replace = tear
    works(rng)
    launch()


def killed_anywhere(rng):
    works(rng)
    launch = fresh_launches(rng)
    threading.Timer(rng.uniform(0, 0.2), die).start()
    while True:
        launch()


def interrupted(rng):
    """Then another thread must be able to compile, which a lock left held would prevent."""
    launch = fresh_launches(rng)
    for _ in range(8):
        jobs.interrupt(launch, rng.uniform(0, 0.1))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(launch).result()
    works(rng)


# Each with the status that it must end with.
FATES = {
    killed_writing: -signal.SIGKILL,
    works: 0,
    interrupted: 0,
    killed_anywhere: -signal.SIGKILL,
}

if __name__ == "__main__":
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    warnings.filterwarnings("ignore", ".*keeps being compiled", lw.KernelWarning)
    globals()[sys.argv[1]](np.random.default_rng(int(sys.argv[2])))
