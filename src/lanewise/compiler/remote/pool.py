"""The server's compiling processes. One that crashes or overruns is replaced."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

from lanewise.compiler.remote import job
from lanewise.compiler.remote.protocol import Refusal
from lanewise.support.sizes import spell_size

# A process keeps every constant that it has seen, so it is replaced after so many orders.
_ORDERS_EACH = 200


class Limits(NamedTuple):
    jobs: int  # compilations at once
    seconds: float  # for each
    memory: int  # bytes, for each process
    request: int  # bytes
    queue: int  # requests that may wait


def _environment(limits: Limits) -> dict[str, str]:
    """Without the token, and without the variables that would send the work on to a server."""
    hidden = ("LANEWISE_COMPILER_", "LANEWISE_VERIFY", "LANEWISE_JIT")
    return {name: value for name, value in os.environ.items() if not name.startswith(hidden)} | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "LANEWISE_COMPILE_TIMEOUT": str(2 * limits.seconds),
        "OPENBLAS_NUM_THREADS": "1",  # the buffers of NumPy's threads count against the cap
    }


class _Worker:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.served = limits, 0
        self.process: Process | None = None

    async def ask(self, order: bytes) -> tuple[int, bytes]:
        if self.process is None or self.process.returncode is not None:
            command = sys.executable, "-P", "-m", job.__name__, str(self.limits.memory)
            settings = _environment(self.limits)
            self.served, self.process = (
                0,
                await asyncio.create_subprocess_exec(
                    *command, stdin=PIPE, stdout=PIPE, env=settings, start_new_session=True
                ),
            )
        orders, replies = self.process.stdin, self.process.stdout
        assert orders is not None and replies is not None
        self.served += 1
        orders.write(job.ORDER_HEAD.pack(len(order)) + order)
        await orders.drain()
        status, size = job.REPLY_HEAD.unpack(await replies.readexactly(job.REPLY_HEAD.size))
        return status, await replies.readexactly(size)

    async def stop(self) -> None:
        """The processes of the vendors' compilers end with it."""
        process, self.process = self.process, None
        if process is not None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


class Pool:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.workers = limits, [_Worker(limits) for _ in range(limits.jobs)]
        self.idle: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()  # the last used is warm
        for worker in self.workers:
            self.idle.put_nowait(worker)

    async def compile(self, order: bytes) -> tuple[int, bytes]:
        """The reply's status and body. The wait for a free process is not timed."""
        worker, is_sound = await self.idle.get(), False
        try:
            async with asyncio.timeout(self.limits.seconds):
                reply = await worker.ask(order)
            is_sound = worker.served < _ORDERS_EACH
        except TimeoutError:
            complaint = f"it was stopped after {self.limits.seconds:g} s, the server's --timeout"
            raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, complaint) from None
        except (asyncio.IncompleteReadError, OSError):
            cap = spell_size(self.limits.memory)
            complaint = f"its process crashed, or needed more than {cap}, the server's --memory"
            raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, complaint) from None
        finally:
            try:
                if not is_sound:
                    await worker.stop()
            finally:
                self.idle.put_nowait(worker)
        return reply

    async def close(self) -> None:
        await asyncio.gather(*(worker.stop() for worker in self.workers))
