"""A library for CUDA: on a stand-in for the driver, and on a GPU if there is one."""

import ctypes.util
import itertools
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler import facade
from lanewise.export.constants import write_constants
from lanewise.export.formulas import OPERATIONS, write_formula
from lanewise.export.library import RUNTIME
from lanewise.ir import formulas, ops
from lanewise.toolchains import nvrtc
from tests.backends.support import run
from tests.export import libcuda
from tests.export.support import CHECKS_OUTPUT, PROJECTS, build, export, output_of, write
from tests.harness import devices

SMALL = """
    WEIGHTS = np.array([1000, 100, 10, 1, 5])

    @lw.kernel
    def plain(out: lw.Array4[lw.i64]):
        i, j, k, m = lw.index4()
        out[i, j, k, m] += i * WEIGHTS[0] + j * WEIGHTS[1] + k * WEIGHTS[2] + m + WEIGHTS[4]

    @lw.kernel(group=(1, 7, 2, 3))
    def grouped(out: lw.Array4[lw.i64]):
        i, _, k, m = lw.index4()
        j = lw.group.id(1) * 7 + lw.group.thread(1)
        out[i, j, k, m] += i * 1000 + j * 100 + k * 10 + m + 5

    @lw.kernel
    def onward(out: lw.Array4[lw.i64]):
        i, j, k, m = lw.index4()
        out[i, j, k, m + 1] = out[i, j, k, m] + 1
"""
MAKING = """
    def fill(out):
        i, j, k, m = lw.index4()
        number = i * 1000 + j * 100 + k * 10 + m + 5
        by_argument, by_data = np.empty(out.shape[3], int), np.empty(out[i, j, k, m], int)
        total = 0
        for own in (by_argument, by_data):
            for place in range(len(own)):
                own[place] = number + place
            for place in range(len(own)):
                total += own[len(own) - 1 - place] - place
        out[i, j, k, m] = total

    @lw.kernel
    def plain(out: lw.Array4[lw.i64]):
        fill(out)

    @lw.kernel(group=(1, 2, 5, 3))
    def grouped(out: lw.Array4[lw.i64]):
        lw.group.barrier()
        fill(out)
"""


def export_for_the_shim(file, folder, target):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(facade, "build", lambda made: f"{made.target.arch}\n{made.source}".encode())
        return export(file, folder, "--target", target)


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """Runs a scenario of libcuda.py on a shared library."""
    devices.present("cuda-shim")
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    flags = "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-"
    run("cc", *flags, "-o", library, input=libcuda.SOURCE.encode())
    paths = os.pathsep.join(map(str, [Path(lw.__file__).parents[1], PROJECTS.parents[2]]))
    return lambda *given: output_of(
        sys.executable, "-m", libcuda.__name__, library, *given, PYTHONPATH=paths
    )


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    export_for_the_shim(write(folder / "small.py", SMALL), folder, "cuda:sm_75,cuda:sm_90")
    return folder / "libsmall.so"


def test_a_conflict_is_refused(stand_in, small):
    assert stand_in("conflicts", small) == ""


def test_scratch_memory(stand_in, tmp_path):
    export_for_the_shim(write(tmp_path / "making.py", MAKING), tmp_path, "cuda:sm_90")
    assert stand_in("scratch", tmp_path / "libmaking.so") == ""


def test_the_c_program_on_the_stand_in(stand_in, tmp_path):
    export_for_the_shim(PROJECTS / "sample.py", tmp_path, "cuda:sm_90")
    options = "-shared", "-fPIC", "-DON_CUDA", "-DLONG=3001"
    checks = build("checks.c", tmp_path / "libsample.a", tmp_path / "checks.so", *options)
    assert stand_in("checks", checks) == CHECKS_OUTPUT


@pytest.mark.needs("cuda")
def test_the_c_program_on_a_gpu(tmp_path):
    export(PROJECTS / "sample.py", tmp_path, "--target", "cuda")
    checks = build("checks.c", tmp_path / "libsample.a", tmp_path / "checks", "-DON_CUDA")
    assert output_of(checks) == CHECKS_OUTPUT


def test_devices_threads_and_failures_and_then_one_unloading_at_exit(stand_in, small):
    loaded, *at_exit = stand_in("devices", small).splitlines()
    assert Counter(at_exit) == {
        "cuModuleUnload": int(loaded.removesuffix(" modules")),
        "cuMemFree_v2": 4,  # a table and the status, on each of two devices
        "cuCtxPushCurrent_v2": 2,
        "cuCtxPopCurrent_v2": 2,
        "cuDevicePrimaryCtxRelease_v2": 2,
    }


def test_the_code_that_each_generation_gets(stand_in, small):
    too_old, *chosen = stand_in("generations", small).splitlines()
    assert too_old.startswith("the library has no code for this GPU, which is sm_70")
    assert chosen == ["sm_75", "compute_75", "sm_90", "compute_75"]


def test_nvrtcs_cubin_and_ptx_are_embedded_and_a_missing_driver_is_an_error(tmp_path):
    try:
        nvrtc.version()
    except lw.DeviceError as error:
        devices.require("nvrtc", str(error))
    file = write(tmp_path / "hi.py", "@lw.kernel\ndef say(n: lw.i8):\n    print(n)\n")
    library = export(file, tmp_path, "--target", "cuda:sm_80") / "libhi.so"
    content = library.read_bytes()
    cubins = re.findall(rb"\x7fELF.{14}\xbe\x00", content, re.DOTALL)  # the machine is EM_CUDA
    assert len(cubins) == content.count(b".target sm_80") == 2
    assert b"libcuda" not in run("readelf", "--dynamic", library)
    if not ctypes.util.find_library("cuda"):
        loaded = ctypes.CDLL(str(library))
        loaded.hi_last_error.restype = ctypes.c_char_p
        assert loaded.hi_say(ctypes.c_int64(1), 1) == libcuda.DEVICE_ERROR
        assert loaded.hi_last_error().startswith(b"CUDA needs an NVIDIA GPU and its driver")


def test_the_drivers_functions_and_constants_are_those_of_cuda_h():
    ptxas = Path(shutil.which("ptxas") or "/bin/none").resolve()
    places = [ptxas.parents[1], *Path("/usr/local").glob("cuda*")]
    found = [place / "include" for place in places if (place / "include/cuda.h").exists()]
    if not found:
        devices.require("cuda-h", "cuda.h is missing: install nvidia-cuda-runtime")
    text = """
        #include <cuda.h>
        #include "cuda_driver.h"
        #define SAME(name, ...) \\
            _Static_assert(_Generic(&name, CUresult (*)(__VA_ARGS__): 1, default: 0), #name);
        #define EQUAL(name, value) _Static_assert(name == value, #name);
        DRIVER_FUNCTIONS(SAME) DRIVER_CONSTANTS(EQUAL)
        EQUAL(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4) EQUAL(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)
        EQUAL(sizeof(CUresult), 4) EQUAL(sizeof(CUdevice), 4) EQUAL(sizeof(CUdeviceptr), 8)
    """
    # dlsym sees none of the header's renaming, so each name must already be the final one.
    text += "".join(f"#ifdef {name}\n#error {name}\n#endif\n" for name in libcuda.NAMES)
    flags = "-fsyntax-only", f"-I{found[0]}", f"-I{RUNTIME}", "-xc", "-"
    assert run("cc", *flags, input=text.encode()) == b""


def test_c_computes_a_shared_size_as_the_runtime_does(tmp_path):
    foldable = {name for name, code in ops.BY_NAME.items() if code.fold and code.operands[0] != "F"}
    lowered = {code.name for code in ops.TESTED}  # before any size is written
    assert OPERATIONS.keys() == foldable - lowered | {"select"}
    cases = []
    for name, type_ in itertools.product(OPERATIONS, ["i8", "u32", "i64", "u64"]):
        code = ops.BY_NAME[name]
        words = [("word", type_, 0), ("word", type_, 1), ("constant", type_, 100)]
        result = "bool" if code.result == "bool" or (name, type_) == ("convert", "i8") else type_
        cases.append([*words, (name, result, *range(len(code.operands)))])
    (tmp_path / "constants.h").write_text(write_constants("x", for_gpu=True))
    text = '#include "tables.h"\n' + "".join(
        f"int64_t f{k}(const int64_t *words) {write_formula(case)}" for k, case in enumerate(cases)
    )
    flags = "-shared", "-fPIC", f"-I{tmp_path}", f"-I{RUNTIME}", "-xc", "-"
    run("cc", *flags, "-o", tmp_path / "f.so", input=text.encode())
    library, numbers = ctypes.CDLL(str(tmp_path / "f.so")), [0, 1, -1, 7, -9, 64, 2**40, -(2**63)]
    for k, case in enumerate(cases):
        function = getattr(library, f"f{k}")
        function.restype = ctypes.c_uint64
        for pair in itertools.product(numbers, repeat=2):
            words = np.array(pair).tobytes()
            assert function(words) == formulas.evaluate(case, words) % 2**64, (case, pair)
