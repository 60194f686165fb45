"""How many threads the CPU uses."""

import ctypes
import math
import operator
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lanewise.abi.host_layout import MAX_THREADS, Pool

# The state of the native thread pool. Its count of threads is 0 until `pool_size` is first called.
POOL = (ctypes.c_int64 * Pool.SIZE)()
_chosen: int | None = None
# Tasks in progress whose scheduler already runs one on each core.
_tasks = 0
_TASKS_LOCK = threading.Lock()


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _enclosing_groups(membership: str) -> set[str]:
    """The cgroups that hold this process. A line is `number:controllers:path`; v2 names none."""
    groups = {""}
    with suppress(OSError):
        for line in _read(membership).splitlines():
            controllers, _, path = line.partition(":")[2].partition(":")
            if not controllers or "cpu" in controllers.split(","):
                parts = path.split("/")
                groups.update("/".join(parts[: k + 1]) for k in range(len(parts)))
    return groups


def cgroup_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """The processors' worth of time that the tightest enclosing cgroup allows."""
    quotas = [math.inf]
    for group in _enclosing_groups(membership):
        version_1 = [f"{root}/cpu{group}/cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([f"{root}{group}/cpu.max"], version_1):
            with suppress(OSError, ValueError, ZeroDivisionError):  # no limit reads "max" or -1
                quota, period = " ".join(map(_read, files)).split()
                quotas.append(int(quota) / int(period))
    return min(quota for quota in quotas if quota > 0)


def _valid(count: int, source: str) -> int:
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"{source} must be from 1 to {MAX_THREADS}, not {count}")
    return count


def _in_dask_worker() -> bool:
    """Whether this is a task of a worker that has a process to itself."""
    try:
        return not sys.modules["distributed"].get_worker().address.startswith("inproc:")
    except (KeyError, AttributeError, ValueError):
        return False


def count() -> int:
    """How many threads to use: as set, else as the environment says, else as there are cores."""
    if _chosen is not None:
        return _chosen
    if text := os.environ.get("LANEWISE_THREADS", "").strip():
        try:
            number = int(text)
        except ValueError:
            raise ValueError(f"LANEWISE_THREADS must be a whole number, not {text!r}") from None
        return _valid(number, "LANEWISE_THREADS")
    if _tasks or _in_dask_worker():
        return 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, cgroup_quota(), MAX_THREADS))


def set_threads(n: int) -> None:
    """Set how many threads the `cpu` device uses, the calling thread included."""
    global _chosen
    if not hasattr(n, "__index__"):
        raise TypeError(f"the number of threads must be an int, not {n!r}")
    _chosen = _valid(operator.index(n), "the number of threads")
    _resize_pool()


def pool_size() -> int:
    """How many threads the pool uses now. Unlike `count`, it asks the system only once."""
    if not POOL[Pool.THREADS]:
        POOL[Pool.THREADS] = count()
    return int(POOL[Pool.THREADS])


def _resize_pool() -> None:
    if POOL[Pool.THREADS]:
        POOL[Pool.THREADS] = count()


@contextmanager
def one_core() -> Iterator[None]:
    """Keep launches on their callers while any thread is inside, unless a count has been set."""
    global _tasks
    try:
        with _TASKS_LOCK:
            _tasks += 1
            _resize_pool()
        yield
    finally:
        with _TASKS_LOCK:
            _tasks -= 1
            _resize_pool()
