"""An entry of version 1 may lose updates, so it serves only where nothing else can."""

import array
import platform
import shutil
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.bundles import lookup
from lanewise.launch import variants
from tests.bundles.support import execute, without_sources

STORED = Path(__file__).parents[1] / "fixtures" / "bundle-version-1-defaults"

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="it was built for x86-64 Linux",
)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def squared(kernel):
    kernel[3](x := np.array([1.0, 2.0, 3.0]))
    return x.tolist()


def test_it_is_passed_over_where_the_source_can_be_compiled(folder, use, loads, monkeypatch):
    dated = use(folder, "dated")
    monkeypatch.setenv("LANEWISE_JIT", "1")
    assert squared(dated.squares) == squared(dated.squares.options(math="fused")) == [1, 4, 9]
    assert not loads


def test_it_serves_with_the_jit_off_and_an_empty_cache(folder):
    script = "import dated, numpy as np; dated.squares[3](x := np.arange(3.0)); print(x)"
    done = execute(sys.executable, "-c", script, paths=[folder], LANEWISE_JIT=0)
    assert (done.stdout, done.stderr) == ("[0. 1. 4.]\n", "")


def test_it_serves_without_a_source_and_leaves_nothing_in_the_cache(
    folder, use, loads, monkeypatch
):
    dated = use(folder, "dated")
    monkeypatch.setenv("LANEWISE_JIT", "1")
    with monkeypatch.context() as patch:
        patch.setattr(lookup.BundledKernel, "has_sources", lambda _: False)
        variants.cache_for(dated.squares.__wrapped__.__code__).tier_up.threshold = 0
        dated.squares[2]((x := np.arange(4.0))[1::2])  # this has its IR finished
        assert x.tolist() == [0, 1, 2, 9]
    compiled = []
    real = variants._Search.compile
    monkeypatch.setattr(
        variants._Search, "compile", lambda s: compiled.append(s.request.math) or real(s)
    )
    monkeypatch.setattr(variants, "_CACHES", weakref.WeakKeyDictionary())
    dated.squares.options(device="cpu")[2](x[1::2])
    assert (x.tolist(), compiled) == ([0, 1, 2, 81], ["exact"])


def test_it_serves_pyc_files_alone(folder, use, loads, monkeypatch):
    without_sources(folder)
    dated = use(folder, "dated")
    monkeypatch.setenv("LANEWISE_JIT", "1")
    assert squared(dated.squares) == [1, 4, 9] and len(loads) == 1


def test_it_serves_with_a_warning_if_a_compiler_is_missing(folder, use, loads, monkeypatch):
    def lacking(*_):
        raise lw.DeviceError("no compiler")

    dated = use(folder, "dated")
    monkeypatch.setenv("LANEWISE_JIT", "1")
    monkeypatch.setattr(variants._Search, "compile", lacking)
    with pytest.warns(lw.KernelWarning, match="squares runs from its bundle.*may lose updates"):
        assert squared(dated.squares) == [1, 4, 9]


def test_its_fused_code_serves_the_default_but_not_a_wish_for_exact_math(folder, use, loads):
    dated = use(folder, "dated")
    assert squared(dated.squares) == squared(dated.squares.options(independent=True)) == [1, 4, 9]
    assert len(loads) == 2
    with pytest.raises(lw.CompileError, match=r"not for .*math='exact'"):
        squared(dated.squares.options(math="exact"))


def test_it_serves_a_python_buffer_as_it_always_did(folder, use):
    use(folder, "dated").squares[2](numbers := array.array("d", [2, 3]))
    assert numbers.tolist() == [4, 9]


@pytest.fixture
def seen(tmp_path, use):
    return use(
        shutil.copytree(STORED.with_name("bundle-version-1-objects"), tmp_path / "s"), "seen"
    )


def test_it_takes_python_floats_in_vectors_as_the_f32s_that_they_were(seen, monkeypatch):
    seen.captured[1](out := np.zeros(7))
    expected = [0.1, 0.63 / 0.62**0.5, 0.3, 0.1, 2, 2.5, 0.1**0.5]
    assert np.array_equal(out, out.astype("f4")) and np.allclose(out, expected, rtol=3e-7, atol=0)
    for x in (0.1, 0.7):
        v = lw.vec3(x)
        seen.passed[1](v, v, seen.Ray(v), seen.TURN, out)
        assert out[:4].tolist() == np.float32([x, x, x, 0.3]).tolist()
    with pytest.raises(lw.CompileError, match="not for this signature"):
        seen.passed[1](v, lw.vec3[lw.f64](v), seen.Ray(v), seen.TURN, out)
    monkeypatch.setattr(seen, "STEP", lw.vec3(0.100001, 0.0, -0.3))
    with pytest.raises(lw.CompileError, match=r"STEP\.x has changed"):
        seen.captured[1](out)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_it_serves_a_numpy_matrix(seen):
    seen.corner[1](matrix := np.matrix(np.zeros((2, 2))))
    assert matrix.tolist() == [[0, 0], [0, 7]]


@pytest.fixture
def derived(tmp_path, use):
    stored = STORED.with_name("bundle-version-1-library")
    return use(shutil.copytree(stored, tmp_path / "d"), "derived")


def test_it_is_not_used_for_a_numpy_string_whose_text_it_lacks(derived, monkeypatch):
    derived.MODE = np.str_("narrow")
    with pytest.raises(lw.CompileError, match=r"MODE has changed.*version 1"):
        derived.chosen[1](out := np.zeros(1, np.float32))
    monkeypatch.setenv("LANEWISE_JIT", "1")
    derived.chosen[1](out)
    assert out[0] == 2


@pytest.mark.parametrize("kernel", ["gathered", "scattered"])
def test_it_is_not_used_for_an_array_that_is_now_of_doubles(derived, kernel):
    with pytest.raises(lw.CompileError, match=r"CORNERS has changed.*version 1"):
        getattr(derived, kernel)[1](np.ones(1, np.float32))
