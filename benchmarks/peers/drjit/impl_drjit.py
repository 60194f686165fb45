"""Dr.Jit's LLVM mode: the arithmetic workloads of both sets, with symbolic loops.

The inputs are already in Dr.Jit's arrays, and scalars are opaque so that none is compiled in. A
run traces the function or replays its frozen recording, then evaluates the result and waits.
"""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import drjit as dr
import numpy as np
from drjit.llvm import Array3f, Array4f, Float, Int, UInt, UInt64

from workloads import Inputs, Prepare, Prepared

dr.set_thread_count(len(os.sched_getaffinity(0)))  # the calling thread is one of them

# A task is 16,384 items by default, which would leave all of nbody to one thread. Only the C++
# interface can change that.
CORE = ctypes.CDLL(str(Path(dr.__file__).with_name("libdrjit-core.so")))
set_block_size = CORE["_Z23jit_llvm_set_block_sizej"]
DEFAULT_BLOCK, BLOCKS = 16384, {"nbody": 128, "monte_carlo": 1024}


def saxpy(a, x, y):
    return dr.fma(a, x, y)


def mandelbrot(n, step, limit, pixels):
    index = dr.arange(UInt, pixels)
    row = Int((Float(Int(index)) + 0.5) / Float(n))  # lanes have no integer division
    cr, ci = dr.fma(Float(Int(index) - row * n), step, -2), dr.fma(Float(row), step, -1.25)
    return dr.while_loop(
        (Float(0), Float(0), dr.zeros(Int, pixels)),
        lambda zr, zi, count: (count < limit) & (dr.fma(zr, zr, zi * zi) <= 4),
        lambda zr, zi, count: (
            dr.fma(zr, zr, dr.fma(-zi, zi, cr)),
            dr.fma(zr + zr, zi, ci),
            count + 1,
        ),
    )[2]


def cnd(x):
    k = dr.rcp(dr.fma(0.2316419, abs(x), 1))
    poly = 1.330274429
    for coefficient in (-1.821255978, 1.781477937, -0.356563782, 0.31938153):
        poly = dr.fma(poly, k, coefficient)
    tail = 0.39894228 * dr.exp(-0.5 * x * x) * poly * k
    return dr.select(x > 0, 1 - tail, tail)


def black_scholes(spot, strike, years, rate, vol):
    spread = vol * dr.sqrt(years)
    d1 = dr.fma(rate + 0.5 * vol * vol, years, dr.log(spot / strike)) / spread
    return spot * cnd(d1) - strike * dr.exp(-rate * years) * cnd(d1 - spread)


def nbody(here, bodies, n):
    def add_body(j, total):
        body = dr.gather(Array4f, bodies, j)
        delta = body.xyz - here
        r2 = dr.fma(delta.x, delta.x, dr.fma(delta.y, delta.y, dr.fma(delta.z, delta.z, 0.01)))
        inverse = dr.rsqrt(r2)
        pull = body.w * inverse * inverse * inverse
        return j + 1, dr.fma(delta, pull, total)

    start = UInt(0), dr.zeros(Array3f, dr.width(here))
    return dr.while_loop(start, lambda j, total: j < n, add_body)[1]


def draw(state):
    state = state * 747796405 + 2891336453
    word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737
    return state, Float(Int(((word >> 22) ^ word) >> 8)) * 2**-24


def monte_carlo(samples, threads):
    def add_sample(taken, state, hits):
        state, x = draw(state)
        state, y = draw(state)
        return taken + 1, state, hits + dr.select(dr.fma(x, x, y * y) < 1, Int(1), Int(0))

    start = Int(0), dr.arange(UInt, threads) * 2654435769, Int(0)
    return dr.while_loop(start, lambda taken, state, hits: taken < samples, add_sample)[2]


def hash64(keys, buckets):
    h = (keys ^ (keys >> 30)) * 0xBF58476D1CE4E5B9
    h = (h ^ (h >> 27)) * 0x94D049BB133111EB
    return (h ^ (h >> 31)) % buckets


def nearest_centre(points, centres, k):
    def try_centre(c, best, nearest):
        distance = dr.squared_norm(points - dr.gather(Array4f, centres, c).xyz)
        nearer = distance < best
        return c + 1, dr.select(nearer, distance, best), dr.select(nearer, c, nearest)

    start = UInt(0), dr.full(Float, 1e30, dr.width(points)), UInt(0)
    return Int(dr.while_loop(start, lambda c, best, nearest: c < k, try_centre)[2])


def floats(*values: Any) -> list[Float]:
    return [Float(v) if isinstance(v, np.ndarray) else dr.opaque(Float, v) for v in values]


def packets(rows: np.ndarray) -> Float:
    """Rows padded to four floats, which one packet load reads faster than a gather for each."""
    return Float(np.pad(rows, ((0, 0), (0, 4 - rows.shape[1]))).ravel())


def arguments(name: str, d: Inputs) -> list[Any]:
    """A workload's inputs in Dr.Jit's types. A plain `int` is the size of the launch."""
    match name:
        case "mandelbrot":
            n, limit = (dr.opaque(Int, d[key]) for key in ("n", "limit"))
            return [n, *floats(d["step"]), limit, d["n"] ** 2]
        case "nbody":
            bodies = np.stack([*d.values()], 1)
            return [Array3f(bodies.T[:3].copy()), packets(bodies), dr.opaque(UInt, len(bodies))]
        case "monte_carlo":
            return [dr.opaque(Int, d["samples"]), d["n"]]
        case "hash64":
            return [UInt64(d["keys"]), dr.opaque(UInt64, d["buckets"])]
        case "nearest_centre":
            points, centres = Array3f(d["points"].T.copy()), packets(d["centres"])
            return [points, centres, dr.opaque(UInt, len(d["centres"]))]
        case _:
            return floats(*d.values())


def prepare(kernel: Callable[..., Any], frozen: bool, d: Inputs) -> Prepared:
    name = kernel.__name__
    values = arguments(name, d)
    dr.make_opaque(values)
    set_block_size(BLOCKS.get(name, DEFAULT_BLOCK))
    call = dr.freeze(kernel) if frozen else kernel
    out = None

    def run() -> None:
        nonlocal out
        out = None  # so that the next result takes this one's memory
        out = call(*values)
        dr.eval(out)
        dr.sync_thread()

    def result() -> np.ndarray:
        got = np.array(out.numpy())
        return got.reshape(d["n"], -1) if name == "mandelbrot" else got

    run()  # records, so that the first check is of a replay
    return run, result


KERNELS = (saxpy, black_scholes, mandelbrot, monte_carlo, nbody, hash64, nearest_centre)
IMPLS: dict[str, Prepare] = {
    f"{kernel.__name__}:{variant}": partial(prepare, kernel, variant == "frozen")
    for kernel in KERNELS
    for variant in ("traced", "frozen")
}
