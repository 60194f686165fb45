"""`lanewise serve`, as a real process on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.cli import main
from lanewise.compiler import facade
from lanewise.compiler.remote import handler, pool
from lanewise.declaration.targets import named_target
from tests.backends.test_vendors_compilers import present
from tests.compiler.remote.conftest import TOKEN, serving
from tests.compiler.remote.support import lowered, order, post, scale
from tests.ir.test_text import DOUBLING, fixture, kernel

LAUNCH = """
import sys
import numpy as np
import lanewise as lw

@lw.kernel(device=sys.argv[1])
def squares(x):
    x[lw.index()] = np.cumsum(np.full(lw.index() + 1, lw.index()))[-1] - lw.index()

squares[5](x := np.zeros(5, np.int32))
print(x.tolist())
try:
    squares[6](x)
except IndexError as error:
    print(str(error).splitlines()[0])
"""


def test_twenty_clients_at_once_get_cuda_and_rocm_binaries(server, route):
    targets = ["cuda:sm_90", "rocm:gfx942", "cuda:sm_75", "rocm:gfx1100"]
    for name in targets[:2]:
        present(name)
    jobs = [lowered(targets[k % 4], k + 2) for k in range(20)]
    local = [facade.build(job) for job in jobs[:2]]
    route(server, "cuda", "rocm")
    start = threading.Barrier(len(jobs))

    def client(job):
        start.wait()
        return facade.build(job)

    with ThreadPoolExecutor(len(jobs)) as pool:
        binaries = [*pool.map(client, jobs)]
    assert len({job.artefact.symbol for job in jobs}) == 20
    for job, binary in zip(jobs, binaries, strict=True):
        assert binary.startswith(b"\x7fELF") and job.artefact.symbol.encode() in binary
        assert binary[18] == {"cuda": 190, "rocm": 224}[job.target.kind]
    assert binaries[:2] == local
    assert b".target sm_80" in facade.build(lowered("cuda:compute_80"))


def test_a_wrong_token_is_refused(server, route):
    route(server, "cuda", token=TOKEN[:-1] + "S")
    with pytest.raises(lw.DeviceError, match="refused the token in LANEWISE_COMPILER_TOKEN"):
        _ = scale.compile(target="cuda:sm_90").binary
    for token in (None, TOKEN[:-1], TOKEN + "s", "é"):
        assert post(server, order(), token) == (401, {"error": "the token is wrong or missing"})


@pytest.mark.parametrize(
    "kind", ["cpu", *(pytest.param(k, marks=pytest.mark.needs(k)) for k in ("opencl", "spirv"))]
)
def test_a_launch_runs_what_the_server_compiled(server, python, tmp_path, kind):
    (tmp_path / "main.py").write_text(LAUNCH)
    settings = {f"LANEWISE_COMPILER_{kind.upper()}": server, "LANEWISE_CACHE": tmp_path / "cache"}
    wrong = settings | {"LANEWISE_COMPILER_TOKEN": TOKEN.upper()}
    assert "refused the token" in python("main.py", kind, env=wrong, status=1)
    printed = python("main.py", kind, env=settings | {"LANEWISE_COMPILER_TOKEN": TOKEN})
    assert printed == "[0, 1, 4, 9, 16]\nindex 5 is out of bounds for axis 0 with size 5"


def test_a_build_needs_no_toolchain_of_its_own(server, python, tmp_path):
    present("cuda:sm_90")
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "shop"\nversion = "1"\n')
    (tmp_path / "shop").mkdir()
    source = "import lanewise as lw\n@lw.kernel\ndef fill(x: lw.Array1[lw.f32]):\n    x[0] = 1\n"
    (tmp_path / "shop" / "__init__.py").write_text(source)
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / "cuda.py").write_text("raise ImportError('hidden')")
    path = os.pathsep.join([str(tmp_path / "hidden"), str(Path(lw.__file__).parents[1])])
    command = "-m", "lanewise", "build", "--target", "cuda:sm_90", "-j", "1"
    assert "nvidia-cuda-nvrtc" in python(*command, env={"PYTHONPATH": path}, status=1)
    routed = {"LANEWISE_COMPILER_CUDA": server, "LANEWISE_COMPILER_TOKEN": TOKEN}
    settings = os.environ | routed | {"PYTHONPATH": path}
    done = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, env=settings, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert b"(1 compiled, 0 up to date) for cuda:sm_90" in done.stdout


def test_a_snippet_stays_on_the_client(server, route):
    @lw.native(cuda="__popc({x})")
    def ones(x: lw.u32) -> lw.u32:
        return lw.popcount(x)

    @lw.kernel
    def count(x: lw.Array1[lw.u32]):
        x[lw.index()] = ones(x[lw.index()])

    present("cuda:sm_90")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANEWISE_COMPILER_CUDA", server)  # with no token, so it must not be asked
        assert count.compile(target="cuda:sm_90").binary.startswith(b"\x7fELF")
    route(server, "cuda", "spirv")
    with pytest.raises(lw.DeviceError, match=r"(?s)takes no @lw.native.*ones\(x.*no toolchain"):
        _ = count.compile(target="cuda:sm_90").binary
    assert count.compile(target="spirv").binary.startswith(b"\x03\x02\x23\x07")


def test_what_the_server_cannot_compile_is_explained(server, route):
    present("rocm:gfx942")
    route(server, "rocm")
    with pytest.raises(lw.DeviceError, match=r"on the server, this hipRTC does not know .*gfx19ff"):
        _ = scale.compile(target="rocm:gfx19ff").binary


CPU = {"kind": "cpu", "triple": "x86_64-unknown-linux-gnu", "cpu": "x86-64", "features": ""}
REFUSED = {
    "not JSON": (lambda: b"\xff{", 400, "malformed"),
    "deep JSON": (lambda: b"[" * 500_000, 400, "nests too deeply"),
    "no target": (lambda: {"ir": ""}, 400, "kind must be one of"),
    "vendor source": (lambda: order() | {"source": "#include <x>"}, 400, "no keys but ir"),
    "Python": (lambda: order("import os"), 400, "line 1: expected 'lanewise-ir'"),
    "cut short": (lambda: order(fixture(1)[:-30]), 400, "the IR is invalid: line 66"),
    "unverified": (lambda: order(kernel("%a: i8 = neg f32(1.0)")), 400, "cannot have the types"),
    "deep IR": (lambda: order(kernel("block ^0 {\n" * 100_000)), 400, "nest more than"),
    "doubling": (lambda: order(kernel("call @g60", before=DOUBLING)), 400, "400,000 operations"),
    "large": (lambda: order(" " * (3 << 20)), 413, "over 2 MiB"),
    "large, in chunks": (lambda: iter([b" " * (1 << 20)] * 3), 413, "over 2 MiB"),
    "snippet": (lambda: order(fixture(2)), 403, "native snippet"),
    "snippet in a callee": (
        lambda: order(
            kernel("call @g", before='function @g() {\n%a: i8 = native ["1"]\nreturn\n}\n')
        ),
        403,
        "native snippet",
    ),
    "function": (lambda: order(fixture(1).replace('["exp"]', '["printf"]')), 400, "library lacks"),
    "lowered": (lambda: order(scale.compile().ir("lowered")), 422, "cannot be finished"),
    "facts": (lambda: order() | {"facts": {"inputs": [3, 3]}}, 422, "do not fit"),
    "option in arch": (lambda: order(arch="sm_90 -include x"), 400, "arch cannot be"),
    "option in standard": (lambda: order(kind="opencl", standard="CL1.2 -I."), 400, "standard"),
    "text in a number": (lambda: order(warp_size="32)\n#include <x>"), 400, "warp_size"),
    "toolchain": (lambda: order(toolchain="other"), 400, "no keys but"),
    "processor": (lambda: order() | {"target": CPU | {"cpu": 'a"\n'}}, 400, "cpu cannot be"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_request_is_refused(server, name):
    body, status, complaint = REFUSED[name]
    found, reply = post(server, body())
    assert (found, [*reply]) == (status, ["error"])
    assert complaint in reply["error"]


def test_a_full_server_says_so_and_a_client_that_leaves_frees_its_place(server):
    host, port = server.removeprefix("http://").split(":")
    head = f"POST /v1/compile HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"

    def answers(status):
        return any(post(server, b"")[0] == status or time.sleep(0.05) for _ in range(200))

    with ExitStack() as stack:
        for _ in range(2 + 64):
            stalled = stack.enter_context(socket.create_connection((host, int(port))))
            stalled.sendall(f"{head}Content-Length: 9\r\n\r\n".encode())
        assert answers(429)
    assert answers(400)


def test_the_server_outlives_a_compiler_that_aborts(server):
    status, reply = post(server, order() | {"target": CPU | {"cpu": "i386"}})
    assert status == 422 and "its process crashed" in reply["error"]
    assert post(server, order() | {"target": CPU})[0] == 200


@pytest.mark.parametrize("name", ["cpu", "cuda", "rocm", "opencl", "metal", "spirv"])
def test_no_string_in_the_ir_becomes_code(name):
    """Each string in turn is refused, or it reaches the source only as harmless characters."""
    payload = json.dumps('CANARY\\\n"??/\r\n#include <CANARY>\n*/ CANARY(); {0} //\\')
    text, target = lowered("cpu").portable.text(), named_target(name)
    compiled = 0
    for found in re.finditer(r'"(?:[^"\\]|\\.)*"', text):
        try:
            portable = facade.read_portable(text[: found.start()] + payload + text[found.end() :])
        except ValueError:
            continue
        source, compiled = (
            facade.lower(portable, portable.usual_facts(target), target).source,
            compiled + 1,
        )
        for line in source.splitlines():
            harmless = re.sub(r'^#line \d+ "[ !#->@-\[\]-~]*"$|\blw_\w+_[0-9a-f]{16}\b', "", line)
            assert "CANARY" not in harmless
    assert compiled > 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and caps memory")
def test_the_time_cap_ends_the_compiling_process(tmp_path, route):
    with serving(tmp_path, "--timeout", "0.05") as server:
        route(server.url, "cpu")
        for _ in range(2):
            with pytest.raises(
                lw.CompileError, match=r"stopped after 0.05 s, the server's --timeout"
            ):
                _ = scale.compile().binary
        assert children(server.pid) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and caps memory")
def test_the_memory_cap_and_no_process_is_left(tmp_path):
    with serving(tmp_path, "--memory", "200M", "--max-request", "32M", "--jobs", "1") as server:
        greedy = kernel("", '{"inputs": [' + "[[]]," * 5_000_000 + "0]}")
        status, reply = post(server.url, order(greedy))
        assert status == 422 and "more than 200 MiB" in reply["error"]
        assert post(server.url, order(kind="metal"))[0] == 501
        (job,) = children(server.pid)
    assert not os.path.exists(f"/proc/{job}")


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory")
def test_a_worker_lacks_the_token_and_keeps_to_its_limits(monkeypatch):
    import resource

    monkeypatch.setenv("LANEWISE_COMPILER_TOKEN", TOKEN)
    limits = pool.Limits(jobs=1, seconds=30, memory=1 << 30, request=1024, queue=0)
    with closing(pool._new_worker(limits)) as worker:
        assert worker.call(handler.__name__, "answer", b"{}", limits.memory)[0] == 400
        assert worker.call("os", "getenv", "LANEWISE_COMPILER_TOKEN") is None
        assert worker.call("resource", "getrlimit", resource.RLIMIT_DATA) == (1 << 30, 1 << 30)
        assert worker.call("resource", "getrlimit", resource.RLIMIT_CORE) == (0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and stops a process")
@pytest.mark.parametrize("who_leaves", ["client", "server"])
def test_a_compilation_ends_with_its_client_or_its_server(tmp_path, who_leaves):
    def soon(condition):
        return any(condition() or time.sleep(0.02) for _ in range(1000))

    body = json.dumps(order() | {"target": CPU})
    head = f"POST /v1/compile HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
    with socket.socket() as client, serving(tmp_path, "--jobs", "1") as server:
        host, port = server.url.removeprefix("http://").split(":")
        client.connect((host, int(port)))
        client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        assert soon(lambda: children(server.pid))
        (worker,) = children(server.pid)
        assert soon(lambda: "worker_main" in Path(f"/proc/{worker}/cmdline").read_text())
        os.kill(int(worker), signal.SIGSTOP)  # so that it cannot finish
        if who_leaves == "client":
            client.close()
            assert soon(lambda: not os.path.exists(f"/proc/{worker}"))
            assert post(server.url, order(kind="metal"))[0] == 501
    assert not os.path.exists(f"/proc/{worker}")


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [child for task in tasks for child in (task / "children").read_text().split()]


@pytest.mark.parametrize(
    ("flags", "token", "complaint"),
    [
        ([], "", "LANEWISE_COMPILER_TOKEN must hold a token of at least 16"),
        ([], "short", "at least 16"),
        (["--token-file", "absent"], TOKEN, "cannot read absent"),
        (["--host", ""], TOKEN, "--host is empty"),
        (["--port", "taken"], TOKEN, "cannot listen on 127.0.0.1"),
    ],
)
def test_a_server_that_cannot_start(flags, token, complaint, monkeypatch, capsys):
    monkeypatch.setenv("LANEWISE_COMPILER_TOKEN", token)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["serve", "--port", "0", *(flag.replace("taken", port) for flag in flags)]) == 1
    assert complaint in capsys.readouterr().err


def test_the_server_names_its_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert main(["serve"]) == 1
    assert 'pip install "aiohttp' in capsys.readouterr().err
