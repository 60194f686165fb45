"""NVRTC and the OpenCL compilers, behind `build`."""

import re

import pytest

import lanewise as lw
from lanewise.abi.targets import named
from lanewise.toolchains import build, nvrtc, workers
from tests.harness import devices

CUDA = 'extern "C" __global__ void entry(float *a) { a[0] = a[1] * a[2] + a[3] / sqrtf(a[4]); }'
OPENCL = "kernel void entry(global float *a) { a[0] = a[1]; }"


@pytest.fixture
def has_nvrtc():
    try:
        nvrtc.version()
    except lw.DeviceError as error:
        devices.require("nvrtc", str(error))


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """The sources that reach a worker, with an empty cache."""
    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path))
    seen, real = [], workers.build
    monkeypatch.setattr(workers, "build", lambda *a, **k: seen.append(a[1]) or real(*a, **k))
    return seen


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_90a"])
def test_nvrtc_gives_a_cubin(has_nvrtc, arch):
    binary = build.build(CUDA, named("cuda", arch))
    assert binary.startswith(b"\x7fELF") and b".text.entry" in binary


def test_a_device_newer_than_nvrtc_gets_ptx_that_rounds_each_operation(has_nvrtc):
    ptx = build.build(CUDA, named("cuda", "sm_990"))
    assert ptx.endswith(b"\0") and b".entry entry" in ptx
    arithmetic = set(re.findall(rb"\b(?:add|mul|fma|mad|div|r?sqrt)\S*\.f32", ptx))
    assert arithmetic == {b"add.rn.f32", b"mul.rn.f32", b"div.rn.f32", b"sqrt.rn.f32"}


def test_the_architecture_that_nvrtc_is_asked_for():
    assert nvrtc._architecture("sm_87", [80, 86, 90]) == "compute_86"
    with pytest.raises(lw.DeviceError, match="sm_80 and later, not for sm_75"):
        nvrtc._architecture("sm_75", [80, 86, 90])


def test_nvrtc_refuses_with_its_log(has_nvrtc):
    with pytest.raises(lw.CompileError, match=r'(?s)NVRTC refused.*"nonsense" is undefined'):
        build.build(CUDA.replace("a[1]", "nonsense"), named("cuda"))
    with pytest.raises(lw.CompileError, match=r"(?s)NVRTC refused.*too much shared data"):
        shared = "__shared__ volatile float s[20000]; a[1] = s[(int)a[0]]; a[0] ="
        build.build(CUDA.replace("a[0] =", shared), named("cuda"))


def test_a_binary_is_kept_by_source_target_and_compiler(has_nvrtc, builds, monkeypatch):
    first = build.build(CUDA, named("cuda", "sm_80"))
    assert build.build(CUDA, named("cuda", "sm_80")) == first and len(builds) == 1
    assert build.build(CUDA, named("cuda", "sm_90")) != first
    assert build.build(CUDA.replace("+", "-"), named("cuda", "sm_80")) != first
    monkeypatch.setattr(build, "local_version", lambda kind: "the next")
    build.build(CUDA, named("cuda", "sm_80"))
    assert len(builds) == 4


@pytest.mark.only_on("opencl", "pocl")
def test_opencl_refuses_with_its_log(gpu_device):
    with pytest.raises(lw.CompileError, match=r"(?s)refused.*nonsense"):
        build.build(OPENCL.replace("a[1]", "nonsense"), gpu_device._target)
    assert b"entry" in build.build(OPENCL, gpu_device._target)


@pytest.mark.needs("spirv")
def test_a_damaged_spirv_module_is_an_error():
    with pytest.raises(lw.CompileError):
        build.build_module(
            b"\x03\x02\x23\x07\0\0\1\0" + bytes(range(64)), lw.device("spirv")._target
        )


@pytest.mark.needs("opencl")
def test_a_target_without_a_device_is_never_cached(builds):
    assert build.build(OPENCL, named("opencl")) and build.build(OPENCL, named("opencl"))
    assert len(builds) == 2
    with pytest.raises(lw.DeviceError, match="cannot find the OpenCL device 'unplugged'"):
        build.build(OPENCL, named("opencl")._replace(arch="unplugged"))
