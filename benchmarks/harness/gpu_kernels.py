"""The rows of gpu.py that compare kernels: Lanewise, hand-written CUDA C and numba-cuda."""

import functools
import warnings
from typing import Any

import cupy
import numpy as np

import lanewise as lw
from harness.contest import Contender, Makers, lanewise_launch, launch_shape
from harness.processes import HERE
from peers.lanewise import impl_lanewise
from workloads import WORKLOADS, arguments

# Those with math="fast" in impl_lanewise.py.
FAST = ("black_scholes", "nbody", "spmv_csr", "raytrace")
# At full size, about this many values of a result are compared.
SAMPLE = 1 << 20


@functools.cache
def _cuda_kernel(name: str) -> Any:
    source = (HERE / "peers/cuda/kernels.cu").read_text()
    options = ("--std=c++17", *["--use_fast_math"] * (name in FAST))
    return cupy.RawModule(code=source, options=options).get_function(name)


def _peer_launch(peer: str, name: str, values: list[Any], out: Any) -> Any:
    """With the groups that Lanewise would choose, or that its kernel names."""
    shape = launch_shape(name, values, out)
    block = (256,) if len(shape) == 1 else (64, 4)
    block = (impl_lanewise.TILE,) * 2 if name == "matmul_tiled" else block
    grid = tuple(-(-extent // size) for extent, size in zip(shape, block, strict=True))
    given = [*values, out, shape[0], *([len(values[0])] if name == "raytrace" else [])]
    scalars = {float: np.float32, int: np.int32}
    if peer == "cuda":
        kernel, held = _cuda_kernel(name), [scalars.get(type(v), cupy.asarray)(v) for v in given]
        return functools.partial(kernel, grid, block, tuple(held))
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 needs it, and NumPy 2.5 lacks it
    from numba import cuda

    from peers.numba import gpu_numba

    warnings.filterwarnings("ignore", "Grid size")
    share = functools.partial(cuda.as_cuda_array, sync=False)
    jitted, held = getattr(gpu_numba, name), [scalars.get(type(v), share)(v) for v in given]
    return lambda: jitted[grid, block](*held)


def makers(name: str, inputs: dict[str, Any], *, full: bool) -> Makers:
    """Results are compared with NumPy's, or at full size with those of the hand-written kernel."""
    device, workload = lw.device("cuda"), WORKLOADS[name]
    values, like = arguments(name, inputs)
    values = [device.array(v) if isinstance(v, np.ndarray) else v for v in values]
    out = device.zeros(like.shape, like.dtype)

    def result() -> np.ndarray:
        return out.reshape(-1)[:: out.size // SAMPLE | 1].numpy() if full else out.numpy()

    if full:
        _peer_launch("cuda", name, values, out)()
    expected = result() if full else workload.reference(inputs)

    def make(peer: str) -> Contender:
        if peer in ("cuda", "numba"):
            run = _peer_launch(peer, name, values, out)
        else:
            run = lanewise_launch(name, values, out, checks=peer == "checked")
        return Contender(run, lambda: workload.check(result(), expected), lambda: out.fill(0))

    return {
        peer: functools.partial(make, peer) for peer in ("cuda", "unchecked", "checked", "numba")
    }
