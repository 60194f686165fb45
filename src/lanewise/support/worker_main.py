"""A worker's main program: answer each request on standard input, until that is closed.

It is run as a script, with the package's folder as its argument. It skips `lanewise/__init__.py`,
so that a worker imports only what its functions need.
"""

import importlib
import marshal
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
import types
from typing import IO, Any

_MARK = b"\0"  # starts a message, so that what a `sitecustomize` printed is not taken for one
_LENGTH_BYTES = 8


def send(pipe: IO[bytes], message: Any) -> None:
    """Write plain data to a pipe. Pipes are unbuffered: a fork could leave a buffer's lock held."""
    data = marshal.dumps(message)
    rest = memoryview(_MARK + len(data).to_bytes(_LENGTH_BYTES, "little") + data)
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
    """Read the next message, or raise `EOFError`."""
    while _read(pipe, 1) != _MARK:
        pass
    return marshal.loads(_read(pipe, int.from_bytes(_read(pipe, _LENGTH_BYTES), "little")))


def _listen(pipe: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """Queue the requests, and end the worker with its parent, even in the middle of a call."""
    try:
        while True:
            requests.put(receive(pipe))
    finally:
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)  # with the programs that it has started
        os._exit(0)


def _answer(path: list[str], module: str, function: str, arguments: bytes) -> tuple[str, Any]:
    """Make one call. Return the name of its exception, if any, and its result or message."""
    sys.path[:] = path
    from lanewise.errors import CompileError, DeviceError

    try:
        return "", getattr(importlib.import_module(module), function)(*pickle.loads(arguments))
    except (CompileError, DeviceError) as error:
        return type(error).__name__, str(error)
    except Exception:
        return "Exception", traceback.format_exc()


def main(folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions to keep Ctrl-C away
    incoming, outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    os.dup2(2, 1)  # so that nothing prints among the replies
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.modules.setdefault("lanewise", types.ModuleType("lanewise")).__path__ = [folder]
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        send(outgoing, _answer(*requests.get()))


if __name__ == "__main__":
    main(sys.argv[1])
