"""The wheel works in a new environment that has only its required dependencies."""

import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests.bundles.support import COMPILER, LEAST, SHOP, USE_SHOP, Project, execute
from tests.harness.readme import ROOT, first_example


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


def documented_project():
    """The manual's `pyproject.toml`, with this checkout's URL."""
    page = (ROOT / "docs" / "aot.md").read_text(encoding="utf-8")
    printed = page.partition("```toml\n")[2].partition("```")[0]
    return {"pyproject.toml": printed.replace("file:///path/to/lanewise", ROOT.as_uri())}


def pip_wheel(scripts, project, **settings):
    """With this environment's hatchling, and the new one's Lanewise."""
    home = scripts.parent
    installed = sysconfig.get_paths("venv", {"base": home, "platbase": home})["purelib"]
    flags = ["--no-build-isolation", "--no-deps", "--no-index", "-w", project.home.parent]
    command = [sys.executable, "-m", "pip", "wheel", *flags, project.home]
    return execute(*command, PYTHONPATH=installed, **settings)


def test_a_users_wheel_has_its_bundle_and_runs_elsewhere_with_the_jit_off(scripts, tmp_path):
    project = Project(
        tmp_path / "project", SHOP | documented_project() | {".gitignore": "*.bundle"}
    )
    pip_wheel(scripts, project, LANEWISE_TARGETS=LEAST)
    (wheel,) = tmp_path.glob("shop-1.0-py3-none-*.whl")
    assert wheel.stem.lower().endswith(platform.machine().lower())
    with zipfile.ZipFile(wheel) as archive:
        assert archive.namelist().count("shop/lanewise.bundle") == 1
        assert "Root-Is-Purelib: false" in archive.read("shop-1.0.dist-info/WHEEL").decode()
        metadata = archive.read("shop-1.0.dist-info/METADATA").decode().replace(" @", "@")
        assert f"Requires-Dist: lanewise@ {ROOT.as_uri()}" in metadata
    shutil.rmtree(project.home)
    python = scripts / "python"
    install = ["install", "--no-index", "--no-deps", wheel]
    run(tmp_path, sys.executable, "-m", "pip", "--python", python, *install)
    script = f"import sys, numpy as np\n{USE_SHOP}\nprint({COMPILER})"
    assert execute(python, "-c", script, PYTHONPATH="", LANEWISE_JIT=0).stdout == "[]\n"


def test_the_packaged_example_shades_as_matplotlib_does_with_the_jit_off(scripts, tmp_path):
    from matplotlib import cbook, colors

    heights = cbook.get_sample_data("jacksboro_fault_dem.npz")["elevation"]
    np.save(tmp_path / "heights.npy", heights)
    home = shutil.copytree(ROOT / "examples" / "hillshade", tmp_path / "project")
    pip_wheel(scripts, SimpleNamespace(home=home))
    shutil.unpack_archive(next(tmp_path.glob("hillshade-*.whl")), tmp_path, "zip")
    command = [sys.executable, "-m", "hillshade", "heights.npy", "--spacing", 90]
    execute(*command, cwd=tmp_path, LANEWISE_JIT=0)

    grey = np.asarray(Image.open(tmp_path / "relief.png"), float)
    expected = colors.LightSource(315, 45).hillshade(heights, dx=90, dy=90)
    assert np.ptp(grey) > 100  # Matplotlib stretches its result to fill the range
    np.testing.assert_allclose(grey, grey.min() + expected * np.ptp(grey), atol=1.01)


def test_a_kernel_that_does_not_compile_fails_the_wheel(scripts, tmp_path):
    project = Project(tmp_path / "bad", SHOP | documented_project())
    project.edit("helpers.py", "x + by", "[x] + by")
    done = pip_wheel(scripts, project, status=1)
    assert f"{project.package / 'helpers.py'}:5: lifted does not" in done.stdout + done.stderr
    assert not [*tmp_path.glob("*.whl")]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs cc on Linux")
def test_the_export_finds_its_c_sources(scripts, tmp_path):
    (tmp_path / "example.py").write_text(first_example(), encoding="utf-8")
    done = run(tmp_path, scripts / "lanewise", "export", "example.py", "-o", "out")
    assert "example_saxpy" in done.stdout and (tmp_path / "out/libexample.so").exists()
