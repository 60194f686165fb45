"""A worker's main program: answer each request on standard input, until that is closed.

It is run as a script, so that it starts without NumPy and the rest of the package.
"""

import importlib
import marshal
import os
import queue
import signal
import sys
import threading
import traceback
import types
from typing import IO, Any

_LENGTH_BYTES = 8


def send(pipe: IO[bytes], message: Any) -> None:
    data = marshal.dumps(message)
    rest = memoryview(len(data).to_bytes(_LENGTH_BYTES, "little") + data)
    while rest:
        rest = rest[pipe.write(rest) :]


def _read(pipe: IO[bytes], size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (more := pipe.read(size - len(data))):
            raise EOFError
        data += more
    return data


def receive(pipe: IO[bytes]) -> Any:
    """The pipes are unbuffered: a buffer has a lock, which a fork could leave held."""
    return marshal.loads(_read(pipe, int.from_bytes(_read(pipe, _LENGTH_BYTES), "little")))


def _listen(pipe: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """Ends the worker with its parent, even in the middle of a compile."""
    try:
        while True:
            requests.put(receive(pipe))
    finally:
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)  # with the programs that it has started
        os._exit(0)


def _answer(
    path: list[str], toolchain: str, function: str, source: Any, fields: Any
) -> tuple[str, Any]:
    sys.path[:] = path
    from lanewise.abi.targets import GpuTarget
    from lanewise.errors import CompileError, DeviceError

    try:
        work = getattr(importlib.import_module(toolchain), function)
        return "", bytes(work(source, GpuTarget(*fields)))
    except (CompileError, DeviceError) as error:
        return type(error).__name__, str(error)
    except Exception:
        return "fault", traceback.format_exc()


def main() -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    # Whatever a compiler prints goes to the log, and not among the replies.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    package = sys.modules["lanewise"] = types.ModuleType("lanewise")
    package.__path__ = [os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        send(outgoing, _answer(*requests.get()))


if __name__ == "__main__":
    main()
