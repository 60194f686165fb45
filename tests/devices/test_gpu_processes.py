"""A GPU device at the ends of a process: forks, exit, and drivers that are missing."""

import os
import sys
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.cli import main
from lanewise.devices import registry
from lanewise.devices.gpu import cuda, rocm
from tests.harness.gpus import bump, ints, on_all, on_some

pytestmark = on_some

ROOT = str(Path(__file__).parent.parent.parent)
START = f"""
    import atexit, os, sys
    sys.path.insert(0, {ROOT!r})
    from tests.harness import devices
    from tests.harness.gpus import bump, ints
"""


@on_all
def test_everything_is_released_once_and_in_order(twin):
    device = twin()
    x, stream = device.array(ints(4)), device.stream()
    bump.options(stream=stream)[4](x)
    bump.options(device=device)[4](ints(4))
    event, calls = stream.event(), device._driver.calls
    device._resources.close()
    for taken, released in (
        ("allocate", "free"),
        ("load", "unload"),
        ("pin", "unpin"),
        ("record_event", "destroy_event"),
        ("new_queue", "destroy_queue"),
    ):
        assert calls.count(taken) == calls.count(released) > 0
    assert not {"finish", "download"} & {*calls[calls.index("unload") :]}
    assert calls[-1] == "close"
    count = len(calls)
    for use in (x.numpy, event.synchronize, device.stream, lambda: bump[4](x), device.synchronize):
        with pytest.raises(lw.DeviceError, match="once the interpreter has begun to exit"):
            use()
    device._resources.close()
    assert len(calls) == count


def test_what_nothing_waited_for_is_told_at_exit(gpu_device, device_name, write, python):
    script = f"""{START}
    @lw.kernel
    def last(x):
        print("first", x[0])
        x[9] = 1

    x = devices.resolve({device_name!r}).array(ints(4))
    last[1](x)
    os.dup2(1, 2)
    """
    printed = python("-u", write("last.py", script))
    assert printed.startswith("first 0\nlanewise: work on ")
    assert "IndexError" in printed
    assert "x[9] = 1" in printed


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_is_refused_and_the_parent_goes_on(gpu_device, device_name, write, python):
    script = f"""{START}
    device = devices.resolve({device_name!r})
    x, stream, event = device.array(ints(4)), device.stream(), device.event()
    bump[4](x)
    if os.fork() == 0:
        for use in (
            lambda: bump[4](x),
            lambda: bump.options(device=device)[4](ints(4)),
            lambda: device.empty(1),
            lambda: x.fill(1),
            *(x.numpy, device.synchronize, device.stream, device.event),
            *(stream.synchronize, event.synchronize),
        ):
            try:
                use()
                print("allowed")
            except lw.DeviceError as error:
                assert "spawn" in str(error), error
        bump[4](host := ints(4))
        print(host)
        sys.exit()
    print(os.wait()[1], x.numpy())
    """
    assert python(write("forks.py", script)) == "[1 2 3 4]\n0 [1 2 3 4]"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_child_that_was_forked_during_a_launch_can_exit(gpu_device, device_name, write, python):
    script = f"""{START}
    import signal

    @lw.kernel
    def spin(x):
        for _ in range(20_000_000):
            x[0] = (x[0] * 5 + 1) % 7

    x = devices.resolve({device_name!r}).array(ints(1))
    spin[1](x)
    if os.fork() == 0:
        signal.alarm(60)
        sys.exit()
    print(os.wait()[1])
    """
    assert python(write("forks.py", script)) == "0"


@pytest.mark.needs("opencl")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_child_lists_no_device_of_a_driver_that_its_parent_started(write, python):
    script = """
    import os
    lw.device("opencl")
    if os.fork() == 0:
        print(sorted({"cpu", "opencl", "spirv"} & {d.kind for d in lw.devices()}), flush=True)
        os._exit(0)
    os.wait()
    """
    assert python(write("lists.py", script)) == "['cpu']"


def test_the_cpu_device_imports_no_gpu_code(write, python):
    script = """
    import sys
    lw.kernel(lambda x: None)[1](lw.device("cpu").zeros(1))
    print([name for name in sys.modules if name.startswith("lanewise.devices.gpu")])
    """
    assert python(write("light.py", script)) == "[]"


def test_a_missing_package_is_named(monkeypatch, capsys):
    monkeypatch.setattr(registry, "_found", {})
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    monkeypatch.setattr(registry, "GPUS", ("cuda",))
    with pytest.raises(lw.DeviceError, match=r"cuda cannot be used: .*pip install"):
        bump.options(device="cuda")[1](ints(1))
    assert [device.name for device in lw.devices()] == ["cpu", "python"]
    assert main(["devices"]) == 0
    working, missing = capsys.readouterr().out.split("\nNot available:\n")
    assert [line.split()[0] for line in working.splitlines()] == ["cpu", "python"]
    assert missing.startswith("cuda ")
    assert 'pip install "cuda-bindings' in missing


def test_a_broken_installation_hides_no_other_device(monkeypatch):
    def broken(kind):
        raise AttributeError("undefined symbol")

    monkeypatch.setattr(registry, "_found", {})
    monkeypatch.setattr(rocm, "discover", broken)
    monkeypatch.setattr(registry, "GPUS", ("rocm",))
    assert [device.name for device in lw.devices()] == ["cpu", "python"]
    with pytest.raises(lw.DeviceError, match=r"rocm cannot be used.*undefined symbol"):
        lw.device("rocm")


@pytest.mark.needs("cuda-shim")
def test_several_devices_of_one_kind(monkeypatch):
    from tests import shim

    monkeypatch.setattr(registry, "_found", {})
    monkeypatch.setattr(cuda, "discover", lambda kind: shim.fresh("cuda-shim")[1])
    first, second = lw.device("cuda"), lw.device("cuda:1")
    assert (first.name, second.name, lw.device("cuda:0")) == ("cuda", "cuda:1", first)
    with pytest.raises(lw.DeviceError, match="there are only these: cuda, cuda:1"):
        lw.device("cuda:2")
    x, y = first.array(ints(4)), second.zeros(4, "i4")
    bump[4](x)
    y.copy_from(x)
    bump[4](y)
    bump.options(device="cuda:1")[4](host := y.numpy())
    assert (x.numpy().tolist(), host.tolist()) == ([1, 2, 3, 4], [3, 4, 5, 6])


def test_the_command_lists_every_device_and_every_kind(capsys):
    assert main(["devices"]) == 0
    working, _, missing = capsys.readouterr().out.partition("\nNot available:\n")
    assert [line.split()[0] for line in working.splitlines()] == [d.name for d in lw.devices()]
    kinds = {line.split()[0].partition(":")[0] for line in (working + missing).splitlines()}
    assert kinds >= {"cpu", "python", "cuda", "rocm", "opencl", "metal", "spirv"}
