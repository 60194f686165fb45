"""A missing package or driver is an error that says what to install."""

import sys
from types import SimpleNamespace

import pytest

import lanewise as lw
from lanewise.devices.gpu import cuda, opencl
from lanewise.toolchains import nvrtc, opencl_devices
from lanewise.toolchains import opencl as opencl_compiler


def unloadable():
    raise RuntimeError("Failed to dlopen")


@pytest.fixture
def modules(monkeypatch):
    """Replaces modules; None makes one missing."""
    return lambda given: [monkeypatch.setitem(sys.modules, *item) for item in given.items()]


def test_no_cuda_bindings(modules):
    modules(dict.fromkeys(["cuda", "cuda.bindings", "cuda.bindings.driver", "cuda.bindings.nvrtc"]))
    for attempt in (lambda: cuda.discover("cuda"), nvrtc.version):
        with pytest.raises(lw.DeviceError, match=r'cuda-bindings.*pip install "cuda-bindings'):
            attempt()


@pytest.mark.parametrize(
    ("release", "remedy"), [("13.0.1", "nvidia-cuda-nvrtc>=13"), ("12.9.0", "nvrtc-cu12")]
)
def test_no_nvrtc(modules, release, remedy):
    api = SimpleNamespace(nvrtcVersion=unloadable)
    modules({"cuda.bindings": SimpleNamespace(__version__=release), "cuda.bindings.nvrtc": api})
    with pytest.raises(lw.DeviceError, match=f"NVRTC: pip install .*{remedy}"):
        nvrtc.build("", None)


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (unloadable, "needs an NVIDIA GPU and its driver"),
        (
            lambda: (0, 12040),
            r'CUDA 12\.4.*update NVIDIA.s driver, or: pip install "cuda-bindings<13"',
        ),
        (lambda: (0, 11080), r"CUDA 11\.8.*update NVIDIA.s driver$"),
    ],
)
def test_no_fit_cuda_driver(modules, version, message):
    api = SimpleNamespace(cuDriverGetVersion=version, CUDA_VERSION=13000)
    modules({"cuda.bindings.driver": api})
    with pytest.raises(lw.DeviceError, match=message):
        cuda.discover("cuda")


def test_no_pyopencl(modules):
    modules({"pyopencl": None})
    for attempt in (opencl_devices.binding, opencl_compiler.version):
        with pytest.raises(lw.DeviceError, match=r"pyopencl.*pip install pyopencl"):
            attempt()


def test_discovery_without_pyopencl(python):
    script = (
        "import sys; sys.modules['pyopencl'] = None; import lanewise; lanewise.device('opencl')"
    )
    assert "pip install pyopencl" in python("-c", script, status=1)


@pytest.mark.needs("opencl")
def test_no_opencl_driver(python, tmp_path):
    settings = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None}
    errors = python("-c", "import lanewise; lanewise.device('opencl')", env=settings, status=1)
    assert "DeviceError" in errors and "pip install intel-opencl-rt" in errors


@pytest.mark.needs("opencl")
def test_no_opencl_driver_takes_spirv(monkeypatch):
    monkeypatch.setattr(opencl_devices, "takes_spirv", lambda device: False)
    with pytest.raises(lw.DeviceError, match="no OpenCL device takes SPIR-V; install"):
        opencl.discover("spirv")
