"""The main program of a process that compiles for the server. Its argument is its memory cap.

It reads each order from standard input, after its length. It writes each reply after a status and
a length.
"""

import base64
import json
import os
import queue
import struct
import sys
import threading
from http import HTTPStatus
from typing import IO

from lanewise.compiler import facade
from lanewise.compiler.remote import protocol
from lanewise.compiler.remote.client import snippets
from lanewise.compiler.remote.protocol import Refusal
from lanewise.errors import CompileError, DeviceError, RaceError
from lanewise.ir.limits import room_to_recurse
from lanewise.ir.parser import parse_module
from lanewise.ir.verifier import InvalidIR
from lanewise.version import __version__

ORDER_HEAD, REPLY_HEAD = struct.Struct("<Q"), struct.Struct("<HQ")


def _compile(order: protocol.Order) -> facade.Compilation:
    module = parse_module(order.ir)
    with room_to_recurse():
        if snippets(module):
            complaint = "the IR has a native snippet, and this server compiles none"
            raise Refusal(HTTPStatus.FORBIDDEN, complaint)
    return facade.finish(facade.read_portable(module), order.facts, order.target)


def answer(body: bytes) -> tuple[HTTPStatus, dict[str, str]]:
    try:
        artefact = _compile(protocol.decode(body)).artefact
    except Refusal as error:
        return error.status, {"error": str(error)}
    except InvalidIR as error:
        return HTTPStatus.BAD_REQUEST, {"error": f"the IR is invalid: {error}"}
    except (CompileError, RaceError, ValueError, TypeError, OverflowError) as error:
        return HTTPStatus.UNPROCESSABLE_ENTITY, {"error": str(error)}
    except DeviceError as error:
        return HTTPStatus.NOT_IMPLEMENTED, {"error": f"on the server, {error}"}
    binary = base64.b64encode(artefact.binary).decode()
    return HTTPStatus.OK, {"symbol": artefact.symbol, "binary": binary, "version": __version__}


def _cap_memory(size: int) -> None:
    """A vendor's compiler inherits it. Libraries that are only mapped do not count."""
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        size = size if hard == resource.RLIM_INFINITY else min(size, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _listen(pipe: IO[bytes], orders: "queue.SimpleQueue[bytes]") -> None:
    """Ends this process with the server, even in the middle of a compile."""
    try:
        while head := pipe.read(ORDER_HEAD.size):
            orders.put(pipe.read(*ORDER_HEAD.unpack(head)))
    finally:
        os._exit(0)


def main() -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing prints among the replies
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, orders), daemon=True).start()
    _cap_memory(int(sys.argv[1]))
    try:
        while True:
            status, reply = answer(orders.get())
            data = json.dumps(reply).encode()
            outgoing.write(REPLY_HEAD.pack(status, len(data)) + data)
            outgoing.flush()
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)  # an orderly exit would wait for the listener's lock on its pipe


if __name__ == "__main__":
    main()
