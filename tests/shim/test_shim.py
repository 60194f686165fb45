"""The shim catches each fault that it claims to, and finds none in the generated code."""

import struct

import numpy as np
import pytest

import lanewise as lw
from tests import shim
from tests.backends.extra_kernels import every_intrinsic
from tests.families import CASES
from tests.harness import devices, oracle
from tests.shim import kernels
from tests.shim.machine import Machine, Stream

SOURCE = """typedef unsigned char u8;
struct Arguments {{ int* out; }};
extern "C" __global__ void k(const Arguments arguments)
{{
    __shared__ __attribute__((aligned(16))) u8 bytes[256];
    extern __shared__ __attribute__((aligned(16))) u8 region[];
    int *out = arguments.out, *tile = (int*)bytes, t = threadIdx.x;
    {}
}}
"""


@pytest.fixture(autouse=True)
def _has_a_compiler():
    devices.present("cuda-shim")


def launch(statements, address, backwards=False, kind="cuda", lanes=32):
    kernel = kernels.Kernel(SOURCE.format(statements), kind)
    kernel.run((1, 1, 1), (64, 1, 1), 16, struct.pack("Q", address), (), lanes, backwards)


def result_of(statements, **settings):
    out = np.zeros(64, np.int32)
    launch(statements, out.ctypes.data, **settings)
    return out.tolist()


def expect_fault(pattern, action):
    with pytest.raises(shim.Fault, match=pattern):
        action()
    assert len(shim.take_faults()) == 1


@pytest.mark.parametrize(
    ("statements", "pattern"),
    [
        ("out[t] = 2147483600 + t;", "thread 48 .* signed sum overflows"),
        ("out[t] = 1u << t;", "thread 32 .* shift is out of range"),
        ("out[t] = (int)(1e9f * t);", "thread 3 .* does not fit"),
        ("out[t] = 1 / t;", "by zero"),
        ("*(int*)(bytes + t) = 0;", "thread 1 .* misaligned"),
        ("region[t] = 0;", "thread 16 .* illegal address"),
        ("if (t) __syncthreads();", "thread 1 is at __syncthreads .* thread 0 has ended"),
        ("if (t % 2) __syncthreads(); else __syncthreads();", "do not meet"),
        ("if (t != 40) __syncwarp(~0u);", "thread 32 is at __syncwarp .* thread 40 has ended"),
        ("if (t) __syncthreads(); else __syncwarp(~0u);", "at __syncwarp .* at __syncthreads"),
        ("__ballot_sync(1, t);", "thread 1 .* leaves out its caller"),
        ("for (;;) {}", "has not ended after 1 s"),
    ],
)
def test_a_faulty_kernel_is_caught_and_the_next_one_runs(statements, pattern, monkeypatch):
    monkeypatch.setattr(kernels, "SECONDS", 1)
    expect_fault(pattern, lambda: result_of(statements))
    assert result_of("tile[t] = t; __syncthreads(); out[t] = tile[63 - t];") == [*range(64)][::-1]


@pytest.mark.parametrize("neighbour", [1, -1])
def test_a_missing_barrier_shows_as_garbage_in_one_of_the_orders(neighbour):
    statements = f"tile[t] = 1; out[t] = t % 63 ? tile[t + {neighbour}] : 1;"
    right = [result_of(statements, backwards=order) == [1] * 64 for order in (False, True)]
    assert right == [neighbour < 0, neighbour > 0]
    assert 0 not in result_of(statements) + result_of(statements, backwards=True)


def test_lanes_meet_by_their_masks():
    statements = "out[t] = __shfl_sync(t % 2 ? 0xaaaaaaaau : 0x55555555u, t, t + 2);"
    assert result_of(statements) == [t // 32 * 32 + (t + 2) % 32 for t in range(64)]


@pytest.mark.parametrize("lanes", [32, 64])
def test_a_wavefront_has_the_devices_lanes(lanes):
    statements = "out[t] = __popcll(__ballot(t % 2));"
    assert result_of(statements, kind="rocm", lanes=lanes) == [lanes // 2] * 64


def test_threads_interleave_at_atomics():
    tries = """int seen;
        do { seen = *out; out[t] += !!t; } while (atomicCAS(out, seen, seen + 1) != seen);"""
    total, *rounds = result_of(tries)
    assert total == 64
    assert max(rounds) > 1


def test_memory_is_guarded():
    machine, stream = Machine(), Stream(0)
    small, gone = machine.allocate(100, 0), machine.allocate(256, 0)
    expect_fault("illegal address", lambda: launch("out[t + 1] = 0;", gone))
    expect_fault("overruns", lambda: machine.fill(stream, small, 0, 101))
    expect_fault("should be", lambda: machine.fill(Stream(1), small, 0, 1))
    machine.fill(stream, gone, 0, 1)
    machine.free(gone, pinned=False)
    expect_fault("freed while a copy was queued", stream.run)
    expect_fault("is not allocated", lambda: machine.free(gone, pinned=False))
    expect_fault("illegal address", lambda: launch("out[t] = 0;", gone))
    launch("out[t] = 0;", small)
    expect_fault("just outside", lambda: machine.free(small, pinned=False))


@pytest.mark.parametrize("name", devices.SHIMS)
def test_the_shim_has_every_intrinsic_of_the_dialect(name):
    target = devices.present(name)._target
    kernel = kernels.Kernel(every_intrinsic(target), target.kind)
    kernel.compile()  # which also links it
    assert kernel.key in kernels._entries


def _run(case, device):
    arguments = case.arguments()
    lw.kernel(device=device, **case.options)(case.function)[case.shape](*arguments)
    return arguments


def _check_all(cases, device):
    traits = devices.traits(device)
    cases = [case for case in cases if not case.refusal(traits)]
    launches = [lambda device, case=case: _run(case, device) for case in cases]
    kernels.compile_all(shim.rehearse(device, launches))
    assert cases
    for case in cases:
        oracle.assert_same(
            _run(case, device), case.expected(traits.warp_size), case.name, case.ulps
        )


def _cooperating():
    """One variant of each."""
    return {case.function: case for case in reversed(CASES) if case.model}.values()


# The two ROCm shims have opposite orders already.
@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.parametrize("name", ["cuda-shim", "metal-shim"])
def test_threads_that_cooperate_do_so_in_the_other_order(name):
    with shim.other_order(name):
        _check_all(_cooperating(), devices.present(name))


@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.parametrize("name", ["cuda-shim", "metal-shim"])
def test_the_older_device_does_without_what_it_lacks(name):
    """sm_75 has no warp reductions, and the Mac's older GPU no shuffles or float atomics."""
    devices.present(name)
    cases = [case for case in _cooperating() if case.family in ("warp", "atomics")]
    _check_all(cases, shim.device(name, 1))
