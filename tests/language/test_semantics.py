"""A module's marker says how it is compiled. Its name says nothing."""

import functools
import importlib.util
import math
import pkgutil
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise import algorithms, library
from lanewise.capture import classes
from lanewise.capture.ownership import is_own
from lanewise.language.semantics import MATH, semantics_of
from lanewise.library.math import exponential

LOOK_ALIKES = [
    "lanewise.library.math.mine",
    "lanewise.algorithms.gpu.mine",
    "lanewise.language.structs2",
]
SOURCE = """
def item(a, i):
    return a[i]

def square(n):
    return n * n

def residual(x):
    return x * x - 1
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(name, text):
        file = tmp_path / "module.py"
        file.write_text(text)
        spec = importlib.util.spec_from_file_location(name, file)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load


@lw.kernel
def apply(function, out, *arguments):
    out[0] = function(*arguments)


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_module_that_is_named_like_the_library_is_the_users(load, name):
    module, out = load(name, SOURCE), np.zeros(1)
    assert not is_own(module) and not is_own(module.item)
    with pytest.raises(IndexError, match=r"module\.py"):
        apply[1](module.item, out, np.zeros(3), 3)
    with pytest.raises(OverflowError):
        apply[1](module.square, out, 2**40)


@pytest.mark.parametrize(("marker", "contracts"), [("USER", True), ("MATH", False)])
def test_the_marker_decides_contraction_and_checks(load, marker, contracts):
    declaration = f"from lanewise.language.semantics import {marker} as __lw_semantics__\n"
    module = load(LOOK_ALIKES[0] if contracts else "elsewhere", declaration + SOURCE)

    @lw.kernel(math="fused")
    def kernel(a, i):
        a[0] = module.residual(module.item(a, i))

    text = kernel.compile(np.zeros(3), 1, target="cpu:avx2").ir("frontend")
    bodies = {part.partition("(")[0]: part for part in text.split("function @")}
    assert ("fused" in bodies["residual"]) is contracts
    assert ("check" in bodies["item"]) is contracts


def test_library_code_keeps_its_meaning_under_another_name(load):
    copy = load("elsewhere", Path(exponential.__file__).read_text())
    assert semantics_of(vars(copy)) == MATH

    @lw.kernel(math="fused")
    def both(a, original, copied):
        i = lw.index()
        original[i], copied[i] = exponential.exp(a[i]), copy.exp(a[i])

    a = np.linspace(-20, 20, 4001)
    original, copied = np.zeros_like(a), np.zeros_like(a)
    both[len(a)](a, original, copied)
    np.testing.assert_allclose(copied, [*map(math.exp, a)], rtol=1e-15)
    np.testing.assert_array_equal(copied, original)


def test_each_module_of_the_library_that_has_code_is_marked():
    for found in pkgutil.walk_packages(library.__path__, f"{library.__name__}."):
        module = importlib.import_module(found.name)
        if "def " in Path(module.__file__).read_text():
            assert semantics_of(vars(module)).library, found.name


def test_each_module_of_the_algorithms_that_has_kernels_is_marked():
    prefix = f"{algorithms.__name__}."
    names = [found.name for found in pkgutil.walk_packages(algorithms.__path__, prefix)]
    modules = [*map(importlib.import_module, names)]
    with_kernels = [m for m in modules if "@kernel" in Path(m.__file__).read_text()]
    assert with_kernels and all(semantics_of(vars(m)).ints_fit for m in with_kernels)


@pytest.mark.parametrize(("untraced", "blamed"), [(True, "apply"), (False, "item")])
def test_the_python_device_blames_the_caller_of_untraced_code(load, untraced, blamed):
    declaration = (
        "from lanewise.language.semantics import Semantics\n"
        f"__lw_semantics__ = Semantics(untraced={untraced})\n"
    )
    module = load("elsewhere" if untraced else "lanewise.library.vectors2", declaration + SOURCE)
    with lw.use("python"), pytest.raises(IndexError) as caught:
        apply[1](module.item, np.zeros(1), np.zeros(3), 3)
    assert traceback.extract_tb(caught.tb)[-1].name == blamed


def test_only_the_methods_that_struct_makes_are_its_hooks():
    @lw.struct
    class Point:
        x: lw.f32

    class Wrapped(Point):
        @functools.wraps(Point.__init__)
        def __init__(self, x):
            super().__init__(x + 1)

    assert classes.role(Point, "__init__") == classes.STRUCT_HOOK
    assert classes.role(Wrapped, "__init__") == classes.FUNCTION
