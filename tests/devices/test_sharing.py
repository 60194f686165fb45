"""DLPack and the CUDA array interface, on the stand-ins.

Their memory is the host's, so NumPy can be the other library once a capsule's device is changed.
Their streams run only when they are waited for, so a missing wait gives a wrong value.
"""

import ctypes
import gc
import os
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import lanewise as lw
from lanewise.capture import gpu_arrays
from lanewise.devices import registry, sources
from tests import shim

on_both = pytest.mark.only_on("cuda-shim", "rocm-shim")
on_cuda = pytest.mark.only_on("cuda-shim")
pytestmark = pytest.mark.skipif(np.__version__.startswith("2.0."), reason="needs DLPack 1.0")

DTYPES = ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16"]
VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[1:, ::2],
    "element": lambda a: a[1, 2, ...],
    "empty": lambda a: a[:0],
}
NUMBERS = {"cuda": 2, "rocm": 10}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def managed(capsule):
    return Versioned.from_address(_pointer(capsule, b"dltensor_versioned"))


def tensor(capsule):
    if "versioned" in repr(capsule):
        return managed(capsule).tensor
    return Tensor.from_address(_pointer(capsule, b"dltensor"))


def consume(capsule):
    tensor(capsule).device[:] = [1, 0]
    return np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))


class Foreign:
    """Another library's array, whose own stream has yet to copy `host` into it."""

    def __init__(self, device, host, view=lambda a: a):
        self.device, self.driver, self.host = device, device._driver, host
        self.stream, self.address = self.driver.new_queue(), self.driver.allocate(host.nbytes)
        self.driver.upload(self.stream, self.address, 0, host.ctypes.data, host.nbytes)
        memory = (ctypes.c_char * host.nbytes).from_address(self.address)
        self.array = view(np.frombuffer(memory, host.dtype).reshape(host.shape))


class Packed(Foreign):
    def __dlpack_device__(self):
        return NUMBERS[self.device.kind], self.driver.ordinal

    def __dlpack__(self, *, stream, max_version=None):
        self.driver.queue_after(stream, self.driver.record_event(self.stream, timed=False))
        capsule = self.array.__dlpack__(max_version=max_version)
        tensor(capsule).device[:] = self.__dlpack_device__()
        self.edit(capsule)
        return capsule

    def edit(self, capsule):
        pass


class Legacy(Packed):
    def __dlpack__(self, *, stream):
        return super().__dlpack__(stream=stream)


class Described(Foreign):
    changes = ()

    @property
    def __cuda_array_interface__(self):
        return self.array.__array_interface__ | {"stream": self.stream} | dict(self.changes)


class CupyArray(Packed):
    """With the attributes that are read in place of DLPack."""

    def __init__(self, *args):
        super().__init__(*args)
        self.shape, self.dtype, self.strides = (
            self.array.shape,
            self.array.dtype,
            self.array.strides,
        )
        self.data = SimpleNamespace(ptr=self.array.ctypes.data)

    def edit(self, capsule):
        raise AssertionError("DLPack was used")

    def module(self):
        cuda = SimpleNamespace(get_current_stream=lambda _: SimpleNamespace(ptr=self.stream))
        return "cupy", SimpleNamespace(ndarray=CupyArray, cuda=cuda)


class TorchTensor(CupyArray):
    is_cuda, requires_grad, is_nested = True, False, False
    is_conj = is_neg = get_device = staticmethod(lambda: 0)

    def data_ptr(self):
        return self.data.ptr

    def stride(self):
        return tuple(step // self.dtype.itemsize for step in self.strides)

    def module(self):
        return "torch", SimpleNamespace(
            Tensor=TorchTensor,
            nn=SimpleNamespace(Parameter=None),
            version=SimpleNamespace(hip=self.device.kind == "rocm"),
            autograd=SimpleNamespace(graph=SimpleNamespace(increment_version=lambda _: None)),
            _C=SimpleNamespace(_cuda_getCurrentRawStream=lambda _: self.stream),
        )


@lw.kernel
def double(a):
    a[lw.index()] *= 2


@lw.kernel
def copy(out, a):
    out[lw.index()] = a[lw.index()]


def grid(dtype="i4"):
    return (np.arange(12) % 7).astype(dtype).reshape(3, 4)


def fetched(device, foreign):
    out = device.empty(foreign.array.shape, foreign.array.dtype)
    out.copy_from(foreign)
    return out.numpy()


@on_both
@pytest.mark.parametrize("version", [None, (0, 8), (1, 0), (1, 9), (2, 0)])
def test_exported_views_and_types(gpu_device, version):
    cases = [*((dtype, VIEWS["whole"]) for dtype in DTYPES), *(("i4", v) for v in VIEWS.values())]
    for dtype, view in cases:
        buffer = view(gpu_device.array(grid(dtype)))
        capsule = buffer.__dlpack__(max_version=version)
        assert ("versioned" in repr(capsule)) == (version is not None and version[0] > 0)
        assert tuple(tensor(capsule).device) == buffer.__dlpack_device__()
        assert buffer.__dlpack_device__() == (NUMBERS[gpu_device.kind], 0)
        gpu_device.synchronize()
        np.testing.assert_array_equal(consume(capsule), view(grid(dtype)), strict=True)


@on_both
def test_bf16_both_ways(gpu_device):
    host = grid(pytest.importorskip("ml_dtypes").bfloat16)
    capsule = gpu_device.array(host).__dlpack__()
    assert (tensor(capsule).code, tensor(capsule).bits) == (4, 16)
    tensor(capsule).code = 1
    gpu_device.synchronize()
    assert np.array_equal(consume(capsule), host.view("u2"))
    foreign, out = Packed(gpu_device, host.view("u2")), gpu_device.empty(host.shape, host.dtype)
    foreign.edit = lambda capsule: setattr(tensor(capsule), "code", 4)
    out.copy_from(foreign)
    assert np.array_equal(out.numpy(), host)


@on_both
def test_the_consumers_stream_waits_for_ours(gpu_device):
    buffer, theirs = gpu_device.array(np.arange(4)), gpu_device._driver.new_queue()
    double.options(stream=gpu_device.stream())[4](buffer)
    shared = consume(buffer.__dlpack__(stream=theirs, max_version=(1, 0)))
    assert shared.tolist() != [0, 2, 4, 6]
    gpu_device._driver.finish(theirs)
    assert shared.tolist() == [0, 2, 4, 6]
    shared[0] = 9
    assert buffer.numpy()[0] == 9


@on_both
@pytest.mark.parametrize("consumer", [consume, lambda capsule: capsule])
def test_a_capsule_keeps_the_buffer_until_it_is_done_with(gpu_device, consumer):
    buffer = gpu_device.array(np.arange(4))
    holder, alive = consumer(buffer.__dlpack__()), weakref.ref(buffer)
    del buffer
    gc.collect()
    assert alive() is not None
    del holder
    assert alive() is None


@on_both
def test_copies_are_made_only_on_request(gpu_device):
    buffer = gpu_device.array(grid())
    capsule = buffer[::-1].__dlpack__(max_version=(1, 0), copy=True)
    assert managed(capsule).flags == 2
    buffer.fill(0)
    gpu_device.synchronize()
    assert np.array_equal(consume(capsule), grid()[::-1])
    assert managed(capsule := buffer.__dlpack__(max_version=(1, 0), copy=False)).flags == 0


def test_any_buffer_can_be_asked_for_on_the_host(gpu_device):
    buffer = gpu_device.array(grid())
    assert np.array_equal(np.from_dlpack(buffer.T, device="cpu"), grid().T)
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(buffer, device="cpu", copy=False)


@on_both
def test_exports_that_are_refused(gpu_device):
    buffer = gpu_device.array(grid())
    records = gpu_device.zeros(4, np.dtype([("a", "u1"), ("b", "i4")]))
    for refused, message in [
        (lambda: buffer[::-1].__dlpack__(), "reversed view"),
        (lambda: buffer.__dlpack__(dl_device=(2, 5)), r"device \(2, 5\)"),
        (records.__dlpack__, "no elements of type"),
        (records["b"].__dlpack__, "strides"),
    ]:
        with pytest.raises(BufferError, match=message):
            refused()
    with pytest.raises(ValueError, match="-2 is not a stream"):
        buffer.__dlpack__(stream=-2)
    with pytest.raises(TypeError):
        buffer.__dlpack__(stream="default")


@pytest.mark.only_on("opencl", "metal-shim", "metal")
def test_devices_that_cannot_share(gpu_device):
    buffer = gpu_device.zeros(4, lw.f32)
    with pytest.raises(BufferError, match=r"cannot be shared through DLPack.*\.numpy\(\)"):
        np.from_dlpack(buffer)
    assert not hasattr(buffer, "__cuda_array_interface__")


@on_cuda
def test_the_exported_interface(gpu_device):
    records = np.array([(1, 2.5)] * 12, [("a", "u1"), ("b", "f4")]).reshape(3, 4)
    for host in (grid(), records):
        for view in (*VIEWS.values(), lambda a: a[::-1]):
            buffer = view(gpu_device.array(host))
            interface = buffer.__cuda_array_interface__
            assert (interface["version"], interface.pop("stream")) == (3, 1)
            gpu_device._driver.finish(1)
            if buffer.size:
                shared = np.asarray(SimpleNamespace(__array_interface__=interface))
                np.testing.assert_array_equal(shared, view(host), strict=True)
            else:
                assert interface["data"] == (0, False)


def _producer(cls, device):
    if cls is Described and device.kind != "cuda":
        return Packed
    return cls


@on_both
@pytest.mark.parametrize("cls", [Packed, Legacy, Described])
def test_imported_views_and_types(gpu_device, cls):
    views = [*VIEWS.values(), lambda a: a[::-1]]
    for dtype, view in [*((dtype, views[0]) for dtype in DTYPES), *(("i4", v) for v in views)]:
        foreign = _producer(cls, gpu_device)(gpu_device, grid(dtype), view)
        np.testing.assert_array_equal(fetched(gpu_device, foreign), view(grid(dtype)), strict=True)
        gpu_device._driver.finish(foreign.stream)


@on_cuda
def test_imported_structs_keep_their_padding(gpu_device):
    host = np.array([(1, 2.5), (3, 4.5)], np.dtype([("a", "u1"), ("b", "f8")], align=True))
    assert fetched(gpu_device, Described(gpu_device, host)).tolist() == host.tolist()


@on_both
def test_a_byte_offset(gpu_device):
    foreign = Packed(gpu_device, np.arange(8), lambda a: a[:4])
    foreign.edit = lambda capsule: setattr(tensor(capsule), "byte_offset", 16)
    assert fetched(gpu_device, foreign).tolist() == [2, 3, 4, 5]


@on_cuda
@pytest.mark.parametrize("own_stream", [False, True])
def test_a_kernel_runs_in_order_with_the_producers_stream(gpu_device, own_stream):
    foreign = Described(gpu_device, np.arange(4))
    stream = gpu_device.stream() if own_stream else None
    double.options(device=gpu_device, stream=stream)[4](foreign)
    gpu_device._driver.finish(foreign.stream)
    assert foreign.array.tolist() == [0, 2, 4, 6]


@on_both
@pytest.mark.parametrize("cls", [CupyArray, TorchTensor])
@pytest.mark.parametrize("on_default", [False, True])
def test_a_kernel_runs_in_order_with_a_librarys_current_stream(
    gpu_device, cls, on_default, monkeypatch
):
    foreign = cls(gpu_device, np.arange(8), lambda a: a[1::2])
    waited = foreign.stream
    if on_default:  # which both libraries call 0
        gpu_device._driver.finish(foreign.stream)
        foreign.stream, waited = 0, gpu_device._driver.default_queue()
    monkeypatch.setitem(sys.modules, *foreign.module())
    monkeypatch.setattr(gpu_arrays, "_torch_streams", gpu_arrays._torch_streams.__wrapped__)
    double.options(device=gpu_device, stream=gpu_device.stream())[4](foreign)
    gpu_device._driver.finish(waited)
    assert foreign.array.tolist() == [2, 6, 10, 14]


@on_both
@pytest.mark.parametrize("cls", [Packed, Described])
def test_a_kernel_may_capture_another_librarys_array(gpu_device, cls):
    foreign, out = _producer(cls, gpu_device)(gpu_device, np.arange(4)), gpu_device.empty(4, lw.i64)

    @lw.kernel(device=gpu_device)
    def fetch(out):
        out[lw.index()] = foreign[lw.index()]

    for start in (0, 4):
        foreign = type(foreign)(gpu_device, np.arange(start, start + 4))
        fetch[4](out)
        assert out.numpy().tolist() == [*range(start, start + 4)]


def test_compiling_for_another_librarys_array_needs_no_device():
    interface = {"shape": (4,), "typestr": "<i2", "data": (4096, False), "version": 3}
    foreign = SimpleNamespace(__cuda_array_interface__=interface)
    host = np.frombuffer(bytearray(32), np.int16)
    host = host[-host.ctypes.data % 16 // 2 :][:4]
    assert (
        double.compile(foreign, target="metal").source
        == double.compile(host, target="metal").source
    )


@on_both
def test_an_import_is_held_until_its_work_is_done(gpu_device):
    foreign, out = Packed(gpu_device, np.arange(4)), gpu_device.empty(4, lw.i64)
    copy.options(device=gpu_device)[4](out, Packed(gpu_device, foreign.host))
    gpu_device.synchronize()
    copy.options(device=gpu_device)[4](out, foreign)
    alive, host = weakref.ref(foreign.array), foreign.host
    del foreign
    gc.collect()
    assert alive() is not None
    gpu_device.synchronize()
    gc.collect()
    assert alive() is None and np.array_equal(out.numpy(), host)


@on_both
@pytest.mark.parametrize("cls", [Packed, Described])
def test_a_read_only_import_can_only_be_read(gpu_device, cls):
    foreign, out = _producer(cls, gpu_device)(gpu_device, np.arange(4)), gpu_device.empty(4, lw.i64)
    foreign.array.flags.writeable = False
    with pytest.raises(ValueError, match=r"'a'.*read-only"):
        double.options(device=gpu_device)[4](foreign)
    copy.options(device=gpu_device)[4](out, foreign)
    assert out.numpy().tolist() == [0, 1, 2, 3]


@on_cuda
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda c: setattr(tensor(c), "lanes", 4), "type of element"),
        (lambda c: setattr(tensor(c), "code", 10), "type of element"),
        (lambda c: setattr(tensor(c), "ndim", -1), "no valid shape"),
        (lambda c: setattr(tensor(c), "device", (1, 0)), r"of DLPack's device \(1, 0\)"),
        (lambda c: setattr(managed(c), "version", (2, 0)), r"DLPack 2\.0"),
    ],
)
def test_capsules_that_are_refused(gpu_device, edit, message):
    foreign = Packed(gpu_device, np.arange(4))
    foreign.edit = edit
    with pytest.raises(TypeError, match=f"'a' cannot be shared without a copy: .*{message}"):
        double.options(device=gpu_device)[4](foreign)
    gpu_device.synchronize()


@on_cuda
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stream": 0}, "its stream is 0"),
        ({"stream": 2**64}, "its stream is 18446744073709551616"),
        ({"data": (2**64, False)}, "not in a GPU's memory"),
        ({"data": ("0x1000", False)}, "cannot be interpreted as an integer"),
        ({"mask": object()}, "has a mask"),
        ({"data": (0, False)}, "has no memory"),
        ({"data": (4096, False)}, "not in a GPU's memory"),
        ({"typestr": "|O"}, "Python objects"),
        ({"typestr": ">i8"}, "big-endian"),
        ({"shape": (-4,)}, "negative"),
        ({"strides": (8, 8)}, "strides"),
    ],
)
def test_interfaces_that_are_refused(gpu_device, changes, message):
    foreign = Described(gpu_device, np.arange(4))
    foreign.changes = changes
    with pytest.raises(TypeError, match=f"'a' .*{message}"):
        double.options(device=gpu_device)[4](foreign)
    gpu_device.synchronize()


@on_cuda
def test_an_array_of_a_device_that_cannot_be_shared(gpu_device):
    vulkan = SimpleNamespace(__dlpack__=None, __dlpack_device__=lambda: (7, 0))
    with pytest.raises(TypeError, match=r"'a' cannot be shared.*only arrays of the host"):
        double.options(device=gpu_device)[4](vulkan)


@on_cuda
def test_an_array_is_placed_on_its_own_gpu(gpu_device, monkeypatch):
    second = shim.device("cuda-shim", ordinal=1)
    for cls in (Packed, Described):
        foreign = cls(second, np.arange(4))
        with monkeypatch.context() as patch:
            patch.setattr(registry, "device", {"cuda:1": second}.__getitem__)
            assert sources.device_of(foreign, gpu_device) is second
        double.options(device=second)[4](foreign)
        second.synchronize()
        assert foreign.array.tolist() == [0, 2, 4, 6]


@pytest.mark.needs("cuda-shim")
def test_capsules_may_outlive_the_device_and_meet_an_exception(python):
    script = """
import builtins
import numpy as np
from tests import shim
from tests.devices.test_sharing import Packed, consume

device = shim.device("cuda-shim")
buffer = device.array(np.arange(4))
try:
    [buffer.__dlpack__(), consume(buffer.__dlpack__()), 1 / 0]
except ZeroDivisionError:
    print("raised")
buffer.copy_from(source := Packed(device, np.arange(4)))
builtins.kept = buffer.__dlpack__(max_version=(1, 0)), consume(buffer.__dlpack__())
"""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    assert python("-c", script, env={"PYTHONPATH": path}) == "raised"
