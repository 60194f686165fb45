"""Metal source through clang. Apple's own compiler runs only on a Mac."""

import subprocess
from pathlib import Path

import pytest

from lanewise.abi.targets import named
from tests import shim
from tests.backends.extra_kernels import algorithms, every_intrinsic
from tests.backends.support import FAMILIES, cases_of, program, sources, together
from tests.harness import devices

pytestmark = pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")

APPLE = named("metal")
OLDER = APPLE._replace(shuffles=False, float_adds=())
OPTIONS = (
    *("-x", "clcpp", "-cl-std=clc++2021", "--target=spir64", "-cl-no-stdinc", "-fsyntax-only"),
    *("-Xclang", "-cl-ext=-all,+cl_khr_fp16", f"-I{Path(__file__).with_name('include')}"),
    *("-include", "metal_stdlib", "-Werror", "-Wno-unknown-attributes", "-Wno-macro-redefined"),
)


def complaints(texts):
    clang = program("clang-15", "clang", "clang-15")
    unit = together(texts)[0]
    assert "kernel void" in unit
    done = subprocess.run([clang, *OPTIONS, "-"], input=unit, capture_output=True, text=True)
    return done.stderr or done.returncode or ""


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_valid(family):
    """One variant of each kernel, since its types change no address space."""
    cases = {case.function: case for case in reversed(cases_of(family))}.values()
    assert complaints([*sources(cases, APPLE), every_intrinsic(APPLE)]) == ""


def test_warps_are_valid_without_shuffles():
    texts = sources(cases_of("warp")[::4], OLDER)
    assert not any("simd" in text for text in texts)
    assert complaints(texts) == ""


def test_the_algorithms_are_valid():
    kernels = shim.rehearse(devices.present("metal-shim"), algorithms(50_000).values())
    assert len(kernels) >= len(algorithms(0))
    assert complaints([kernel.source for kernel in kernels]) == ""


@pytest.mark.parametrize(
    ("before", "statement", "complaint"),
    [
        ("", "threadgroup int* q = (threadgroup int*)p;", "address space"),
        ("", "thread int* q = p;", "cannot initialize"),
        ("", "int* q = (int*)p;", "address space"),
        ("", "double x = 1;", "double"),
        ("", "*p = 0.1 * *p;", "double"),
        ("static constant int table[1] = {1};", "table[0] = 2;", "read-only"),
        ("static int table[1];", "", "constant address space"),
        ("static void f() { threadgroup int tile[4]; }", "", "non-kernel function"),
        ("", "metal::simd_shuffle((long)*p, (ushort)0);", "ambiguous"),
    ],
)
def test_the_check_can_fail(before, statement, complaint):
    assert complaints(["kernel void k(device int* p) {}\n"]) == ""
    assert complaint in complaints([f"{before} kernel void k(device int* p) {{ {statement} }}\n"])
