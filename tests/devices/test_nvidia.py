"""What only a real NVIDIA GPU can show: other libraries, limits, exhaustion and exit."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.needs("cuda")

N = 1 << 16
ROUNDS = 1 << 23  # of `late`, which then takes some tens of milliseconds
DTYPES = "bool int8 uint8 int16 int32 int64 float16 float32 float64 complex64".split()  # noqa: SIM905
FILL = """
@lw.kernel
def fill(a, value):
    a[lw.index()] = value

gpu = lw.device("cuda")
buffer = gpu.zeros(1000, lw.i32)
fill[1000](buffer, 7)
"""


@lw.kernel
def copy(out, a):
    out[lw.index()] = a[lw.index()]


@lw.kernel
def copy2(out, a):
    i, j = lw.index2()
    out[i, j] = a[i, j]


@lw.kernel
def add(a, n):
    a[lw.index()] += n


@lw.kernel
def late(a, value, rounds):
    """Stores only after a while, so that whatever does not wait for it sees the old values."""
    x = lw.u32(1)
    for _ in range(rounds):
        x ^= x << 13
        x ^= x >> 17
        x ^= x << 5
    if x != 0:
        a[lw.index()] = value


@pytest.fixture
def gpu():
    return lw.device("cuda")


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return module


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jnp(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if pytest.importorskip("jax").default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    return pytest.importorskip("jax.numpy")


def test_pytorch_tensors_as_arguments(torch):
    for name in DTYPES:
        host = (np.arange(35) % 5).astype(name).reshape(5, 7)
        a = torch.from_numpy(host).cuda()
        out = torch.zeros(7, 5, dtype=a.dtype, device="cuda")
        copy2[3, 4](out.T[2:, ::2], a[:3, 1:5])
        expected = np.zeros((7, 5), name)
        expected.T[2:, ::2] = host[:3, 1:5]
        np.testing.assert_array_equal(out.cpu().numpy(), expected, strict=True)
    add[0](torch.zeros(0, device="cuda"), 1)


def test_pytorch_bf16_both_ways(gpu, torch):
    buffer = gpu.zeros(100, pytest.importorskip("ml_dtypes").bfloat16)
    a = torch.arange(100, device="cuda").bfloat16()
    copy[100](buffer, a)
    assert buffer.numpy().astype(int).tolist() == list(range(100))
    assert torch.equal(torch.from_dlpack(buffer), a)


def test_a_tensor_subclass_goes_through_dlpack(torch):
    a = torch.arange(10, device="cuda").as_subclass(type("Derived", (torch.Tensor,), {}))
    add[5](a[::2], 10)
    assert a.tolist() == [10, 1, 12, 3, 14, 5, 16, 7, 18, 9]


def test_tensors_that_are_refused(torch):
    for tensor, message in [
        (torch.ones(4, device="cuda", requires_grad=True), "detach"),
        (torch.ones(4, device="cuda", dtype=torch.complex64).conj(), "resolve_conj"),
        (torch.ones(4, device="cuda").to(torch.float8_e5m2), "float8"),
        (torch.ones(4, device="cuda").to_sparse(), ""),
    ]:
        with pytest.raises(TypeError, match=f"'a' cannot be shared without a copy: .*{message}"):
            add[4](tensor, 1)


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize("theirs", [False, True])
def test_a_kernel_runs_in_order_with_pytorchs_stream(gpu, torch, ours, theirs):
    stream = gpu.stream() if ours else None
    with torch.cuda.stream(torch.cuda.Stream() if theirs else torch.cuda.default_stream()):
        a, out = torch.zeros((2, N), dtype=torch.int64, device="cuda")
        for value in (1, 2):  # compiling and allocating hide a race the first time
            torch.cuda._sleep(100_000_000)
            a.fill_(value)
            copy.options(stream=stream)[N](out, a)
            late.options(stream=stream)[32](a, -value, ROUNDS)
            assert (a[:32].sum().item(), out.sum().item()) == (-32 * value, N * value)


def test_pytorch_shares_a_buffer(gpu, torch):
    buffer, stream, side = gpu.zeros(32, lw.i64), gpu.stream(), torch.cuda.Stream()
    for value in (1, 2):
        late.options(stream=stream)[32](buffer, value, ROUNDS)
        with torch.cuda.stream(side):
            shared = torch.from_dlpack(buffer)
            assert shared.tolist() == [value] * 32
    shared[::2] = 5
    assert buffer.numpy().tolist() == [5, 2] * 16
    assert torch.as_tensor(buffer[1:], device="cuda").data_ptr() == shared.data_ptr() + 8
    assert torch.from_dlpack(buffer.reshape(4, 8).T).stride() == (1, 8)
    del buffer
    gc.collect()
    others = [gpu.zeros(32, lw.i64) for _ in range(4)]
    assert shared.tolist() == [5, 2] * 16 and not others[0].numpy().any()


def test_a_dropped_tensor_outlives_the_work_on_it(gpu, torch):
    stream, out = gpu.stream(), gpu.zeros(N, lw.i64)
    for value in (1, 2):
        late.options(stream=stream)[32](out, 0, ROUNDS)
        copy.options(stream=stream)[N](out, torch.full((N,), value, device="cuda"))
        torch.full((N,), -1, device="cuda")
        assert (out.numpy() == value).all()


def test_cupy_arrays_as_arguments(cupy):
    for name in DTYPES:
        host = (np.arange(35) % 5).astype(name).reshape(5, 7)
        out = cupy.zeros((7, 5), name)
        copy2[5, 7](out.T, cupy.asarray(host)[::-1])
        np.testing.assert_array_equal(out.get(), host[::-1].T, strict=True)


def test_a_kernel_runs_in_order_with_cupys_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        a, out = cupy.zeros((2, N), np.int64)
        busy = cupy.ones(1 << 26, np.float32)
        for value in (1, 2):
            for _ in range(100):
                busy += 1
            a.fill(value)
            copy[N](out, a)
            late[32](a, -value, ROUNDS)
            assert (int(a[:32].sum()), int(out.sum())) == (-32 * value, N * value)


@pytest.mark.parametrize("way", ["asarray", "from_dlpack"])
def test_cupy_shares_a_buffer(gpu, cupy, way):
    buffer, stream = gpu.zeros(32, lw.i64), gpu.stream()
    with cupy.cuda.Stream(non_blocking=True) as side:
        for value in (1, 2):
            late.options(stream=stream)[32](buffer, value, ROUNDS)
            shared = getattr(cupy, way)(buffer[::2])
            assert shared.tolist() == [value] * 16
        shared.fill(5)
        side.synchronize()
    assert buffer.numpy().tolist() == [5, 2] * 16


def test_an_array_with_only_the_cuda_array_interface(cupy):
    a = cupy.arange(10)
    add[5](type("Bare", (), {"__cuda_array_interface__": a[::2].__cuda_array_interface__})(), 10)
    assert a.tolist() == [10, 1, 12, 3, 14, 5, 16, 7, 18, 9]


def test_jax_arrays_are_read_and_never_written(gpu, jnp):
    a, out = jnp.arange(N, dtype=jnp.float32) * 2, gpu.zeros(N, lw.f32)
    copy[N](out, a)
    assert np.array_equal(out.numpy(), np.arange(N) * 2)
    with pytest.raises(ValueError, match=r"'a'.*read-only"):
        add[N](a, 1)
    assert np.array_equal(np.asarray(jnp.from_dlpack(out) + 1), np.arange(N) * 2 + 1)


def test_exhausted_memory(gpu):
    """Each request is more than any GPU has, so other processes on this one are not starved."""
    for size in (1 << 40, 1 << 46):
        with pytest.raises(lw.DeviceError, match="out of memory"):
            gpu.empty(size, lw.u8)
        with pytest.raises(MemoryError):
            gpu._driver.allocate(size)
    assert gpu.array(np.arange(4)).numpy().tolist() == [0, 1, 2, 3]


def reverse(a, n):
    tile = lw.group.shared(n, lw.i32)
    for k in range(lw.group.thread(), n, 256):
        tile[k] = a[k]
    lw.group.barrier()
    for k in range(lw.group.thread(), n, 256):
        a[k] = tile[n - 1 - k]


def reverse_fixed(a, n: lw.Const[int]):
    reverse(a, n)


@pytest.mark.parametrize("function", [reverse, reverse_fixed])
def test_shared_memory_up_to_the_devices_limit(gpu, function):
    kernel = lw.kernel(group=256)(function)
    for size in (1024, 48 << 10, (48 << 10) + 4, gpu.max_shared - 1024):
        a = gpu.array(np.arange(size // 4, dtype=np.int32))
        kernel[256](a, size // 4)
        assert np.array_equal(a.numpy(), np.arange(size // 4)[::-1])
    with pytest.raises((ValueError, lw.CompileError, lw.DeviceError), match="shared memory"):
        kernel[256](a, gpu.max_shared // 4 + 1)
        gpu.synchronize()


@pytest.mark.parametrize("size", [2**31 + 5, 2**32 + 2**20 + 3])
def test_more_threads_than_32_bits_count(gpu, size):
    @lw.kernel
    def sample(totals):
        i = lw.index()
        if i % 4099 == 0 or i >= lw.grid.size(0) - 2:
            lw.atomic.add(totals, 0, 1)
            lw.atomic.add(totals, 1, i)

    sample[size](totals := gpu.zeros(2, lw.i64))
    chosen = {*range(0, size, 4099), size - 2, size - 1}
    assert totals.numpy().tolist() == [len(chosen), sum(chosen)]


@pytest.mark.parametrize("group", [None, (1, 1, 2)])
@pytest.mark.parametrize("shape", [(1, 140_000, 2), (140_000, 1, 2), (1, 70_000_000, 2)])
def test_more_groups_than_the_grid_has_along_y_and_z(gpu, shape, group):
    @lw.kernel(group=group)
    def number(a):
        i, j, k = lw.index3()
        if group is not None:
            lw.group.barrier()
        a[i, j, k] += lw.i32((i + j) * 2 + k)

    number[shape](a := gpu.zeros(shape, lw.i32))
    assert np.array_equal(a.numpy().ravel(), np.arange(a.size, dtype=np.int32))


def test_threads_with_no_context_of_their_own(gpu):
    def work(number):
        a, kernel = gpu.zeros(N, lw.i32), add.options(stream=gpu.stream() if number % 2 else None)
        for _ in range(200):
            kernel[N](a, number)
        return np.unique(a.numpy()).tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[200 * number] for number in range(8)]


def test_events_time_a_kernel(gpu):
    driver, a = gpu._driver, gpu.zeros(32, lw.i64)
    late[32](a, 1, ROUNDS)
    start = driver.record_event(driver.default_queue(), timed=True)
    late[32](a, 1, ROUNDS)
    end = driver.record_event(driver.default_queue(), timed=True)
    assert not driver.reached(end)
    driver.await_event(end)
    assert driver.reached(end) and 0.005 < driver.seconds_between(start, end) < 10


@pytest.fixture
def run(write, python):
    """A script that has launched a kernel, with the package found as it is here."""
    path = os.pathsep.join(filter(None, map(os.path.abspath, sys.path)))
    return lambda text, **how: python(
        write("main.py", FILL + text), env={"PYTHONPATH": path}, **how
    )


@pytest.mark.parametrize(
    ("library", "ending"),
    [
        ("numpy", "fill.options(stream=gpu.stream())[1000](buffer, 8); kept = buffer.__dlpack__()"),
        ("torch", "kept = torch.from_dlpack(buffer); fill[9](torch.zeros(9, device='cuda'), 1)"),
        ("cupy", "kept = cupy.from_dlpack(buffer), cupy.asarray(buffer); fill[9](cupy.ones(9), 1)"),
    ],
)
def test_a_clean_exit_with_work_queued_and_memory_shared(run, library, ending):
    pytest.importorskip(library)
    assert run(f"import {library}\n{ending}\nprint('done')") == "done"


def test_a_forked_child_gets_an_error_and_leaves_the_parent_alone(run):
    script = """
import os, sys
if not os.fork():
    try:
        buffer.numpy()
    except lw.DeviceError as error:
        print("spawn" in str(error))
    sys.exit()
print(os.wait()[1], buffer.numpy().sum())
"""
    assert run(script).split() == ["True", "0", "7000"]


def test_hidden_gpus():
    done = subprocess.run(
        [sys.executable, "-c", "import lanewise; lanewise.device('cuda')"],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert "CUDA_VISIBLE_DEVICES hides them all" in done.stderr
