"""`lanewise serve`."""

import argparse
import asyncio
import importlib.util
import ipaddress
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

from lanewise.cli.inputs import between, read_text
from lanewise.compiler.remote.pool import Limits
from lanewise.compiler.remote.protocol import TOKEN_VARIABLE, checked_token
from lanewise.devices import threads
from lanewise.errors import DeviceError
from lanewise.support.sizes import read_size

_QUEUE = 64


def declare(parser: argparse.ArgumentParser) -> None:
    def option(
        name: str, metavar: str, read: Callable[[str], object], default: object, text: str
    ) -> None:
        text += " (default: %(default)s)"
        parser.add_argument(name, metavar=metavar, type=read, default=str(default), help=text)

    port = between(int, 0, 65535, "a port from 0 to 65535")
    count = between(int, 1, 1024, "a whole number from 1 to 1024")
    seconds = between(float, 1e-3, 86400, "a number of seconds, up to a day")
    size = between(read_size, 1024, 1 << 50, "a size such as 500M or 2G")
    option("--host", "ADDRESS", str, "127.0.0.1", "where to listen")
    option("--port", "N", port, 7467, "0 takes any that is free")
    parser.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help=f"holds the token that clients must send (default: the variable {TOKEN_VARIABLE})",
    )
    option("--jobs", "N", count, threads.count(), "compilations at once")
    option("--timeout", "SECONDS", seconds, 120, "the longest that a compilation may run")
    option("--memory", "SIZE", size, "2G", "the most for each process of a compilation")
    option("--max-request", "SIZE", size, "8M", "the largest request")


def _ready(address: str, port: int) -> None:
    print(f"Listening on http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
    if not ipaddress.ip_address(address).is_loopback:
        advice = "Beyond a network that you trust, put a proxy with TLS in front."
        print(f"The token and the kernels travel unencrypted. {advice}", file=sys.stderr)


def run(options: argparse.Namespace) -> int:
    if not importlib.util.find_spec("aiohttp"):
        raise DeviceError('the server needs aiohttp: pip install "aiohttp>=3.13.3,<4"')
    from lanewise.compiler.remote import server

    if not options.host.strip():  # which would mean every address
        raise ValueError("--host is empty")
    if file := options.token_file:
        token = checked_token(read_text(file, 4096), str(file))
    else:
        token = checked_token(os.environ.get(TOKEN_VARIABLE, ""), TOKEN_VARIABLE)
    if sys.platform != "linux":
        print("Only Linux enforces --memory.", file=sys.stderr)
    logging.basicConfig(format="%(asctime)s %(message)s")
    server.LOG.setLevel(logging.INFO)
    limits = Limits(options.jobs, options.timeout, options.memory, options.max_request, _QUEUE)
    try:
        asyncio.run(server.serve(options.host, options.port, token, limits, _ready))
    except OSError as error:
        raise OSError(f"cannot listen on {options.host}, port {options.port}: {error}") from None
    return 0
