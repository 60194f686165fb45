"""The rows of gpu.py that compare `lw.algorithms` with CUB, and with CuPy's nearest function."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cupy
import numpy as np

import lanewise as lw
from harness.contest import Contender, Makers
from harness.processes import HERE

C_TYPES = {"u8": "uint8_t", "i32": "int32_t", "u32": "uint32_t", "i64": "int64_t", "f32": "float"}
BINS = 256


@lw.kernel
def _draw(a, low: int, span: int):
    i = lw.index()
    bits = lw.u64(lw.random.bits(1, i)) << 32 | lw.u64(lw.random.bits(2, i))
    if isinstance(a[i], lw.f32) and span == 0:
        a[i] = lw.random.uniform(1, i) * BINS
    else:
        a[i] = lw.cast(bits % lw.u64(span), lw.i64) + low if span else lw.cast(bits, lw.i64)


def positive(x):
    return x > 0


def add(x, y):
    return x + y


@functools.cache
def _cub(algorithm: str, kind: str) -> Any:
    macro = "REDUCE" if algorithm == "lambda" else algorithm.upper()
    with tempfile.TemporaryDirectory() as folder:
        source, library = HERE / "peers/cuda/cub.cu", Path(folder, "cub.so")
        options = ["-O3", "-std=c++17", f"-arch=sm_{cupy.cuda.Device().compute_capability}"]
        options += [
            "-shared",
            "-Xcompiler=-fPIC",
            f"-DUSE_{macro}",
            f"-DELEMENT_TYPE={C_TYPES[kind]}",
        ]
        subprocess.run(["nvcc", *options, source, "-o", library], check=True)
        run = ctypes.CDLL(str(library)).run
    run.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_int, ctypes.POINTER(ctypes.c_int)]
    run.restype = ctypes.c_void_p
    return run


def _numpy_like(xp: Any, algorithm: str, a: Any) -> Any:
    """In NumPy or in CuPy. For a sort with values, the values."""
    match algorithm:
        case "reduce" | "lambda":
            return a.sum(dtype=a.dtype).item()
        case "maximum":
            return a.max().item()
        case "scan":
            return xp.cumsum(a, dtype=a.dtype)
        case "select":
            return a[a > 0]
        case "histogram":
            return xp.histogram(a, BINS, (0, BINS))[0]
        case "sort":
            return xp.sort(a)
    return xp.argsort(a, kind="stable")


def _lanewise(algorithm: str, a: Any, out: Any, values: Any) -> Any:
    match algorithm:
        case "reduce":
            return lw.algorithms.reduce(a)
        case "lambda":
            return lw.algorithms.reduce(a, add)
        case "maximum":
            return lw.algorithms.reduce(a, max)
        case "scan":
            return lw.algorithms.scan(a, out=out)
        case "select":
            return lw.algorithms.select(a, positive)
        case "histogram":
            return lw.algorithms.histogram(a, BINS, (0, BINS))
    lw.algorithms.sort(a, values if algorithm == "pairs" else None)
    return values if algorithm == "pairs" else a


def makers(name: str, n: int, *, full: bool) -> Makers:
    """Results are compared with NumPy's, or at full size with CuPy's."""
    (algorithm, kind), device = name.split("_"), lw.device("cuda")
    sorts = algorithm in ("sort", "pairs")
    original, out = (device.empty(n, getattr(lw, kind)) for _ in range(2))
    # Sums of small whole numbers that cancel are exact in any order, even as floats.
    _draw[n](original, *((-8, 17) if algorithm in ("reduce", "lambda", "scan") else (0, 0)))
    a = original.copy() if sorts else original
    order = cupy.arange(n if algorithm == "pairs" else 1, dtype=np.uint32)
    values, spare = device.array(order), cupy.empty_like(order)
    shared = [cupy.asarray(buffer) for buffer in (a, out, values)]
    source = shared[0] if full else a.numpy()
    expected = cupy.asarray(_numpy_like(cupy if full else np, algorithm, source)).reshape(-1)

    def reset() -> None:
        out.fill(0)
        if sorts:
            a.copy_from(original)
            shared[2][...] = order

    def cub() -> Any:
        count, arrays = ctypes.c_int(), [*shared, spare]
        found = _cub(algorithm, kind)(*(array.data.ptr for array in arrays), n, count)
        if not found:
            raise RuntimeError("CUB failed")
        result = next(array for array in arrays if array.data.ptr == found)
        return (result.view(np.int32) if algorithm == "histogram" else result)[: count.value]

    def make(call: Any) -> Contender:
        latest: list[Any] = []

        def run() -> None:
            latest.clear()  # or the pool would need room for two results
            latest.append(call())

        def complaint() -> str | None:
            got = cupy.asarray(latest.pop()).reshape(-1)
            if got.shape != expected.shape:
                return f"{got.size} values, not {expected.size}"
            wrong = int(cupy.count_nonzero(got != expected))
            return f"{wrong} of {got.size} values wrong" if wrong else None

        return Contender(run, complaint, reset)

    calls = {
        "lanewise": lambda: _lanewise(algorithm, a, out, values),
        "cupy": lambda: _numpy_like(cupy, algorithm, shared[0]),
    }
    calls |= {"cub": cub} if shutil.which("nvcc") else {}
    return {peer: functools.partial(make, call) for peer, call in calls.items()}
