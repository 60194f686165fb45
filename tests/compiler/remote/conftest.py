"""Real servers on loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

TOKEN = "a-token-for-these-tests"


@contextmanager
def serving(folder, *flags, **settings):
    """Gives the process, with its `url`. It has a cache of its own, and must end in good order."""
    (folder / "token").write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
    command = [sys.executable, "-m", "lanewise", "serve", "--port", "0", *flags]
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(
            [*command, "--token-file", folder / "token"],
            env=os.environ | {"LANEWISE_CACHE": str(folder / "cache")} | settings,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line.startswith("Listening on http://127.0.0.1:"), (folder / "log").read_text()
            process.url = line.split()[-1]
            yield process
        finally:
            process.terminate()
        assert process.wait(20) == 0
    assert TOKEN not in (folder / "log").read_text()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Its URL. A variable that names a server must not make it pass its own work on."""
    folder, flags = tmp_path_factory.mktemp("server"), ("--jobs", "2", "--max-request", "2M")
    with serving(folder, *flags, LANEWISE_COMPILER_CUDA="not a URL") as process:
        yield process.url


@pytest.fixture
def route(monkeypatch):
    """`route(url, *kinds)` sends those targets to a server, and takes away their toolchains."""
    import lanewise as lw
    from lanewise.toolchains import build

    def missing(kind):
        raise lw.DeviceError(f"there is no toolchain for {kind}")

    def route(url, *kinds, token=TOKEN):
        monkeypatch.setattr(build, "local_version", missing)
        monkeypatch.setenv("LANEWISE_COMPILER_TOKEN", token)
        for kind in kinds:
            monkeypatch.setenv(f"LANEWISE_COMPILER_{kind.upper()}", url)

    return route
