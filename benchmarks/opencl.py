"""Time Lanewise on an OpenCL device against kernels.cl, shape for shape. See README.md."""

import argparse
import functools
import sys
import time
import warnings
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from harness import contest
from harness.contest import Contender, Results
from harness.processes import HERE, print_table
from peers.lanewise import impl_lanewise, opencl_twins
from workloads import WORKLOADS, arguments

# The group of each kernel that has a thread for each result, in NumPy's order of axes.
GROUPS = {
    "saxpy": (1024,),
    "mandelbrot": (1, 64),
    "black_scholes": (1024,),
    "nbody": (64,),
    "stencil2d": (1, 960),
    "spmv_csr": (64,),
    "monte_carlo": (64,),
    "raytrace": (1, 64),
    "matmul_tiled": (impl_lanewise.TILE,) * 2,
}
TWINS = [
    "reduce_sum:tree",
    "reduce_sum:chunks",
    "histogram:local",
    "histogram:chunks",
    "scan:chunks",
]
ROWS = [*GROUPS, *TWINS]
CHUNKS = 64
# For the kernels with math="fast". Intel's relaxed math fails the check of the last two.
_RELAXED = ["-cl-fast-relaxed-math"]
_LOOSE = ["-cl-mad-enable", "-cl-no-signed-zeros", "-cl-finite-math-only"]
MATH = {"nbody": _RELAXED, "spmv_csr": _RELAXED, "black_scholes": _LOOSE, "raytrace": _LOOSE}
TURN_SECONDS = 0.04


class Step(NamedTuple):
    kernel: str
    shape: tuple[int, ...]
    group: tuple[int, ...]
    values: list[Any]  # an array that appears twice is one buffer


def steps_of(row: str, values: list[Any], out: np.ndarray) -> list[Step]:
    name, _, form = row.partition(":")
    if not form:
        return [Step(name, contest.launch_shape(name, values, out), GROUPS[name], [*values, out])]
    (x,) = values
    each = {"tree": 16, "local": 64, "chunks": x.size // CHUNKS}[form]
    shape, group = (x.size // each,), (1 if form == "chunks" else opencl_twins.GROUP,)
    sums = np.zeros(shape[0] // group[0], out.dtype)
    if name == "histogram":
        return [Step(f"{name}_{form}", shape, group, [x, out, each])]
    if name == "scan":
        first = Step("scan_sums", shape, group, [x, sums, each])
        return [first, Step("scan_chunks", shape, group, [x, sums, out, each])]
    first = Step(f"{name}_{form}", shape, group, [x, sums, each])
    return [first, Step("reduce_sum_chunks", (1,), (1,), [sums, out, len(sums)])]


def uploaded(steps: list[Step], upload: Any) -> dict[int, Any]:
    arrays = {id(v): v for step in steps for v in step.values if isinstance(v, np.ndarray)}
    return {key: upload(array) for key, array in arrays.items()}


def by_lanewise(device: Any, steps: list[Step], out: Any, check: Any, checks: bool) -> Contender:
    buffers, launches = uploaded(steps, device.array), []
    for name, shape, group, values in steps:
        given, options = [buffers.get(id(v), v) for v in values], {"group": group, "checks": checks}
        if name in GROUPS:
            launches.append(contest.lanewise_launch(name, given[:-1], given[-1], **options))
        else:
            kernel = getattr(opencl_twins, name).options(device=device, **options)
            launches.append(functools.partial(kernel[shape], *given))

    def run() -> None:
        for launch in launches:
            launch()
        device.synchronize()

    return Contender(run, lambda: check(buffers[id(out)].numpy()))


def by_hand(device: Any, name: str, steps: list[Step], out: Any, check: Any) -> Contender:
    import pyopencl as cl  # after Lanewise has shown it where Intel's runtime is

    warnings.simplefilter("ignore", cl.CompilerWarning)
    context = cl.Context([device._driver._device])
    queue, launches = cl.CommandQueue(context), []
    options = [*MATH.get(name, ()), f"-D{name.upper()}", f"-DTILE={impl_lanewise.TILE}"]
    program = cl.Program(context, (HERE / "peers/opencl/kernels.cl").read_text()).build(options)
    buffers = uploaded(steps, lambda a: cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a))
    scalars = {float: np.float32, int: np.int32}
    for kernel_name, shape, group, values in steps:
        given = [*values, len(values[0])] if name == "raytrace" else values
        kernel = cl.Kernel(program, kernel_name)
        kernel.set_args(*(buffers.get(id(v)) or scalars[type(v)](v) for v in given))
        launches.append((kernel, shape[::-1], group[::-1]))

    def run() -> None:
        for launch in launches:
            cl.enqueue_nd_range_kernel(queue, *launch)
        queue.finish()

    def complaint() -> str | None:
        cl.enqueue_copy(queue, result := np.empty_like(out), buffers[id(out)])
        return check(result)

    return Contender(run, complaint)


def least_of_a_turn(contender: Contender) -> float:
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        contender.run()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(device: Any, row: str, rounds: int) -> Results:
    workload = WORKLOADS[row.partition(":")[0]]
    inputs = workload.build()
    values, out = arguments(workload.name, inputs)
    steps, expected = steps_of(row, values, out), workload.reference(inputs)

    def check(got: np.ndarray) -> str | None:
        return workload.check(got, expected)

    passed, failures = contest.checked(
        {
            "opencl": lambda: by_hand(device, workload.name, steps, out, check),
            "unchecked": lambda: by_lanewise(device, steps, out, check, checks=False),
            "checked": lambda: by_lanewise(device, steps, out, check, checks=True),
        }
    )
    samples = contest.interleaved([*passed], lambda name: least_of_a_turn(passed[name]), rounds)
    return failures | {name: min(times) for name, times in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="opencl", help='such as "opencl:1" or "spirv"')
    parser.add_argument("--workloads", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    try:
        device = lw.device(options.device)
    except lw.DeviceError as error:
        sys.exit(str(error))
    if device.kind not in ("opencl", "spirv"):
        sys.exit(f"{device.name} is not an OpenCL device")
    results = {}
    for row in options.workloads:
        results[row] = measure(device, row, options.rounds)
        print(f"{row}: {contest.brief(results[row])}", flush=True)
    failures = contest.failures(results)
    print(*failures, "", device.description, sep="\n")
    ratios = [("unchecked", "opencl"), ("checked", "opencl")]
    print_table(
        contest.ratio_table("kernel, ms", results, ["opencl", "unchecked", "checked"], ratios)
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
