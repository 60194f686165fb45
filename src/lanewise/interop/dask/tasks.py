"""Work that goes into a task graph, and the way that it reaches a worker."""

import functools
import hashlib
import multiprocessing
import threading
import uuid
from collections.abc import Callable
from typing import Any

from lanewise.devices import threads
from lanewise.launch import pickled_kernels

# A worker keeps this many functions unpacked, so that each block finds its kernel ready to launch.
_KEPT_UNPACKED = 16

_UNPACKING = threading.Lock()
_unpacked = functools.lru_cache(_KEPT_UNPACKED)(pickled_kernels.unpack)


class RemoteWork:
    """A function for Dask to call. It is packed with its source, and unpacked only where it runs.

    So a scheduler passes it on as bytes, and needs neither the user's modules nor their devices.
    """

    def __init__(self, work: Callable[..., Any] | bytes) -> None:
        self._work = work

    def __call__(self, *args: Any) -> Any:
        work = self._work
        if isinstance(work, bytes):
            with _UNPACKING:
                work = _unpacked(work)
        assert not isinstance(work, bytes)
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and multiprocessing.parent_process() is None:
            return work(*args)  # the synchronous scheduler, which leaves the other cores idle
        with threads.one_core():
            return work(*args)

    def _pickled(self) -> bytes:
        work = self._work
        return work if isinstance(work, bytes) else pickled_kernels.pack(work, freezing=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteWork, (self._pickled(),)

    @functools.cached_property
    def token(self) -> str:
        """A hash that is equal for equal work, so that Dask does it once."""
        try:
            return hashlib.blake2b(self._pickled(), digest_size=16).hexdigest()
        except Exception:  # work that cannot be pickled can still run on threads
            return uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self.token
