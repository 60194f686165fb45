"""Streams and events, what kernels report through them, and what must outlive their work."""

import copy
import gc
import pickle
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.launches import Report, Status
from lanewise.devices.gpu import queues
from lanewise.devices.gpu.buffers import Buffer
from lanewise.devices.gpu.pool import BorrowedBlock
from lanewise.devices.gpu.resources import MAX_ABANDONED
from tests.harness.gpus import add, bump, ints, on_all, on_some, same

pytestmark = on_some


@lw.kernel
def say(x):
    print(lw.index(), x[lw.index()])


@on_all
def test_a_stream_waits_for_an_event(device):
    device = lw.device(device)
    first, second = device.stream(), device.stream()
    x, y = device.array(ints(64)), device.zeros(64, np.int32)
    for _ in range(3):
        bump.options(stream=first)[64](x)
    second.wait(first.event())
    add.options(stream=second)[64](x, x, y)
    second.synchronize()
    same(y, 2 * ints(64) + 6)


@on_all
def test_events_measure_time(device):
    device, before = lw.device(device), time.perf_counter()
    start = device.event()
    start.synchronize()
    assert start.done
    time.sleep(0.02)
    end = device.event()
    assert 0.015 < end.seconds_since(start) < time.perf_counter() - before + 0.005
    start.record(device.stream())
    assert start.seconds_since(end) >= 0


def test_what_is_not_a_stream_or_an_event_of_the_device(gpu_device):
    cpu, stream, event = lw.device("cpu"), gpu_device.stream(), gpu_device.event()
    with pytest.raises(lw.DeviceError, match=f"belongs to {gpu_device.name}, not to cpu"):
        bump.options(stream=stream, device="cpu")
    with pytest.raises(lw.DeviceError, match=f"belongs to cpu, not to {gpu_device.name}"):
        event.record(cpu.stream())
    with pytest.raises(lw.DeviceError, match="different clocks"):
        event.seconds_since(cpu.event())
    for call in (stream.wait, event.seconds_since, event.record):
        with pytest.raises(TypeError, match="comes from device"):
            call(1)
    for thing in (stream, event):
        for duplicate in (pickle.dumps, copy.copy):
            with pytest.raises(TypeError, match="cannot be pickled or copied"):
                duplicate(thing)


def test_a_stream_waits_for_another_devices_event(gpu_device, twin):
    x = gpu_device.array(ints(4))
    bump[4](x)
    for other in (twin(), lw.device("cpu")):
        other.stream().wait(event := gpu_device.event())
        assert event.done


def test_a_launch_on_buffers_waits_for_nothing(twin):
    device = twin()
    x = device.array(ints(4))
    bump[4](x)
    device._driver.calls.clear()
    for _ in range(50):
        bump[4](x)
    assert device._driver.calls == []
    same(x, ints(4) + 51)


def test_the_status_is_read_only_after_a_launch_that_could_write_it(twin):
    device = twin()
    x = device.array(ints(4))
    for checks, reads in ((True, 1), (False, 0)):
        bump.options(checks=checks)[4](x)
        device._driver.calls.clear()
        device.synchronize()
        device.synchronize()
        assert device._driver.calls.count("download") == reads


@on_all
def test_the_default_stream_and_the_others_take_turns_on_a_buffer(gpu_device):
    first, second = (bump.options(stream=gpu_device.stream()) for _ in range(2))
    x = gpu_device.array(ints(8))
    first[4](x[:4])
    second[4](x[4:])
    add[8](x, x, x)
    first[4](x[:4])
    second[4](x[4:])
    same(x, 2 * (ints(8) + 1) + 1)


def test_a_dropped_buffer_is_not_reused_under_its_stream(twin):
    gpu_device = twin()
    out = gpu_device.zeros(64, np.int32)
    first, second = gpu_device.stream(), gpu_device.stream()
    x = gpu_device.array(ints(64))
    add.options(stream=first)[64](x, x, out)
    address = x._block.memory
    del x
    again = gpu_device.empty(64, np.int32)
    assert again._block.memory is address
    bump.options(stream=second)[64](again)
    second.synchronize()
    same(out, 2 * ints(64))


def test_temporaries_do_not_pile_up_without_a_synchronisation(twin):
    device = twin()
    total, kernel = device.zeros(64, np.int32), add.options(stream=device.stream())
    for _ in range(200):
        kernel[64](total, device.array(ints(64)), total)
    assert device._driver.calls.count("allocate") <= 4
    assert (
        device._driver.calls.count("record_event") - device._driver.calls.count("destroy_event") < 5
    )
    same(total, 200 * ints(64))


class Owner:
    pass


@pytest.mark.only_on("cuda-shim", "rocm-shim", "cuda", "rocm")
def test_borrowed_memory_outlives_its_work_and_no_more(gpu_device):
    real, owners = gpu_device.zeros(4, np.int32), weakref.WeakSet()
    count = 2 * queues.BATCH_BLOCKS * queues.MAX_BATCHES

    def launch():
        owners.add(owner := Owner())
        block = BorrowedBlock(real._block.address, real.nbytes, owner, None)
        bump[4](Buffer(gpu_device, block, real._view))

    launch()
    gc.collect()
    assert len(owners) == 1
    for _ in range(count - 1):
        launch()
    assert len(owners) <= queues.BATCH_BLOCKS * (queues.MAX_BATCHES + 1)
    same(real, [count] * 4)
    assert not owners


WAITS = {
    "stream": lambda stream, x: stream.synchronize(),
    "device": lambda stream, x: stream.device.synchronize(),
    "event": lambda stream, x: stream.event().synchronize(),
    "numpy": lambda stream, x: x.numpy(),
    "host arrays": lambda stream, x: bump.options(stream=stream)[1](ints(1)),
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_failed_check_is_raised_once_at_the_next_synchronisation(gpu_device, wait):
    with pytest.raises(IndexError) as expected:
        bump[5](ints(4))
    stream, x = gpu_device.stream(), gpu_device.array(ints(4))
    add.options(stream=stream)[4](x, x, x)
    bump.options(stream=stream)[5](x)
    add.options(stream=stream)[9](x, x, x)
    gpu_device.stream().synchronize()
    with pytest.raises(IndexError) as raised:
        wait(stream, x)
    assert str(raised.value) == str(expected.value)
    bump.options(stream=stream)[4](x)
    wait(stream, x)


@on_all
def test_a_launch_on_host_arrays_raises_at_once(gpu_device):
    with pytest.raises(IndexError, match="in thread 4 of the kernel bump"):
        bump.options(device=gpu_device)[5](ints(4))
    gpu_device.synchronize()


def test_failures_on_several_streams_are_all_told(twin):
    device = twin()
    x, streams = device.array(ints(4)), [device.stream() for _ in range(2)]
    bump.options(stream=streams[0])[5](x)
    add.options(stream=streams[1])[5](x, x, x)
    with pytest.raises(IndexError, match="kernel bump") as raised:
        device.synchronize()
    assert "kernel add" in raised.value.__notes__[0]
    device.synchronize()


def test_dropped_streams_are_reused_and_their_failures_are_not_lost(twin):
    device = twin()
    x, function = device.array(ints(4)), bump.__wrapped__
    for k in range(3 * MAX_ABANDONED):
        stream = device.stream()
        stream.synchronize()
        lw.kernel(function, stream=stream)[4 if k else 5](x)
        del stream
        gc.collect(1)
    assert device._driver.calls.count("new_queue") < 2 * MAX_ABANDONED
    with pytest.raises(IndexError):
        device.synchronize()


def test_new_closures_of_one_kernel_leave_nothing_behind(twin):
    device = twin()
    x = device.array(ints(4))
    for _ in range(20):
        lw.kernel(bump.__wrapped__)[4](x)
    assert (
        len(device._resources.default_queue().reporters) == device._driver.calls.count("load") == 1
    )
    same(x, ints(4) + 20)


def test_a_kernel_does_not_keep_every_stream_that_it_was_given():
    first = weakref.ref(stream := lw.device("cpu").stream())
    for _ in range(100):
        bump.options(stream=stream)
        stream = lw.device("cpu").stream()
    assert first() is None


@on_all
def test_prints_are_written_at_the_synchronisation(gpu_device, capsys):
    for first in (10, 20):
        say[2](gpu_device.array(ints(2) + first))
    assert capsys.readouterr().out == ""
    gpu_device.synchronize()
    lines = capsys.readouterr().out.splitlines()
    assert [sorted(lines[:2]), sorted(lines[2:])] == [["0 10", "1 11"], ["0 20", "1 21"]]
    gpu_device.synchronize()
    assert capsys.readouterr() == ("", "")


@pytest.mark.only_on("opencl", "cuda", "rocm", "metal")
def test_a_log_that_overflows(gpu_device, capsys):
    room = Status.LOG_WORDS // (Report.VALUES + 2)
    say.options(device=gpu_device)[room + 1000](ints(room + 1000))
    out, err = capsys.readouterr()
    lines = [line.split() for line in out.splitlines()]
    assert len({index for index, value in lines if index == value}) == len(lines) == room
    assert f"only the first {room:,} prints" in err
    say.options(device=gpu_device)[1](ints(1))
    assert capsys.readouterr() == ("0 0\n", "")


@on_all
def test_many_threads_at_once(gpu_device):
    def work(number):
        options = {"stream": gpu_device.stream()} if number % 2 else {"device": gpu_device}
        total, host = gpu_device.zeros(32, np.int32), np.zeros(32, np.int32)
        for _ in range(15):
            add.options(**options)[32](total, gpu_device.array(ints(32) + number), total)
            bump.options(**options)[32](host)
            with pytest.raises(IndexError, match=f"in thread {number + 1} "):
                bump.options(**options)[number + 2](ints(number + 1))
        return total.numpy() + host

    with ThreadPoolExecutor(4) as pool:
        for number, found in enumerate(pool.map(work, range(4))):
            same(found, 15 * (ints(32) + number + 1))


def test_an_interrupt_while_waiting_leaves_the_device_usable(twin, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    device, first, second = twin(), ints(4), ints(4)
    with monkeypatch.context() as patch:
        patch.setattr(device._driver, "finish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            bump.options(device=device)[4](first)
    bump.options(device=device)[4](second)
    same(first, ints(4))
    same(second, ints(4) + 1)
