"""Compiles one request for the server, in a worker process."""

import base64
import json
import sys
from http import HTTPStatus

from lanewise.compiler import facade
from lanewise.compiler.remote import protocol
from lanewise.compiler.remote.client import snippets
from lanewise.compiler.remote.protocol import RequestError
from lanewise.errors import CompileError, DeviceError, RaceError
from lanewise.ir.limits import room_to_recurse
from lanewise.ir.parser import parse_module
from lanewise.ir.verifier import InvalidIR
from lanewise.version import __version__


def _compile(request: protocol.CompileRequest) -> facade.Compilation:
    module = parse_module(request.ir)
    with room_to_recurse():
        if snippets(module):
            complaint = "the IR has a native snippet, and this server compiles none"
            raise RequestError(HTTPStatus.FORBIDDEN, complaint)
    return facade.finish(facade.read_portable(module), request.facts, request.target)


def _reply(body: bytes) -> tuple[HTTPStatus, dict[str, str]]:
    try:
        artefact = _compile(protocol.decode(body)).artefact
    except RequestError as error:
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
    """Limit this process and the compilers that it starts. Mapped libraries do not count."""
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        size = size if hard == resource.RLIM_INFINITY else min(size, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def answer(body: bytes, memory: int) -> tuple[int, bytes]:
    """Return the status and the body of the reply, using at most `memory` bytes."""
    _cap_memory(memory)
    status, reply = _reply(body)
    return status.value, json.dumps(reply).encode()
