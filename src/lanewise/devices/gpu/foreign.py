"""Other libraries' arrays on a GPU, used where they are, and `__cuda_array_interface__`.

PyTorch's and CuPy's arrays are read directly. That is several times quicker than DLPack, and it
says which stream the library is using, so that the stream can be made to wait for a kernel too.
"""

import functools
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from lanewise.capture.tensors import check_tensor
from lanewise.devices.gpu import dlpack
from lanewise.devices.gpu.buffers import Buffer
from lanewise.devices.gpu.dlpack import Description
from lanewise.devices.gpu.driver import Driver
from lanewise.errors import DeviceError
from lanewise.language.scalars import bfloat16

if TYPE_CHECKING:
    from lanewise.devices.gpu.device import GpuDevice

_KINDS = {dlpack.DEVICE_TYPES[kind]: kind for kind in ("cuda", "rocm")}
_INTERFACE_VERSION = 3
# What a library, or a malformed description, raises.
_REFUSALS = (
    BufferError,
    ImportError,
    LookupError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _Loan(NamedTuple):
    """The owner of an array whose library works on a stream that is not the kernel's."""

    owner: object
    stream: int


def cuda_array_interface(buffer: Buffer) -> dict[str, Any]:
    if buffer.device.kind != "cuda":
        raise AttributeError(f"a buffer on {buffer.device.name} has no __cuda_array_interface__")
    buffer._share(None)
    return {
        "version": _INTERFACE_VERSION,
        "shape": buffer.shape,
        "typestr": buffer.dtype.str,
        "descr": buffer._phantom.__array_interface__["descr"],
        "strides": None if buffer._contiguous else buffer.strides,
        "data": (buffer._address if buffer.size else 0, buffer._readonly),
        "stream": buffer.device._driver.default_queue(),
    }


@functools.lru_cache(64)
def _library(cls: type) -> str:
    """A subclass may mean anything by its attributes, so it goes through DLPack."""
    torch, cupy, jax = (sys.modules.get(name) for name in ("torch", "cupy", "jax"))
    if torch and cls in (torch.Tensor, torch.nn.Parameter):
        return "torch"
    if cupy and cls is cupy.ndarray:
        return "cupy"
    return "jax" if jax and cls.__module__.startswith("jax") else ""


def _refused(error: Exception) -> Exception:
    if isinstance(error, DeviceError):
        return error
    reason = f"its description lacks {error}" if isinstance(error, KeyError) else error
    return TypeError(f"cannot be shared without a copy: {reason}")


def locate(value: Any, near: "GpuDevice | None" = None) -> tuple[str, int]:
    """The kind and ordinal of an array's device. `near` is the launch's, if that is known."""
    try:
        if _library(type(value)) == "torch" and value.is_cuda:  # type: ignore[arg-type]
            return "rocm" if sys.modules["torch"].version.hip else "cuda", value.get_device()
        if not hasattr(value, "__dlpack_device__"):
            return "cuda", _ordinal(value.__cuda_array_interface__["data"][0], near)
        kind, ordinal = value.__dlpack_device__()
        if kind not in _KINDS:
            raise BufferError("only arrays of the host, of CUDA and of ROCm can be")
        return _KINDS[kind], ordinal
    except _REFUSALS as error:
        raise _refused(error) from None


def _ordinal(address: int, near: Any) -> int:
    if getattr(near, "kind", None) != "cuda":
        from lanewise.devices.registry import device

        near = device("cuda")
    ordinal: int | None = near._driver.owner(address) if address else near._driver.ordinal
    if ordinal is None:
        raise BufferError("its address is not in a GPU's memory")
    return ordinal


@functools.cache
def _torch_dtype(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    if name == "bfloat16":
        return np.dtype(cast("type[np.generic]", bfloat16()))
    if name not in vars(np):
        raise BufferError(f"kernels have no elements of type {dtype}")
    return np.dtype(name)


@functools.cache
def _torch_streams() -> Any:
    """The public way makes a Python object each time, and takes longer than a launch."""
    torch = sys.modules["torch"]
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return raw or (lambda ordinal: torch.cuda.current_stream(ordinal).cuda_stream)


def _tensor(tensor: Any, ordinal: int) -> tuple[Description, int]:
    check_tensor(tensor)
    dtype = _torch_dtype(tensor.dtype)
    size = dtype.itemsize
    strides = tuple([step * size for step in tensor.stride()])
    found = Description(tensor.data_ptr(), tuple(tensor.shape), dtype, strides, tensor, False)
    return found, _torch_streams()(ordinal)


def _cupy_array(array: Any, ordinal: int) -> tuple[Description, int]:
    found = Description(array.data.ptr, array.shape, array.dtype, array.strides, array, False)
    return found, sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr


def _interface(value: Any) -> tuple[Description, int | None]:
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("it has a mask; pass the data and the mask as two arrays")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    (address, readonly), strides = interface["data"], interface.get("strides")
    stream = interface.get("stream")
    if stream is not None and (type(stream) is not int or stream <= 0):
        raise BufferError(f"its stream is {stream!r}, which the interface does not allow")
    shape, strides = tuple(interface["shape"]), None if strides is None else tuple(strides)
    return Description(address, shape, dtype, strides, value, bool(readonly)), stream


def _describe(value: Any, device: "GpuDevice", queue: int) -> tuple[Description, int | None]:
    """With the stream that the library is using, if it says, and has not ordered it itself."""
    library, ordinal = _library(type(value)), device._driver.ordinal  # type: ignore[arg-type]
    if library == "torch":
        return _tensor(value, ordinal)
    if library == "cupy":
        return _cupy_array(value, ordinal)
    if not hasattr(value, "__dlpack__"):
        return _interface(value)
    found = dlpack.borrow(value, (dlpack.DEVICE_TYPES[device.kind], ordinal), queue)
    # JAX's arrays are immutable, which its capsules do not say.
    return found._replace(readonly=True) if library == "jax" else found, None


def _order(driver: Driver, first: int, then: int) -> None:
    marker = driver.mark(first, timed=False)
    try:
        driver.queue_after(then, marker)
    finally:
        driver.destroy_marker(marker)


def import_array(value: Any, device: "GpuDevice", queue: int) -> Buffer:
    """The array is on the device, and `queue` will wait for its library's work so far."""
    try:
        (address, shape, dtype, strides, owner, readonly), stream = _describe(value, device, queue)
        if address <= 0 and 0 not in shape:
            raise BufferError("it has no memory")
        if dtype.hasobject:
            raise BufferError("its elements are Python objects")
        if stream == 0:
            stream = device._driver.default_queue()
        if stream is not None and stream != queue:
            _order(device._driver, stream, queue)
            owner = _Loan(owner, stream)
        return Buffer.wrap(device, address, shape, dtype, strides, owner, readonly)
    except _REFUSALS as error:
        raise _refused(error) from None


def hand_back(owner: object, driver: Driver, queue: int) -> None:
    """Once work on an imported array is queued: make its library's stream wait for that."""
    if type(owner) is _Loan:
        _order(driver, queue, owner.stream)
