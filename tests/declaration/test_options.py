"""A kernel's options, and the choice of its device."""

import threading

import numpy as np
import pytest

import lanewise as lw


@lw.kernel
def overflow(out):
    out[0] = (2**62 + lw.index()) * 4 > 0


def device_of(kernel):
    """Only the interpreter's `int` grows past 64 bits."""
    try:
        kernel[1](np.zeros(1, bool))
    except OverflowError:
        return "cpu"
    return "python"


def test_use_sets_the_default_device_for_its_block():
    assert device_of(overflow) == "cpu"
    with lw.use("python") as chosen:
        assert chosen is lw.device("python")
        assert device_of(overflow) == "python"
        with lw.use(lw.device("cpu")):
            assert device_of(overflow) == "cpu"
        assert device_of(overflow) == "python"
    assert device_of(overflow) == "cpu"


def test_use_ends_with_an_exception():
    with pytest.raises(KeyError), lw.use("python"):
        raise KeyError
    assert device_of(overflow) == "cpu"


def test_use_does_not_reach_a_running_thread():
    inside, found = threading.Event(), []
    thread = threading.Thread(target=lambda: inside.wait() and found.append(device_of(overflow)))
    thread.start()
    with lw.use("python"):
        inside.set()
        thread.join()
    assert found == ["cpu"]


def test_an_option_beats_use_and_use_beats_the_environment(monkeypatch):
    monkeypatch.setenv("LANEWISE_DEVICE", "python")
    fresh = lw.kernel(overflow.__wrapped__)
    assert device_of(fresh) == "python"
    assert device_of(fresh.options(device="cpu")) == "cpu"
    with lw.use("cpu"):
        assert device_of(fresh) == "cpu"
        assert device_of(fresh.options(device="python")) == "python"


@pytest.mark.parametrize(("name", "expected"), [("", "cpu"), ("cpu:0", "cpu"), ("python",) * 2])
def test_the_device_from_the_environment(monkeypatch, name, expected):
    monkeypatch.setenv("LANEWISE_DEVICE", name)
    assert device_of(lw.kernel(overflow.__wrapped__)) == expected


def test_a_bad_device_in_the_environment(monkeypatch):
    monkeypatch.setenv("LANEWISE_DEVICE", "gpu")
    with pytest.raises(lw.DeviceError, match=r"LANEWISE_DEVICE: .*'gpu'.*cpu, python"):
        device_of(lw.kernel(overflow.__wrapped__))


def test_options_add_up_and_leave_the_original_alone():
    slow = overflow.options(device="python")
    assert device_of(slow.options(math="exact")) == "python"
    assert device_of(slow.options(device=None)) == "cpu"
    assert device_of(overflow) == "cpu"


def test_options_in_a_loop_compile_once(compilations):
    @lw.kernel
    def step(out):
        out[lw.index()] += 1

    out = np.zeros(4)
    for _ in range(5):
        step.options(math="fast", group=[4])[4](out)
    assert out.tolist() == [5] * 4
    assert compilations == ["step"]


def test_checks_can_be_turned_off(compiled_device):
    @lw.kernel(device=compiled_device)
    def positive(x):
        assert x[lw.index()] > 0
        x[lw.index()] = 1

    x = np.zeros(3)
    with pytest.raises(AssertionError):
        positive[3](x)
    positive.options(checks=False)[3](x)
    assert x.tolist() == [1, 1, 1]
    with pytest.raises(AssertionError):
        positive[3](-x)


def test_math_is_exact_by_default_and_is_not_served_by_fused_code(compiled_device):
    @lw.kernel(device=compiled_device)
    def residual(x, square, out):
        i = lw.index()
        out[i] = x[i] * x[i] - square[i]

    x, out = np.random.default_rng(0).random((2, 100))
    residual.options(math="fused")[100](x, x * x, out)
    np.testing.assert_allclose(out, 0, atol=2**-53)
    residual[100](x, x * x, out)
    assert not out.any()


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({"fastmath": True}, TypeError, "no option 'fastmath'"),
        ({"check": False}, TypeError, "Did you mean 'checks'"),
        ({"math": "quick"}, ValueError, '"exact", "fused" or "fast", not \'quick\''),
        ({"math": True}, ValueError, "math must be"),
        ({"checks": "no"}, TypeError, "checks must be True or False"),
        ({"checks": None}, TypeError, "checks must be True or False"),
        ({"device": "gpu"}, lw.DeviceError, "no device 'gpu'"),
        ({"device": 0}, TypeError, "a device is a name"),
        ({"group": 0}, ValueError, "positive"),
        ({"group": (1,) * 5}, ValueError, "one to four"),
        ({"group": 2.5}, TypeError, "group must be an int"),
        ({"stream": object()}, TypeError, r"comes from device\.stream\(\)"),
        ({"signatures": 3}, TypeError, "signatures must be a list of tuples"),
        ({"signatures": [float]}, TypeError, "signatures must be a list of tuples"),
        ({"signatures": iter([(float,)])}, TypeError, "signatures must be a list of tuples"),
    ],
)
def test_bad_options(options, error, complaint):
    for give in (lw.kernel, overflow.options):
        with pytest.raises(error, match=complaint) as raised:
            give(**options)
        assert raised.value.__context__ is None or raised.value.__suppress_context__


def test_a_group_too_large_for_the_device(device):
    limit = lw.device(device).max_group
    with pytest.raises(ValueError, match=f"{2 * limit} threads.*{limit}"):
        device_of(overflow.options(device=device, group=2 * limit))


def test_every_listed_device_works_and_is_found_by_name():
    assert {"cpu", "python"} <= {device.name for device in lw.devices()}
    for device in lw.devices():
        assert isinstance(device, lw.Device)
        assert lw.device(device.name) is device is lw.device(device)
        assert min(device.warp_size, device.max_group, device.max_shared, device.compute_units) > 0


@pytest.mark.parametrize(
    "name", ["", "CPU", "tpu", "cpu:1", "cuda:99", "opencl:99", "cpu:", "cpu:-1"]
)
def test_a_missing_device_lists_the_others(name):
    with pytest.raises(lw.DeviceError, match="cpu, python"):
        lw.device(name)
    with pytest.raises(lw.DeviceError), lw.use(name):
        pass


def test_a_devices_arrays(device):
    chosen, host = lw.device(device), np.arange(3.0)
    copied = chosen.array(host)
    host[0] = 9
    chosen.synchronize()
    assert copied.numpy().tolist() == [0, 1, 2]
    zeros = chosen.zeros((2, 3), lw.i16).numpy()
    np.testing.assert_array_equal(zeros, np.zeros((2, 3), "i2"), strict=True)
    assert chosen.empty(4, lw.vec3).dtype == lw.dtype(lw.vec3)
