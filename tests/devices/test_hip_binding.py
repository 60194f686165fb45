"""The ROCm driver's calls, through AMD's real binding, to a C library that records them."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from tests.backends.support import program, run
from tests.harness import devices

# A function's name, and its body. Its arguments are a to k, and it prints the first so many.
_OUT = "*(long*)a = {};"
_FUNCTIONS = {
    "hipRuntimeGetVersion": (0, "*(int*)a = 60342134;"),
    "hipGetDeviceCount": (0, "*(int*)a = 1;"),
    "hipGetDevice": (0, "*(int*)a = 0;"),
    "hipGetLastError": (0, ""),
    "hipGetErrorString": (0, 'return (long)"it went wrong";'),
    "hipGetDevicePropertiesR0600": (
        0,
        'strcpy((char*)a, "Radeon"); strcpy((char*)a + 1160, "gfx942"); ((int*)a)[77] = 64;',
    ),
    "hipMalloc": (0, _OUT.format(1000) + "if (b > 99) return 2;"),
    "hipHostMalloc": (0, _OUT.format(2000)),
    "hipStreamCreateWithFlags": (0, _OUT.format(30)),
    "hipEventCreateWithFlags": (0, _OUT.format("40 + (int)b")),
    "hipModuleLoadData": (0, _OUT.format(50) + "puts((char*)b);"),
    "hipModuleGetFunction": (0, _OUT.format("b + 10") + "puts((char*)c);"),
    "hipFuncGetAttribute": (0, "*(int*)a = 512 + (int)b;"),
    "hipEventElapsedTime": (0, "*(float*)a = 250;"),
    "hipEventQuery": (1, "return 600;"),
    "hipStreamSynchronize": (1, "return a ? 700 : 0;"),
    "hipModuleLaunchKernel": (9, "puts(*(char**)j);"),
    "hipMemcpyAsync": (5, ""),
    "hipMemsetAsync": (4, ""),
    "hipStreamWaitEvent": (3, ""),
    "hipEventRecord": (2, ""),
    **dict.fromkeys(("hipFree", "hipHostFree", "hipModuleUnload", "hipStreamDestroy"), (1, "")),
    **dict.fromkeys(("hipEventSynchronize", "hipEventDestroy"), (1, "")),
}

SCRIPT = """
from lanewise.devices.gpu import rocm
from lanewise.devices.gpu.driver import Grid, Image

(driver,) = rocm.drivers(rocm.load_api(), "")
print(driver.description, driver.target.arch, driver.target.warp_size)
memory, (handle, host), queue = driver.allocate(8), driver.pin(8), driver.new_queue()
driver.upload(queue, memory, 1, host, 7)
driver.download(queue, host, memory, 2, 6)
driver.copy(driver.default_queue(), memory, 4, memory, 0, 3)
driver.clear(queue, memory, 3, 5)
timed, plain = driver.record_event(queue, timed=True), driver.record_event(queue, timed=False)
driver.queue_after(driver.default_queue(), plain)
driver.await_event(plain)
print(driver.reached(timed), driver.seconds_between(timed, timed))
kernel = driver.load(Image(b"image", "name", None))
print(kernel.max_group)
kernel.launch(queue, Grid((1, 2, 3), (4, 5, 6)), 7, b"words", ())
for fails in (lambda: driver.allocate(100), lambda: driver.finish(queue)):
    try:
        fails()
    except Exception as error:
        print(type(error).__name__, error)
kernel.unload(), driver.destroy_event(timed), driver.destroy_queue(queue)
driver.free(memory), driver.unpin(handle)
"""

EXPECTED = """\
Radeon gfx942 64
hipMemcpyAsync 1001 2000 7 1 30
hipMemcpyAsync 2000 1002 6 2 30
hipMemcpyAsync 1004 1000 3 3 0
hipMemsetAsync 1003 0 5 30
hipEventRecord 40 30
hipEventRecord 42 30
hipStreamWaitEvent 0 42 0
hipEventSynchronize 42
hipEventQuery 40
False 0.25
image
name
512
hipModuleLaunchKernel 60 1 2 3 4 5 6 7 30
words
MemoryError there is no room for 100 bytes
hipStreamSynchronize 30
DeviceError hipStreamSynchronize failed: it went wrong (hipErrorIllegalAddress)
hipModuleUnload 50
hipEventDestroy 40
hipStreamDestroy 30
hipFree 1000
hipHostFree 2000
"""


def _definition(name, shown, body):
    parameters = ", ".join(f"long {letter}" for letter in "abcdefghijk")
    values = "".join(f", (int){letter}" for letter in "abcdefghijk"[:shown])
    report = f'printf("{name}{" %d" * shown}\\n"{values});' if shown else ""
    return f"long {name}({parameters}) {{ {report} {body} return 0; }}\n"


def test_the_binding_passes_on_what_the_driver_means(tmp_path):
    if not importlib.util.find_spec("rocm"):
        devices.require("hip-python", "pip install hip-python")
    text = "#include <stdio.h>\n#include <string.h>\n"
    text += "".join(_definition(name, *rest) for name, rest in _FUNCTIONS.items())
    (library := tmp_path / "lib" / "libamdhip64.so").parent.mkdir()
    gcc = program("gcc", "hip-python", "gcc")
    run(gcc, "-shared", "-fPIC", "-x", "c", "-", "-o", library, input=text.encode())
    done = subprocess.run(
        [sys.executable, "-u", "-c", SCRIPT],
        env={**os.environ, "ROCM_PATH": str(tmp_path)},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout) == ("", EXPECTED)
