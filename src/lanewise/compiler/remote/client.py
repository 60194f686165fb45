"""Gets a kernel's binary from `lanewise serve`, with the standard library alone.

The kernel is also lowered here, so its errors and its layout never depend on the server. A symbol
holds a digest of the generated source, so equal symbols show that the binary fits that layout.
"""

import base64
import http.client
import json
import os
import random
import socket
import time
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import SplitResult, urlsplit

from lanewise.abi.cpu_target import Target
from lanewise.abi.targets import GpuTarget, compiler_variable
from lanewise.compiler.portable import Portable, kind_of
from lanewise.compiler.remote import protocol
from lanewise.errors import CompileError, DeviceError
from lanewise.ir import ops
from lanewise.ir.limits import room_to_recurse
from lanewise.ir.nodes import FALSE, Module, Op
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import print_module
from lanewise.passes.context import Facts
from lanewise.support.diagnostics import report
from lanewise.support.workers import watchdog
from lanewise.toolchains import workers
from lanewise.version import __version__

CONNECT_SECONDS = 10.0
_MAX_REPLY = 256 << 20
_BUSY_SECONDS = 0.5  # on average, before a busy server is asked again


def snippets(module: Module) -> list[Op]:
    return [op for op in module.operations() if op.code is ops.NATIVE]


def no_compiler_for(snippet: Op, error: DeviceError) -> DeviceError:
    complaint = "a remote compiler takes no @lw.native snippet, so this kernel needs a local one"
    return DeviceError(report(complaint, snippet.location, str(error)))


def _without_snippets(portable: Portable) -> str:
    """Print the IR without its native snippets. All are for other targets, so none is read."""
    with room_to_recurse():
        if not snippets(portable.module):
            return portable.text()
        module = parse_module(portable.text())
        for op in snippets(module):
            op.code, op.operands, op.attr = ops.CONVERT, [FALSE], None
        return print_module(module, locations=True)


def build(portable: Portable, facts: Facts, target: Target | GpuTarget, expected: str) -> bytes:
    """`expected` is the symbol that lowering the kernel here has given."""
    variable = compiler_variable(kind_of(target))
    url, name = _address(variable), portable.origin.name
    server = f"the compiler at {url.geturl()} ({variable})"
    request = protocol.CompileRequest(_without_snippets(portable), facts, target)
    status, reply = _ask(url, protocol.encode(request), server)
    if status == HTTPStatus.UNAUTHORIZED:
        raise DeviceError(f"{server} refused the token in {protocol.TOKEN_VARIABLE}")
    if isinstance(reply.get("error"), str):
        cls = CompileError if status == HTTPStatus.UNPROCESSABLE_ENTITY else DeviceError
        raise cls(f"{server} did not compile {name}: {reply['error']}")
    try:
        binary, symbol = base64.b64decode(reply["binary"], validate=True), reply["symbol"]
    except (KeyError, TypeError, ValueError):
        raise DeviceError(f"{server} is not `lanewise serve`: it answered HTTP {status}") from None
    if symbol != expected:
        raise DeviceError(
            f"{server} generates other code for {name} than this machine does. It has Lanewise "
            f"{reply.get('version')}, and this is {__version__}: install the same release on both"
        )
    return binary


def _address(variable: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(os.environ[variable].strip())
        is_plain = not (url.query or url.fragment or "@" in url.netloc or url.port == 0)
        if url.scheme in ("http", "https") and url.hostname and is_plain:
            return url
    # The value is not shown, since it may have a password in it.
    raise DeviceError(
        f"{variable} must be a URL such as http://127.0.0.1:7467, with no user, password or query"
    )


def _ask(url: SplitResult, body: bytes, server: str) -> tuple[int, dict[str, Any]]:
    variable = protocol.TOKEN_VARIABLE
    token = protocol.checked_token(os.environ.get(variable, ""), variable)
    seconds = workers.timeout()
    deadline, state = time.monotonic() + seconds, "gave no answer within"
    while (left := deadline - time.monotonic()) > 0:
        try:
            with closing(_connect(url, min(left, CONNECT_SECONDS), server)) as connection:
                status, data = _post(connection, url.path, body, token, deadline)
        except (OSError, ValueError, http.client.HTTPException) as error:
            if time.monotonic() < deadline:
                raise DeviceError(f"{server} gave no whole HTTP answer: {error!r}") from None
            break
        reply: Any = None
        with suppress(ValueError, RecursionError):
            reply = json.loads(data)
        if status != HTTPStatus.TOO_MANY_REQUESTS:
            return status, reply if isinstance(reply, dict) else {}
        state = "was still busy after"
        time.sleep(min(left, _BUSY_SECONDS * random.SystemRandom().uniform(0.5, 1.5)))
    raise DeviceError(f"{server} {state} {seconds:g} s; LANEWISE_COMPILE_TIMEOUT sets that limit")


def _connect(url: SplitResult, seconds: float, server: str) -> http.client.HTTPConnection:
    """Connect with no proxy, and follow no redirect, so that the token goes nowhere else."""
    cls = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    try:
        connection = cls(url.netloc, timeout=seconds)
        connection.connect()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DeviceError(
            f"{server} cannot be reached: {error}\n"
            "  Start `lanewise serve` there, or unset the variable to compile on this machine."
        ) from None
    return connection


def _post(
    connection: http.client.HTTPConnection, prefix: str, body: bytes, token: str, deadline: float
) -> tuple[int, bytes]:
    link, seconds = connection.sock, max(deadline - time.monotonic(), 1e-3)

    def hang_up() -> None:
        with suppress(OSError):
            socket.socket.shutdown(link, socket.SHUT_RDWR)

    # A socket's own timeout starts again with each byte.
    link.settimeout(seconds)
    with watchdog(seconds, hang_up):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with suppress(BrokenPipeError, ConnectionResetError):  # an early refusal can still be read
            connection.request("POST", prefix.rstrip("/") + protocol.PATH, body, headers)
        with connection.getresponse() as response:
            data = response.read(_MAX_REPLY)
            if response.length or time.monotonic() >= deadline:
                raise http.client.IncompleteRead(data, response.length)
            return response.status, data
