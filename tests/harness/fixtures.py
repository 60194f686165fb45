"""Fixtures for tests that count compilations, write modules or start interpreters."""

import importlib.util
import os
import subprocess
import sys
import textwrap

import pytest

import lanewise as lw
from lanewise.compiler import facade

PRELUDE = "import numpy as np\nimport lanewise as lw\n"


@pytest.fixture
def compilations(monkeypatch):
    """The name of each kernel that a launch compiles during the test."""
    names, real = [], facade.compile_kernel

    def counting(request, *args, **kwargs):
        made = real(request, *args, **kwargs)
        names.append(request.function.__name__)
        return made

    monkeypatch.setattr(facade, "compile_kernel", counting)
    return names


@pytest.fixture
def threads():
    """`lw.set_threads`, undone after the test."""
    before = lw.device("cpu").compute_units
    yield lw.set_threads
    lw.set_threads(before)


@pytest.fixture
def write(tmp_path):
    """Saves a module that has `np` and `lw`, and gives its path."""

    def write(name, text):
        path = tmp_path / name
        path.write_text(PRELUDE + textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def load(monkeypatch):
    """Imports a file afresh. Python's own cache can miss an edit made within a second."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(path):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def python(tmp_path):
    """Runs an interpreter, which must end with `status` and, if that is 0, complain of nothing."""

    def python(*arguments, env=None, status=0, **streams):
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        if paths := settings.get("PYTHONPATH"):  # the child starts in another folder
            absolute = map(os.path.abspath, str(paths).split(os.pathsep))
            settings["PYTHONPATH"] = os.pathsep.join(absolute)
        settings |= env or {}
        done = subprocess.run(
            [sys.executable, "-W", "ignore::DeprecationWarning", *map(str, arguments)],
            env={name: str(value) for name, value in settings.items() if value is not None},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
            **streams,
        )
        assert done.returncode == status, done.stderr
        assert status or not done.stderr, done.stderr
        return (done.stderr if status else done.stdout).strip()

    return python


@pytest.fixture
def twin(gpu_device):
    """Makes other devices on the hardware of `gpu_device`, and closes them after the test."""
    from tests.harness import gpus

    made = []

    def twin(**limits):
        made.append(gpus.twin(gpu_device, **limits))
        return made[-1]

    yield twin
    for device in made:
        device._resources.close()
