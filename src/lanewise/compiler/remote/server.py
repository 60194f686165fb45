"""Serves HTTP for `lanewise serve`. It parses no IR, and runs no compiler, in its own process."""

import asyncio
import hmac
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

from aiohttp import web

from lanewise.compiler.remote import protocol
from lanewise.compiler.remote.pool import Limits, Pool
from lanewise.compiler.remote.protocol import RequestError
from lanewise.support.sizes import spell_size

_IDLE_SECONDS = 30.0  # for a request's body to arrive, and between two requests
_GRACE_SECONDS = 1.0  # for requests in progress, once the server is told to stop
LOG = logging.getLogger("lanewise.serve")


class _Service:
    def __init__(self, token: str, limits: Limits) -> None:
        self.expected, self.limits = f"Bearer {token}".encode(), limits
        self.pool, self.open = Pool(limits), 0

    async def handle(self, request: web.Request) -> web.Response:
        try:
            self.admit(request)
            self.open += 1
            try:
                body = await self.read(request)
                protocol.decode(body)  # so that a malformed one does not wait for its turn
                status, reply = await self.pool.compile(body)
            finally:
                self.open -= 1
        except RequestError as error:
            unknown = error.status is HTTPStatus.UNAUTHORIZED
            headers = {"WWW-Authenticate": "Bearer"} if unknown else None
            return web.json_response({"error": str(error)}, status=error.status, headers=headers)
        return web.Response(status=status, body=reply, content_type="application/json")

    def admit(self, request: web.Request) -> None:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, self.expected):
            raise RequestError(HTTPStatus.UNAUTHORIZED, "the token is wrong or missing")
        if (request.content_length or 0) > self.limits.request:
            raise self.too_large()
        if self.open >= self.limits.jobs + self.limits.queue:
            raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, "the server is busy")

    def too_large(self) -> RequestError:
        complaint = (
            f"the request is over {spell_size(self.limits.request)}, the server's --max-request"
        )
        return RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, complaint)

    async def read(self, request: web.Request) -> bytes:
        try:
            async with asyncio.timeout(_IDLE_SECONDS):
                return await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise self.too_large() from None
        except TimeoutError:
            raise RequestError(HTTPStatus.REQUEST_TIMEOUT, "the request came too slowly") from None


async def serve(
    host: str, port: int, token: str, limits: Limits, ready: Callable[[str, int], None]
) -> None:
    """Serve until SIGTERM or Ctrl-C. `ready` gets each address and port that it listens on."""
    service, stopped = _Service(token, limits), asyncio.Event()
    application = web.Application(client_max_size=limits.request)
    application.router.add_post(protocol.PATH, service.handle)
    runner = web.AppRunner(
        application,
        access_log=LOG,
        access_log_format='%a "%r" %s %Tf s',
        auto_decompress=False,
        handler_cancellation=True,  # a client that leaves gives up its place, and its process
        keepalive_timeout=_IDLE_SECONDS,
        shutdown_timeout=_GRACE_SECONDS,
    )
    with suppress(NotImplementedError):  # on Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        for address in runner.addresses:
            ready(*address[:2])
        await stopped.wait()
    finally:
        await runner.cleanup()
        await service.pool.close()
