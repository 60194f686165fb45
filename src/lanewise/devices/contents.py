"""What `array`, `copy_from` and `fill` accept, on every device, and the host's own buffers."""

from typing import Any

import numpy as np

from lanewise.abi.buffers import DeviceArray, HostArray
from lanewise.capture import arrays
from lanewise.language.structs import field_names


class HostBuffer(HostArray):
    """A NumPy array with a buffer's methods, so that one program runs on every device."""

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy, as a plain NumPy array."""
        return np.array(self, order="C")

    def copy_from(self, source: Any) -> None:
        """Overwrite the elements with those of an array on any device, as `np.copyto` would."""
        given = source_for(self.shape, self.dtype, source)
        # NumPy does not notice every overlap of arrays of rank 1.
        np.copyto(self, given.copy() if np.may_share_memory(self, given) else given)

    def fill(self, value: Any) -> None:
        """Set every element."""
        self[...] = element(value, self.dtype)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What NumPy computes from it is a plain array, or a scalar."""
        return array[()] if return_scalar else array

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))


def usable(source: Any) -> Any:
    """An array as a buffer or a NumPy array, with no copy. Anything else is left as it is."""
    try:
        if arrays.on_device(source):
            return arrays.as_buffer(source)
        return arrays.as_ndarray(source) if arrays.is_array(source) else source
    except TypeError as error:
        raise TypeError(f"the source {error}") from None


def to_host(source: Any) -> Any:
    found: Any = usable(source)
    return found.numpy() if issubclass(type(found), DeviceArray) else found


def source_for(shape: tuple[int, ...], dtype: np.dtype[Any], source: Any) -> Any:
    """What `copy_from` copies: in host memory, converted and broadcast."""
    given = to_host(source)
    if not isinstance(given, np.ndarray):
        given = np.array(_plain(given), dtype)
    check_fits(given.shape, shape)
    return np.broadcast_to(given.astype(dtype, casting="same_kind", copy=False), shape)


def check_fits(given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    pairs = zip(reversed(given), reversed(shape), strict=False)
    if len(given) > len(shape) or any(extent not in (1, wanted) for extent, wanted in pairs):
        raise ValueError(f"an array of shape {given} cannot be copied to one of shape {shape}")


def element(value: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """A number or a struct, as an array of rank 0."""
    made = np.zeros((), dtype)
    made[()] = _plain(value)
    return made


def _plain(value: Any) -> Any:
    """NumPy takes a struct as a tuple."""
    if (names := field_names(type(value))) is not None:
        return tuple(_plain(getattr(value, name)) for name in names)
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value
