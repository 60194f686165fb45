"""How many threads the CPU uses."""

import math
import operator
import os
from collections.abc import Callable
from contextlib import suppress

from lanewise.backends.cpu.host.layout import MAX_THREADS

_chosen: int | None = None
# Told of each new count, once the pool exists.
listeners: list[Callable[[int], None]] = []


def _read(path: str) -> list[str]:
    with open(path) as file:
        return file.read().split()


def cgroup_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """The processors' worth of time that the tightest enclosing cgroup allows."""
    groups = {""}
    with suppress(OSError, IndexError):
        for line in _read(membership):
            parts = line.split(":", 2)[2].split("/")
            groups.update("/".join(parts[: k + 1]) for k in range(len(parts)))
    quotas = [math.inf]
    for group in groups:
        with suppress(OSError, ValueError, ZeroDivisionError):
            quota, period = _read(f"{root}{group}/cpu.max")
            quotas.append(int(quota) / int(period))
        with suppress(OSError, ValueError, ZeroDivisionError):
            quota, period = (
                _read(f"{root}/cpu{group}/cpu.cfs_{n}_us")[0] for n in ("quota", "period")
            )
            quotas.append(int(quota) / int(period))
    return min(quota for quota in quotas if quota > 0)


def _valid(count: int, source: str) -> int:
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"{source} must be from 1 to {MAX_THREADS}, not {count}")
    return count


def count() -> int:
    if _chosen is not None:
        return _chosen
    if text := os.environ.get("LANEWISE_THREADS", "").strip():
        if not text.lstrip("-").isdecimal():
            raise ValueError(f"LANEWISE_THREADS must be a whole number, not {text!r}")
        return _valid(int(text), "LANEWISE_THREADS")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, cgroup_quota(), MAX_THREADS))


def set_threads(n: int) -> None:
    """Set how many threads the `cpu` device uses, the calling thread included."""
    global _chosen
    _chosen = _valid(operator.index(n), "the number of threads")
    for listener in listeners:
        listener(_chosen)
