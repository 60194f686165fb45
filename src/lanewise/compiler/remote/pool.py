"""Hands requests to the server's worker processes, and replaces one that crashes or overruns."""

import asyncio
import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import NamedTuple

from lanewise.compiler.remote import handler
from lanewise.compiler.remote.protocol import RequestError
from lanewise.support.sizes import spell_size
from lanewise.support.workers import Worker, WorkerError, WorkerTimeout

# A process keeps every constant that it has seen, so it is replaced after so many requests.
_REQUESTS_EACH = 200


class Limits(NamedTuple):
    jobs: int  # compilations at once
    seconds: float  # for each
    memory: int  # bytes, for each process
    request: int  # bytes
    queue: int  # requests that may wait


def _new_worker(limits: Limits) -> Worker:
    """Make a worker that lacks the token, and the variables that would send the work on."""
    hidden = ("LANEWISE_COMPILER_", "LANEWISE_VERIFY", "LANEWISE_JIT")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    environment["LANEWISE_COMPILE_TIMEOUT"] = str(2 * limits.seconds)
    environment["OPENBLAS_NUM_THREADS"] = "1"  # the buffers of NumPy's threads count as memory
    return Worker(environment=environment, max_calls=_REQUESTS_EACH)


class Pool:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.threads = limits, ThreadPoolExecutor(limits.jobs)
        self.idle: asyncio.LifoQueue[Worker] = asyncio.LifoQueue()  # the last used is warm
        for _ in range(limits.jobs):
            self.idle.put_nowait(_new_worker(limits))

    async def compile(self, body: bytes) -> tuple[int, bytes]:
        """Return the status and body of the reply. The wait for a free worker is not timed."""
        limits, worker = self.limits, await self.idle.get()
        call = functools.partial(
            worker.call, handler.__name__, "answer", body, limits.memory, timeout=limits.seconds
        )
        try:
            reply: tuple[int, bytes] = await asyncio.wrap_future(self.threads.submit(call))
            return reply
        except asyncio.CancelledError:
            worker.close()
            worker = _new_worker(limits)
            raise
        except WorkerTimeout as error:
            complaint = f"it {error.how}, the server's --timeout"
        except (WorkerError, OSError) as error:
            print(error, file=sys.stderr)
            cap = spell_size(limits.memory)
            complaint = f"its process crashed, or needed more than {cap}, the server's --memory"
        finally:
            self.idle.put_nowait(worker)
        raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, complaint)

    async def close(self) -> None:
        """End each worker, once its request has been answered or cancelled."""
        for _ in range(self.limits.jobs):
            (await self.idle.get()).close()
        self.threads.shutdown()
