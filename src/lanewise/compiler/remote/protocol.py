"""Encodes and checks what client and server say to each other. Each body is one JSON object.

A request has portable IR, facts and a target. Its reply has the binary and a symbol, or an error.
"""

import json
import re
from http import HTTPStatus
from typing import Any, NamedTuple

from lanewise.abi.cpu_target import Target
from lanewise.abi.extents import EVERY_FACT
from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.abi.host_layout import MAX_THREADS
from lanewise.abi.sharing.hazards import Sharing
from lanewise.abi.targets import ALL_FLOAT_ADDS, KINDS, GpuTarget
from lanewise.errors import DeviceError
from lanewise.ir import json_values
from lanewise.passes.context import Facts

_MOST = EVERY_FACT | 127

PATH = "/v1/compile"
TOKEN_VARIABLE = "LANEWISE_COMPILER_TOKEN"
_SHORTEST_TOKEN = 16

# A target's text reaches a vendor's options, so it must have these forms.
_CPU_FIELDS = {
    "triple": r"(x86_64|aarch64|arm64)(-[\w.]{1,32}){1,4}",
    "cpu": r"[\w.-]{0,64}",
    "features": r"([+-][\w.-]{1,64}(,|$)){0,512}",
}
_ARCHITECTURES = {
    "cuda": r"(sm|compute)_\d{2,3}[af]?",
    "rocm": r"gfx[0-9a-f]{3,4}(:(xnack|sramecc)[+-]){0,2}",
}
_DEVICE_NAME = r"[^\x00-\x1f]{0,1024}"  # only ever compared with those of the server's devices
_LIMITS = {"max_shared": 1 << 30, "max_group": 1 << 16}


class RequestError(Exception):
    """A request is turned down, with an HTTP status and what to tell the client."""

    def __init__(self, status: HTTPStatus, complaint: str) -> None:
        super().__init__(complaint)
        self.status = status


class CompileRequest(NamedTuple):
    ir: str
    facts: Facts
    target: Target | GpuTarget


def checked_token(token: str, origin: str) -> str:
    token = token.strip()
    if not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},1024}}", token):
        raise DeviceError(
            f"{origin} must hold a token of at least {_SHORTEST_TOKEN} ASCII characters, with no "
            "spaces, that the server and its clients share. To make one:\n"
            '  python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    return token


def encode(request: CompileRequest) -> bytes:
    fields = {"kind": "cpu"} | request.target._asdict()
    fields.pop("toolchain", None)  # the server has its own
    return json.dumps(
        {"ir": request.ir, "facts": request.facts._asdict(), "target": fields}
    ).encode()


def decode(body: bytes) -> CompileRequest:
    """Read a request, and check all but its IR. Anything wrong is a `RequestError`."""
    try:
        given = json_values.keys(json.loads(body), "the request", CompileRequest._fields)
        facts = json_values.keys(given.get("facts", {}), "facts", Facts._fields)
        inputs = json_values.items(facts.get("inputs", []), "the facts' inputs")
        shape = json_values.items(facts.get("shape", []), "the shape")
        return CompileRequest(
            json_values.string(given.get("ir"), "ir"),
            Facts(
                tuple(json_values.whole(bits, "an input's facts", 0, _MOST) for bits in inputs),
                json_values.choice(facts.get("small_grid", False), "small_grid", (False, True)),
                json_values.choice(facts.get("sharing"), "sharing", (None, *map(int, Sharing))),
                tuple(json_values.whole(n, "the shape", 0, EXTENT_LIMIT) for n in shape),
                json_values.whole(facts.get("cores", 1), "cores", 1, MAX_THREADS),
            ),
            _target(given.get("target")),
        )
    except ValueError as error:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"the request is malformed: {error}") from None
    except RecursionError:
        raise RequestError(HTTPStatus.BAD_REQUEST, "the request nests too deeply") from None


def _matching(value: Any, field: str, pattern: str) -> str:
    if not re.fullmatch(pattern, json_values.string(value, f"the target's {field}"), re.ASCII):
        raise ValueError(f"the target's {field} cannot be {value[:60]!r}")
    return str(value)


def _target(value: Any) -> Target | GpuTarget:
    kind = value.get("kind") if isinstance(value, dict) else None
    if json_values.choice(kind, "the target's kind", ("cpu", *KINDS)) == "cpu":
        given = json_values.keys(value, "a CPU target", ("kind", *Target._fields))
        return Target(**{k: _matching(given.get(k), k, form) for k, form in _CPU_FIELDS.items()})
    allowed = tuple(name for name in GpuTarget._fields if name != "toolchain")
    target = GpuTarget(**json_values.keys(value, "a GPU target", allowed))
    for name, default in GpuTarget._field_defaults.items():
        if isinstance(default, bool):
            json_values.choice(getattr(target, name), name, (False, True))
    for name, most in _LIMITS.items():
        json_values.whole(getattr(target, name), name, 1, most)
    json_values.choice(target.warp_size, "warp_size", (32, 64))
    _matching(target.arch, "arch", _ARCHITECTURES.get(target.kind, _DEVICE_NAME))
    _matching(target.standard, "standard", r"(CL\d\.\d)?")
    adds = json_values.items(value.get("float_adds", []), "float_adds")
    return target._replace(
        float_adds=tuple(json_values.choice(add, "a float add", ALL_FLOAT_ADDS) for add in adds)
    )
