"""The `lanewise` command."""

import io
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import lanewise as lw
from lanewise.cli import main
from lanewise.demo import baseline, julia, png, scene


def test_the_demo_saves_the_picture_and_reports(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--size", "101"]) == 0
    saved = np.asarray(Image.open("lanewise-demo.png"))
    expected = np.zeros((63, 101, 3), np.uint8)
    baseline.render(scene.palette(), expected)
    np.testing.assert_allclose(saved.astype(int), expected.astype(int), atol=1, rtol=0)
    assert len(np.unique(saved.reshape(-1, 3), axis=0)) > 500
    text = capsys.readouterr().out
    lanes, threads = map(int, re.search(r"ms  on (\d+) lanes x (\d+) thread", text).groups())
    assert lanes >= 4
    assert threads == lw.device("cpu").compute_units
    assert re.search(r"NumPy +\d+\.\d ms", text)
    assert re.search(r"Speed-up +\d+\.\d x", text)


def test_the_kernel_agrees_with_its_own_function_in_python():
    compiled, interpreted = np.zeros((2, 10, 16, 3), np.uint8)
    julia.render[10, 16](scene.palette(), compiled)
    julia.render.options(device="python")[10, 16](scene.palette(), interpreted)
    np.testing.assert_allclose(compiled.astype(int), interpreted.astype(int), atol=1, rtol=0)


def test_the_demo_claims_no_speed_up_if_the_results_differ(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(baseline, "C_REAL", -0.7)
    assert main(["demo", "--size", "32", "--output", str(tmp_path / "a.png")]) == 1
    printed = capsys.readouterr()
    assert "differ from NumPy's" in printed.err
    assert "Speed-up" not in printed.out


@pytest.mark.parametrize("shape", [(1, 1, 3), (7, 5, 3), (64, 300, 3)])
def test_png_round_trip(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    Image.open(io.BytesIO(png.encode(pixels))).verify()
    np.testing.assert_array_equal(Image.open(io.BytesIO(png.encode(pixels))), pixels)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "required: COMMAND"),
        (["dmeo"], "invalid choice"),
        (["demo", "--fast"], "unrecognized arguments: --fast"),
        (["demo", "--output"], "expected one argument"),
        *((["demo", "--size", n], "from 16 to 8192") for n in ("0", "-5", "1.5", "big", "99999")),
    ],
)
def test_bad_flags(arguments, complaint, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == 2
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("name", ["missing/a.png", ""])
def test_an_unwritable_path(name, tmp_path, capsys):
    assert main(["demo", "--size", "32", "--output", str(tmp_path / name)]) == 1
    assert f"lanewise: error: cannot write {tmp_path / name}: " in capsys.readouterr().err


def test_a_bad_setting_gives_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_THREADS", "many")
    command = [sys.executable, "-m", "lanewise", "demo"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "lanewise: error: LANEWISE_THREADS must be a whole number, not 'many'\n"


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"lanewise {lw.__version__}\n"
