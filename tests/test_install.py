"""The wheel works in a new environment that has only its required dependencies."""

import importlib.metadata
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from PIL import Image

from tests.readme import ROOT, first_example


def run(folder, *command):
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The new environment's folder of commands."""
    folder = tmp_path_factory.mktemp("install")
    run(folder, sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT)
    home = folder / "environment"
    venv.create(home, symlinks=os.name != "nt")
    places = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    # Links to this environment's copies, so that no network is needed.
    for name in ("numpy", "llvmlite"):
        installed = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in installed.files} - {".."}:
            Path(places["purelib"], top).symlink_to(installed.locate_file(top))
    python, (wheel,) = Path(places["scripts"], "python"), folder.glob("*-py3-none-any.whl")
    run(folder, sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel)
    return python.parent


def test_the_package_is_the_installed_one_and_is_typed(scripts, tmp_path):
    done = run(tmp_path, scripts / "python", "-c", "import lanewise; print(lanewise.__file__)")
    package = Path(done.stdout.strip()).parent
    assert package.is_relative_to(scripts.parent)
    assert (package / "py.typed").exists()


def test_the_readmes_example(scripts, tmp_path):
    check = "y = np.ones_like(x); saxpy[len(x)](3.0, x, y); assert np.allclose(y, 3 * x + 1)\n"
    (tmp_path / "example.py").write_text(first_example() + check, encoding="utf-8")
    assert run(tmp_path, scripts / "python", "example.py").stderr == ""


def test_the_demo(scripts, tmp_path):
    done = run(tmp_path, scripts / "lanewise", "demo", "--size", "160")
    assert "every pixel agrees" in done.stdout
    assert done.stderr == ""
    assert Image.open(tmp_path / "lanewise-demo.png").size == (160, 100)
