"""Every registered kernel, on every device, against plain Python.

To save time, the three OpenCL devices take the cases in turn, as do the two ROCm shims, and each
has some of every family. Every other device runs them all, as does any that `--devices` names.
"""

import functools
import warnings
from collections import Counter

import pytest

import lanewise as lw
from tests.families import CASES
from tests.harness import devices, oracle

# One variant of each kernel.
WITH_WARPS = [*{c.function: c for c in CASES if c.family in ("warp", "divergence")}.values()]

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def launch(case, arguments, device):
    lw.kernel(device=device, **case.options)(case.function)[case.shape](*arguments)


@functools.cache
def prebuild(session, name, family):
    from tests import shim

    chosen = (item.callspec.params for item in session.items if item.originalname == MAIN)
    cases = [p["case"] for p in chosen if (p["device"], p["case"].family) == (name, family)]
    shim.prebuild(name, [functools.partial(launch, case, case.arguments()) for case in cases])


@pytest.mark.devices(*devices.ALL)
@pytest.mark.dealt(*devices.OPENCL)
@pytest.mark.dealt("rocm-shim", "rocm64-shim")
@each_case
def test_a_case_computes_what_python_does(case, device, device_name, request):
    if device_name in devices.SHIMS:
        prebuild(request.session, device_name, case.family)
    traits, actual = devices.traits(device), case.arguments()
    with warnings.catch_warnings():
        if case.warns:
            warnings.simplefilter("ignore", lw.KernelWarning)
        if refusal := case.refusal(traits):
            with pytest.raises(lw.CompileError, match=refusal):
                launch(case, actual, device)
            return
        launch(case, actual, device)
    oracle.assert_same(actual, case.expected(traits.warp_size), "argument", case.ulps)


MAIN = test_a_case_computes_what_python_does.__name__


def test_each_family_has_a_case_for_each_device_that_takes_turns():
    assert min(Counter(case.family for case in CASES).values()) >= len(devices.OPENCL)


@pytest.mark.parametrize("case", WITH_WARPS, ids=lambda case: case.name)
def test_the_python_device_can_have_64_lanes(case, monkeypatch):
    monkeypatch.setattr(lw.device("python"), "warp_size", 64)
    actual = case.arguments()
    lw.kernel(device="python", **case.options)(case.function)[case.shape](*actual)
    oracle.assert_same(actual, case.expected(64), "argument")


@each_case
def test_a_case_would_notice_a_kernel_that_did_nothing(case):
    before, after = case.arguments(), case.expected()
    oracle.assert_same(case.arguments(), before)
    if isinstance(case.shape, tuple) and 0 in case.shape:
        oracle.assert_same(after, before)
    else:
        with pytest.raises(AssertionError):
            oracle.assert_same(after, before)
