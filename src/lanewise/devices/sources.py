"""Converts the sources of `array`, `copy_from` and `fill`: any library's arrays, on any device."""

from typing import Any

import numpy as np

from lanewise.abi.buffers import DeviceArray
from lanewise.capture import arrays, gpu_arrays
from lanewise.devices import registry
from lanewise.language.structs import field_names


def device_of(array: Any, near: Any = None) -> Any:
    """The GPU that holds an array: the device `near`, if that has the right kind and ordinal."""
    if isinstance(array, DeviceArray):
        return array.device
    kind, ordinal, address = gpu_arrays.locate(array)
    if near is not None and near.kind != kind:
        near = None
    if ordinal is None:
        driver = (near or registry.device(kind))._driver  # type: ignore[union-attr]
        if (ordinal := driver.owner(address) if address else driver.ordinal) is None:
            raise gpu_arrays.refusal("its address is not in a GPU's memory")
    if near is not None and near._driver.ordinal == ordinal:
        return near
    return registry.device(f"{kind}:{ordinal}")


def as_array(value: Any, near: Any = None) -> Any:
    """Any array as a NumPy array, or as a buffer that its device's default stream may use.

    Nothing is copied. Raises TypeError, with a sentence that lacks its subject, if it would be.
    """
    if not arrays.on_device(value):
        return arrays.as_ndarray(value)
    if isinstance(value, DeviceArray):
        return value
    device = device_of(value, near)
    return device._borrow(value, device._resources.default_queue())


def as_source(source: Any, near: Any = None) -> Any:
    """`as_array` of an array. Anything else is left as it is."""
    try:
        return as_array(source, near) if arrays.is_array(source) else source
    except TypeError as error:
        raise TypeError(f"the source {error}") from None


def to_host(source: Any) -> Any:
    """`as_source`, with an array on a GPU copied to host memory."""
    found = as_source(source)
    return found.numpy() if issubclass(type(found), DeviceArray) else found


def broadcast_on_host(source: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """What `copy_from` copies: in host memory, converted and broadcast."""
    given = to_host(source)
    if not isinstance(given, np.ndarray):
        given = np.array(_plain(given), dtype)
    check_broadcasts(given.shape, shape)
    return np.broadcast_to(given.astype(dtype, casting="same_kind", copy=False), shape)


def check_broadcasts(given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    pairs = zip(reversed(given), reversed(shape), strict=False)
    if len(given) > len(shape) or any(extent not in (1, wanted) for extent, wanted in pairs):
        raise ValueError(f"an array of shape {given} cannot be copied to one of shape {shape}")


def element(value: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """A number or a struct, as an array of rank 0."""
    made = np.zeros((), dtype)
    made[()] = _plain(value)
    return made


def _plain(value: Any) -> Any:
    """The value with each struct as a tuple, which is how NumPy takes one."""
    if (names := field_names(type(value))) is not None:
        return tuple(_plain(getattr(value, name)) for name in names)
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value
