"""Machine code for GPUs in a bundle."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.facts import ALIGNED, CONTIGUOUS, WIDE, implies
from lanewise.abi.targets import named
from lanewise.bundles import stamps
from lanewise.bundles.builder.targets import BuildTarget
from lanewise.bundles.lookup import find_entry
from lanewise.declaration.signatures import requests
from lanewise.toolchains import build as toolchains
from tests.bundles.support import HEAD, PRELUDE, Project, without_sources
from tests.harness import devices

KERNELS = """
@lw.kernel
def count(x: lw.Array1[lw.i32], bins: lw.Array1[lw.i32]):
    lw.atomic.add(bins, x[lw.index()], 1)

@lw.kernel
def repeat(counts: lw.Array1[lw.i32], extra: int):
    i = lw.index()
    counts[i] = lw.local(counts[i], lw.i32)[::-1].sum() + np.cumsum(np.full(extra, i))[-1]

@lw.kernel(group=64)
def lanes(out: lw.Array1[lw.i32]):
    mirror = lw.group.shared(64, lw.i32)
    mirror[lw.group.thread()] = lw.warp.lane()
    lw.group.barrier()
    out[lw.index()] = mirror[63 - lw.group.thread()]
"""


def project_for(home, *targets):
    project = Project(home, {"pyproject.toml": HEAD, "src/shop/gpu.py": PRELUDE + KERNELS})
    project.build("--target", ",".join(targets))
    without_sources(project.package)
    return project


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    return project_for(tmp_path_factory.mktemp("gpus"), "opencl", "spirv")


def check(gpu, device):
    x, bins = np.arange(90, dtype=np.int32) % 7, device.zeros(14, np.int32)
    gpu.count[45](device.array(x)[::2], bins[::2])
    gpu.count[90](x, bins[7:])
    expected = np.zeros(14, np.int32)
    expected[::2] += np.bincount(x[::2])
    expected[7:] += np.bincount(x)
    np.testing.assert_array_equal(bins.numpy(), expected)
    gpu.repeat.options(device=device)[90](x, 300)
    np.testing.assert_array_equal(x, np.arange(90) * 300)
    gpu.lanes.options(device=device)[64](out := np.zeros(64, np.int32))
    np.testing.assert_array_equal(out, np.arange(64)[::-1] % device.warp_size)


@pytest.mark.only_on(*devices.OPENCL)
def test_code_for_opencl_runs_on_each_driver_with_the_jit_off(portable, use, gpu_device):
    check(use(portable.package.parent, "shop.gpu"), gpu_device)


@pytest.mark.only_on("rocm64-shim", "metal-shim")
def test_the_ir_is_finished_for_either_size_of_warp(portable, use, gpu_device, monkeypatch):
    monkeypatch.setenv("LANEWISE_JIT", "1")
    check(use(portable.package.parent, "shop.gpu"), gpu_device)


@pytest.mark.parametrize(
    ("compiler", "built", "arch", "other"),
    [
        ("nvrtc", "cuda:sm_80", "sm_86", "sm_90"),
        ("hiprtc", "rocm:gfx942", "gfx942:sramecc+:xnack-", "gfx90a"),
    ],
)
def test_a_vendors_binary_suits_its_devices(tmp_path, use, compiler, built, arch, other):
    kind = built.partition(":")[0]
    try:
        toolchains.version(kind)
    except lw.DeviceError as error:
        devices.require(compiler, str(error))
    project = project_for(tmp_path, built)
    (request,) = requests(use(project.package.parent, "shop.gpu").lanes._declaration)
    found = find_entry(project.opened(), request, named(kind, arch), True)
    artefact = found.load()
    assert found.is_exact and artefact.binary.startswith(b"\x7fELF")
    assert artefact.symbol.encode() in artefact.binary
    assert find_entry(project.opened(), request, named(kind, other), True).variant is None
    cramped = named(kind, arch)._replace(max_shared=128)
    assert find_entry(project.opened(), request, cramped, True).variant is None


@pytest.mark.parametrize(
    ("built", "present", "runs"),
    [
        (named("cuda", "sm_86"), named("cuda", "sm_80"), False),
        (named("cuda", "sm_100"), named("cuda", "sm_103"), True),
        (named("cuda", "sm_100a"), named("cuda", "sm_103"), False),
        (named("cuda", "sm_100"), named("cuda", "sm_120"), False),
        (named("rocm", "gfx90a:xnack+"), named("rocm", "gfx90a:sramecc+:xnack-"), False),
        (named("opencl"), named("opencl")._replace(shuffles=True), True),
        (named("opencl"), named("opencl")._replace(doubles=False), False),
        (named("opencl"), named("opencl")._replace(loops_over_threads=True), False),
        (named("opencl"), named("spirv"), False),
        (named("metal"), named("metal")._replace(float_adds=()), False),
    ],
)
def test_which_devices_run_which_code(built, present, runs):
    assert stamps.runs(BuildTarget("", "", built).traits(), present, "fused") == runs


@pytest.mark.parametrize("rounds", [False, True])
def test_exact_code_is_built_for_a_gpu_that_approximates_division(portable, use, rounds):
    (request,) = requests(use(portable.package.parent, "shop.gpu").lanes._declaration)
    bundle = portable.opened()
    variant = find_entry(
        bundle, request, named("opencl")._replace(exact_division=rounds), True
    ).variant
    assert bundle.index["targets"][variant["target"]]["exact_division"] == rounds


def test_wide_strides_are_not_implied_by_a_contiguous_axis():
    wide = ALIGNED | WIDE
    assert not implies(wide | CONTIGUOUS, wide)
    assert implies(wide | CONTIGUOUS, ALIGNED)
