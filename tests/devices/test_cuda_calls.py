"""What the CUDA driver module asks of libcuda, with no GPU."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.devices.gpu import cuda
from lanewise.toolchains import nvrtc
from tests import shim
from tests.devices import libcuda
from tests.harness import devices


@pytest.mark.skipif(sys.platform != "linux", reason="builds a shared object")
def test_every_call_through_the_real_bindings(python, tmp_path):
    try:
        nvrtc.version()
    except lw.DeviceError as error:
        devices.require("nvrtc", str(error))
    if not shutil.which("cc"):
        devices.require("cuda-shim", "there is no C compiler")
    library = tmp_path / "libcuda.so.1"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library]
    subprocess.run(command, input=libcuda.SOURCE, text=True, check=True)
    package = Path(lw.__file__).parents[1]
    assert python(libcuda.__file__, library, env={"PYTHONPATH": package}) == "checked"


@pytest.mark.needs("cuda-shim")
def test_a_thread_keeps_the_device_that_other_libraries_see():
    api, (first, second) = shim.fresh("cuda-shim")

    def work():
        second.free(second.allocate(8))
        assert api.contexts == []
        first.free(first.allocate(8))
        assert api.ordinal == 0
        api.cuCtxSetCurrent(api.cuDevicePrimaryCtxRetain(1)[1])
        address = first.allocate(8)
        assert (api.ordinal, len(api.contexts), second.owner(address)) == (1, 1, 0)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


@pytest.mark.needs("cuda-shim")
def test_a_gpu_that_is_too_old_is_left_out(monkeypatch):
    api, _ = shim.fresh("cuda-shim")
    real, old = api.cuDeviceGetAttribute, {0}

    def attribute(name, device):
        return (0, 6) if device in old and name.endswith("MAJOR") else real(name, device)

    monkeypatch.setattr(api, "cuDeviceGetAttribute", attribute)
    assert [driver.ordinal for driver in cuda.drivers(api, "")] == [1]
    old.add(1)
    with pytest.raises(lw.DeviceError, match=r"compute capability 6\.5, and 7\.5 is the least"):
        cuda.drivers(api, "")
