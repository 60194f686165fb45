"""No result depends on a flush-to-zero or rounding mode that another library has set."""

import contextlib
import ctypes
import platform
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from tests.export.support import export

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the tests write MXCSR"
)

# MXCSR is this word of `fenv_t`.
MXCSR, FLUSHES, ROUNDS_UP = 7, 0x8040, 0x4000
modes = pytest.mark.parametrize("mode", [FLUSHES, ROUNDS_UP], ids=["flushes", "rounds up"])


def environment():
    found = (ctypes.c_uint32 * 8)()
    ctypes.CDLL(None).fegetenv(found)
    return found


@contextlib.contextmanager
def another_librarys(mode):
    before, changed = environment(), environment()
    changed[MXCSR] |= mode
    ctypes.CDLL(None).fesetenv(changed)
    try:
        yield
        assert environment()[MXCSR] & (FLUSHES | ROUNDS_UP) == mode, "its mode was not put back"
    finally:
        ctypes.CDLL(None).fesetenv(before)


@modes
def test_a_launch_on_any_of_its_threads(mode, threads):
    @lw.kernel(device="cpu")
    def scale(x, by: lw.f32, out):
        i = lw.index()
        out[i] = x[i] * 0.3 + by

    x, out = np.full(200_000, 1e-39, np.float32), np.zeros(200_000, np.float32)
    expected = x * 0.3 + np.float32(1e-41)
    threads(3)
    for count in (1, len(x), len(x)):
        out[:] = 0
        with another_librarys(mode):
            scale[count](x, 1e-41, out)
        assert out[:count].tobytes() == expected[:count].tobytes()


@modes
def test_constants_that_are_folded(mode):
    def constants(out: lw.Array1[lw.f32]):
        out[0] = lw.f32(1e-30) * 1e-10
        out[1] = lw.f32(1) + 1e-10

    with another_librarys(mode):
        disturbed = lw.kernel(constants).compile().ir(stage="portable")
    assert disturbed == lw.kernel(constants).compile().ir(stage="portable")


def test_the_math_library_and_the_pool_when_they_start_in_that_mode(python, write):
    script = """
        from tests.launcher.test_float_mode import FLUSHES, another_librarys

        @lw.kernel
        def step(x):
            x[lw.index()] = np.spacing(x[lw.index()]) * 3

        lw.set_threads(2)
        with another_librarys(FLUSHES):
            import lanewise.library.random
            step[500_000](np.zeros(500_000, np.float32))
        for _ in range(10):
            step[500_000](x := np.zeros(500_000, np.float32))
            assert (x.view(np.uint32) == 3).all()
    """
    root = str(Path(__file__).parents[2])
    python(write("main.py", f"import sys\nsys.path.append({root!r})\n{textwrap.dedent(script)}"))


def test_an_exported_library(write, tmp_path):
    source = """
        @lw.kernel
        def fill(value: lw.f32, out: lw.Array1[lw.f32]):
            out[lw.index()] = value * 0.5
    """
    export(write("tiny.py", source), tmp_path, "--target", "cpu:baseline")
    fill = ctypes.CDLL(str(tmp_path / "libtiny.so")).tiny_fill

    class Array(ctypes.Structure):
        _fields_ = tuple((name, ctypes.c_int64) for name in ("data", "extent", "stride"))

    out, value = np.zeros(200_000, np.float32), ctypes.c_float(-1e-39)
    with another_librarys(FLUSHES):
        assert fill(ctypes.c_int64(len(out)), value, Array(out.ctypes.data, len(out), 4)) == 0
    assert (out == np.float32(-1e-39) * 0.5).all()
