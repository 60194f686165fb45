"""Reads where another library's GPU array is and how it is laid out, with no call to a driver.

PyTorch's and CuPy's arrays are read directly. That is several times quicker than DLPack, and it
says which stream the library is using, so that the stream can be made to wait for a kernel too.
"""

import functools
import operator
import sys
from typing import Any, cast

import numpy as np

from lanewise.abi import dlpack
from lanewise.abi.buffers import DeviceView, device_view
from lanewise.capture.tensors import check_tensor
from lanewise.errors import DeviceError
from lanewise.language.scalars import bfloat16

_KINDS = {dlpack.DEVICE_TYPES[kind]: kind for kind in dlpack.DEFAULT_STREAMS}
# An array's view and address, what keeps its memory, and the stream that its library is using:
# None if there is none, or if the library has made ours wait already. A named tuple is too slow.
Borrowed = tuple[DeviceView, int, object, int | None]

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


@functools.lru_cache(64)
def _library(cls: type) -> str:
    """Whose array class this is. A subclass may mean anything by its attributes, so has none."""
    torch, cupy, jax = (sys.modules.get(name) for name in ("torch", "cupy", "jax"))
    if torch and cls in (torch.Tensor, torch.nn.Parameter):
        return "torch"
    if cupy and cls is cupy.ndarray:
        return "cupy"
    return "jax" if jax and cls.__module__.startswith("jax") else ""


def refusal(cause: Exception | str) -> Exception:
    """The error for an array that cannot be shared. Its sentence lacks a subject."""
    if isinstance(cause, DeviceError):
        return cause
    reason = f"its description lacks {cause}" if isinstance(cause, KeyError) else cause
    return TypeError(f"cannot be shared without a copy: {reason}")


def locate(value: Any) -> tuple[str, int | None, int]:
    """The kind and ordinal of an array's device; or, for want of the ordinal, its address."""
    try:
        if _library(type(value)) == "torch" and value.is_cuda:  # type: ignore[arg-type]
            return "rocm" if sys.modules["torch"].version.hip else "cuda", value.get_device(), 0
        if not hasattr(value, "__dlpack_device__"):
            address = operator.index(value.__cuda_array_interface__["data"][0])
            if not 0 <= address < 2**64:  # the driver's binding would raise an error of its own
                raise BufferError("its address is not in a GPU's memory")
            return "cuda", None, address
        kind, ordinal = value.__dlpack_device__()
        if kind not in _KINDS:
            raise BufferError("only arrays of the host, of CUDA and of ROCm can be")
        return _KINDS[kind], ordinal, 0
    except _REFUSALS as error:
        raise refusal(error) from None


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
    """What gives a device's current stream. The public function takes longer than a launch."""
    torch = sys.modules["torch"]
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return raw or (lambda ordinal: torch.cuda.current_stream(ordinal).cuda_stream)


def _view(
    address: int, shape: tuple[int, ...], dtype: np.dtype[Any], strides: Any, readonly: bool = False
) -> DeviceView:
    if address <= 0 and 0 not in shape:
        raise BufferError("it has no memory")
    if dtype.hasobject:
        raise BufferError("its elements are Python objects")
    view = device_view(address, shape, dtype, strides)
    if readonly:
        view.flags.writeable = False
    return view


def _read_interface(value: Any) -> Borrowed:
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("it has a mask; pass the data and the mask as two arrays")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    (address, readonly), strides = interface["data"], interface.get("strides")
    stream = interface.get("stream")
    if stream is not None and (type(stream) is not int or not 0 < stream < 2**64):
        raise BufferError(f"its stream is {stream!r}, which the interface does not allow")
    shape, strides = tuple(interface["shape"]), None if strides is None else tuple(strides)
    return _view(address, shape, dtype, strides, readonly), address, value, stream


def borrow(value: Any, kind: str, ordinal: int, stream: int) -> Borrowed:
    """Read an array of this device for work on `stream`. Raises TypeError if that cannot be."""
    library = _library(type(value))  # type: ignore[arg-type]
    try:
        if library == "torch":
            check_tensor(value)
            address, dtype = value.data_ptr(), _torch_dtype(value.dtype)
            size = dtype.itemsize
            strides = tuple([step * size for step in value.stride()])
            view = _view(address, tuple(value.shape), dtype, strides)
            return view, address, value, _torch_streams()(ordinal) or dlpack.DEFAULT_STREAMS[kind]
        if library == "cupy":
            view = _view(address := value.data.ptr, value.shape, value.dtype, value.strides)
            current = sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr
            return view, address, value, current or dlpack.DEFAULT_STREAMS[kind]
        if not hasattr(value, "__dlpack__"):
            return _read_interface(value)
        found = dlpack.unpack(value, (dlpack.DEVICE_TYPES[kind], ordinal), stream)
        # JAX's arrays are immutable, which its capsules do not say.
        view = _view(*found[:4], found.readonly or library == "jax")
        return view, found.address, found.owner, None
    except _REFUSALS as error:
        raise refusal(error) from None


def view_of(value: Any) -> DeviceView:
    """The layout of an array, for choosing code. It does not keep the memory alive."""
    kind, ordinal, _ = locate(value)
    return borrow(value, kind, ordinal or 0, dlpack.DEFAULT_STREAMS[kind])[0]
