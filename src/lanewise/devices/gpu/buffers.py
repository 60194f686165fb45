"""Arrays in a GPU's memory."""

import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import numpy as np

from lanewise.abi.buffers import DeviceArray, Phantom, address_of, phantom
from lanewise.capture.arrays import is_array
from lanewise.devices.gpu.driver import Queue
from lanewise.devices.gpu.pool import Block

if TYPE_CHECKING:
    from lanewise.devices.gpu.device import GpuDevice


class Buffer(DeviceArray):
    """An array on a GPU, from `device.array`, `device.empty` or `device.zeros`.

    Indexing gives views. Its methods wait for the work that any stream has queued on it.
    """

    __slots__ = ("_block",)

    device: "GpuDevice"

    def __init__(self, device: "GpuDevice", block: Block, layout: Phantom) -> None:
        self.device, self._block, self._phantom = device, block, layout

    @classmethod
    def wrap(
        cls,
        device: "GpuDevice",
        address: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        strides: tuple[int, ...] | None,
        owner: object,
        readonly: bool = False,
    ) -> "Buffer":
        """Another library's memory. `owner` is kept until the work queued on it has ended."""
        layout = phantom(address, shape, dtype, strides)
        if readonly:
            layout.flags.writeable = False
        return cls(device, Block(address, layout.nbytes, address, owner=owner), layout)

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._phantom.shape  # type: ignore[no-any-return]

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in bytes."""
        return self._phantom.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._phantom.dtype  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._phantom.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._phantom.size

    @property
    def itemsize(self) -> int:
        """The size of an element, in bytes."""
        return self._phantom.itemsize

    @property
    def nbytes(self) -> int:
        """The size of all the elements, in bytes."""
        return self._phantom.nbytes

    @property
    def _address(self) -> int:
        return address_of(self._phantom)

    @property
    def _offset(self) -> int:
        return address_of(self._phantom) - self._block.address

    @property
    def _readonly(self) -> bool:
        return not self._phantom.flags.writeable

    @property
    def _contiguous(self) -> bool:
        return self._phantom.flags.c_contiguous

    def _overlaps(self, other: "Buffer") -> bool:
        """Whether the two may have memory in common."""
        comparable = self._block is other._block or (
            self.device is other.device and self.device._target.has_addresses
        )
        return comparable and np.may_share_memory(self._phantom, other._phantom)

    def _with(self, layout: Any) -> "Buffer":
        return Buffer(self.device, self._block, layout)

    def __len__(self) -> int:
        return len(self._phantom)

    def __getitem__(self, key: Any) -> "Buffer":
        """A view, even of one element, which `.numpy()` then reads."""
        if isinstance(key, str):
            return self._with(self._phantom[key])
        parts = [*map(_basic_index, key if isinstance(key, tuple) else (key,))]
        return self._with(self._phantom[tuple(parts) if ... in parts else (*parts, ...)])

    def __setitem__(self, key: Any, value: Any) -> None:
        if is_array(value) or isinstance(value, list):
            self[key].copy_from(value)
        else:
            self[key].fill(value)

    @property
    def T(self) -> "Buffer":
        """A view with the axes reversed."""
        return self._with(self._phantom.T)

    def reshape(self, *shape: Any) -> "Buffer":
        """A view of a contiguous buffer with another shape."""
        if not self._contiguous:
            raise ValueError("only a contiguous buffer can be reshaped; make one with .copy()")
        return self._with(self._phantom.reshape(*shape))

    def view(self, dtype: Any) -> "Buffer":
        """The same bytes as elements of another type."""
        return self._with(self._phantom.view(self.device._element(dtype)))

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy in host memory. It waits, and raises any check that failed in the meantime."""
        from lanewise.devices.gpu import copies

        return copies.to_numpy(self)

    def copy(self) -> "Buffer":
        """A contiguous copy on the same device."""
        made = self.device.empty(self.shape, self.dtype)
        made.copy_from(self)
        return made

    def copy_from(self, source: Any) -> None:
        """Overwrite the elements with those of an array on any device, as `np.copyto` would."""
        from lanewise.devices.gpu import copies

        copies.copy_into(self._writable(), source)

    def fill(self, value: Any) -> None:
        """Set every element."""
        from lanewise.devices.gpu import copies

        copies.fill(self._writable(), value)

    def _writable(self) -> "Buffer":
        if self._readonly:
            raise ValueError("the buffer is read-only")
        return self

    def _share(self, consumer: Queue | None) -> None:
        """Make another library's stream wait for the work on this buffer; None for the default."""
        self.device._default().share(self._block, consumer)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        from lanewise.devices.gpu import dlpack

        return dlpack.export(
            self, stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        from lanewise.devices.gpu import dlpack

        return dlpack.device_of(self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        from lanewise.devices.gpu import foreign

        return foreign.cuda_array_interface(self)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"this buffer is in the memory of {self.device.name}, where Python cannot read it; "
            ".numpy() copies it to the host"
        )

    __array__ = __bool__ = __int__ = __float__ = __complex__ = _refuse

    def __eq__(self, other: object) -> bool:
        """`buffer[0] == 3` must not be quietly false."""
        if isinstance(other, int | float | complex | np.generic | Buffer):
            self._refuse()
        return NotImplemented

    __hash__ = DeviceArray.__hash__

    def __iter__(self) -> Iterator["Buffer"]:
        """The rows, as views."""
        if self.ndim < 2:
            self._refuse()
        return (self[k] for k in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.device, self.numpy())

    def __copy__(self) -> "Buffer":
        return self.copy()

    def __deepcopy__(self, _: object) -> "Buffer":
        return self.copy()

    def __repr__(self) -> str:
        return f"<lanewise buffer {self.shape} {self.dtype} on {self.device.name}>"


def _restore(device: "GpuDevice", host: np.ndarray[Any, Any]) -> Buffer:
    return device.array(host)


def _basic_index(part: Any) -> Any:
    """Any other index would have NumPy read the elements."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    if isinstance(part, SupportsIndex) and not isinstance(part, bool | np.bool_):
        if not getattr(part, "ndim", 0):
            return operator.index(part)
    raise IndexError(
        "a buffer's index is made of ints, slices, None and ..., or is a field's name; "
        f"it cannot be a {type(part).__name__}"
    )


def allocate(device: "GpuDevice", shape: Any, dtype: np.dtype[Any]) -> Buffer:
    extents = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else (shape,)))
    if min(extents, default=0) < 0:
        raise ValueError(f"a buffer's shape cannot be negative, as {shape!r} is")
    block = device._allocate(math.prod(extents) * dtype.itemsize)
    return Buffer(device, block, phantom(block.address, extents, dtype))
