"""The client, against stand-ins on loopback that misbehave."""

import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import lanewise as lw
from lanewise.abi.targets import named
from lanewise.compiler import facade
from lanewise.compiler.remote import client, protocol
from lanewise.toolchains import build
from tests.compiler.remote.support import lowered


def http(status, body, length=None):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status} X\r\nContent-Length: {length or len(data)}\r\n\r\n".encode() + data


@pytest.fixture
def answers(route):
    """Routes CUDA to a server that gives these answers in turn. A list is sent slowly."""
    pending, asked = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            answer = pending.pop(0) if len(pending) > 1 else pending[0]
            with suppress(OSError):
                for piece in answer if isinstance(answer, list) else [answer]:
                    self.wfile.write(piece)
                    time.sleep(0.02)

    def answers(*given):
        pending.extend(given)
        return asked

    with HTTPServer(("127.0.0.1", 0), Handler) as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=(0.01,), daemon=True).start()
        route(f"http://127.0.0.1:{stand_in.server_port}/behind/a/proxy/", "cuda")
        yield answers
        stand_in.shutdown()


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (b"", "no whole HTTP answer"),
        (b"SSH-2.0\r\n", "no whole HTTP answer"),
        (http(200, b"{", length=50), "no whole HTTP answer"),
        (http(200, b"<html>"), "is not `lanewise serve`: it answered HTTP 200"),
        (http(302, b""), "it answered HTTP 302"),
        (http(200, {"symbol": "s", "binary": "?"}), "is not `lanewise serve`"),
        (http(200, {"symbol": "s", "binary": "", "version": "9.9"}), "It has Lanewise 9.9"),
        (http(413, {"error": "too large"}), "did not compile scale: too large"),
    ],
    ids=range(8),
)
def test_a_bad_answer(answers, answer, complaint):
    answers(answer)
    with pytest.raises(lw.DeviceError, match=rf"\(LANEWISE_COMPILER_CUDA\).*{complaint}"):
        facade.build(lowered("cuda:sm_90"))


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ([b""] * 50, "gave no answer within"),
        ([http(200, b"", length=1000), *[b" "] * 1000], "gave no answer within"),
        (http(429, {"error": "busy"}), "was still busy after"),
    ],
    ids=["silent", "dripping", "busy"],
)
def test_a_slow_server_is_given_up(answers, monkeypatch, answer, complaint):
    monkeypatch.setenv("LANEWISE_COMPILE_TIMEOUT", "0.5")
    answers(answer)
    with pytest.raises(lw.DeviceError, match=f"{complaint} 0.5 s; LANEWISE_COMPILE_TIMEOUT"):
        facade.build(lowered("cuda:sm_90"))


def test_a_busy_server_is_asked_again(answers, monkeypatch):
    monkeypatch.setattr(client, "_BUSY_SECONDS", 0.01)
    made = lowered("cuda:sm_90")
    asked = answers(http(429, {}), http(200, {"symbol": made.artefact.symbol, "binary": "YWJj"}))
    assert facade.build(made) == b"abc"
    assert [path for path, _ in asked] == ["/behind/a/proxy/v1/compile"] * 2
    sent = protocol.decode(asked[0][1])
    assert (sent.ir, sent.target) == (made.portable.text(), named("cuda", "sm_90"))


def test_no_server_is_there(route):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        route(f"http://127.0.0.1:{unused.getsockname()[1]}", "cuda")
        with pytest.raises(lw.DeviceError, match=r"(?s)cannot be reached.*Start `lanewise serve`"):
            facade.build(lowered("cuda:sm_90"))


@pytest.mark.parametrize("url", ["{}", "ftp://{}", "http://", "http://{}x", "http://me:secret@{}"])
def test_a_bad_url(answers, monkeypatch, url):
    place = client._address("LANEWISE_COMPILER_CUDA").netloc
    monkeypatch.setenv("LANEWISE_COMPILER_CUDA", url.format(place))
    with pytest.raises(lw.DeviceError, match="LANEWISE_COMPILER_CUDA must be a URL") as caught:
        facade.build(lowered("cuda:sm_90"))
    assert "secret" not in str(caught.value)


def test_no_token(answers, monkeypatch):
    monkeypatch.delenv("LANEWISE_COMPILER_TOKEN")
    with pytest.raises(lw.DeviceError, match="LANEWISE_COMPILER_TOKEN must hold a token"):
        facade.build(lowered("cuda:sm_90"))


def test_a_device_needs_no_toolchain_of_its_own(answers):
    assert build.version("cuda") == "remote"
    with pytest.raises(lw.DeviceError, match="no toolchain for rocm"):
        build.version("rocm")
