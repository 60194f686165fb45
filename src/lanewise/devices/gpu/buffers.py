"""Arrays in a GPU's memory."""

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import numpy as np

from lanewise.abi import dlpack
from lanewise.abi.buffers import DeviceArray, DeviceView, address_of
from lanewise.capture.arrays import is_array, on_device
from lanewise.devices import sources
from lanewise.devices.gpu import copies, layouts
from lanewise.devices.gpu.pool import Block
from lanewise.devices.gpu.queues import WorkQueue

if TYPE_CHECKING:
    from lanewise.devices.gpu.device import GpuDevice


class Buffer(DeviceArray):
    """An array on a GPU, from `device.array`, `device.empty` or `device.zeros`.

    Indexing gives views. Its methods wait for the work that any stream has queued on it.
    """

    __slots__ = ("_block",)

    device: "GpuDevice"

    def __init__(self, device: "GpuDevice", block: Block, view: DeviceView) -> None:
        self.device, self._block, self._view = device, block, view

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._view.shape  # type: ignore[no-any-return]

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in bytes."""
        return self._view.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._view.dtype  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._view.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._view.size

    @property
    def itemsize(self) -> int:
        """The size of an element, in bytes."""
        return self._view.itemsize

    @property
    def nbytes(self) -> int:
        """The size of all the elements, in bytes."""
        return self._view.nbytes

    @property
    def _queue(self) -> WorkQueue:
        """The default queue, which does all copies."""
        return self.device._resources.default_queue()

    def _overlaps(self, other: "Buffer") -> bool:
        """Whether the two may have memory in common."""
        comparable = self._block is other._block or (
            self.device is other.device and self.device._target.has_addresses
        )
        return comparable and np.may_share_memory(self._view, other._view)

    def _with(self, view: Any) -> "Buffer":
        return Buffer(self.device, self._block, view)

    def __len__(self) -> int:
        return len(self._view)

    def __getitem__(self, key: Any) -> "Buffer":
        """A view, even of one element, which `.numpy()` then reads."""
        if isinstance(key, str):
            return self._with(self._view[key])
        parts = [*map(_basic_index, key if isinstance(key, tuple) else (key,))]
        return self._with(self._view[tuple(parts) if ... in parts else (*parts, ...)])

    def __setitem__(self, key: Any, value: Any) -> None:
        if is_array(value) or isinstance(value, list):
            self[key].copy_from(value)
        else:
            self[key].fill(value)

    @property
    def T(self) -> "Buffer":
        """A view with the axes reversed."""
        return self._with(self._view.T)

    def reshape(self, *shape: Any) -> "Buffer":
        """A view of a contiguous buffer with another shape."""
        if not self._view.flags.c_contiguous:
            raise ValueError("only a contiguous buffer can be reshaped; make one with .copy()")
        return self._with(self._view.reshape(*shape))

    def view(self, dtype: Any) -> "Buffer":
        """The same bytes as elements of another type."""
        return self._with(self._view.view(self.device._element(dtype)))

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy in host memory. It waits, and raises any check that failed in the meantime."""
        queue = self._queue
        for user in self._block.users:
            if user is not queue and user.reporters:
                user.synchronize()
        source = self.copy() if layouts.is_sparse(self._view) else self
        return copies.download(queue, source._block, source._view)

    def copy(self) -> "Buffer":
        """A contiguous copy on the same device."""
        made = self.device.empty(self.shape, self.dtype)
        made.copy_from(self)
        return made

    def copy_from(self, source: Any) -> None:
        """Overwrite the elements with those of an array on any device, as `np.copyto` would."""
        self._check_writable()
        if on_device(source):
            source = sources.as_source(source, self.device)
            if source.device is self.device and source.dtype == self.dtype:
                sources.check_broadcasts(source.shape, self.shape)
                self._copy_on_device(source.copy() if self._overlaps(source) else source)
                return
        host = sources.broadcast_on_host(source, self.shape, self.dtype)
        if self._view.flags.c_contiguous and (host.flags.c_contiguous or 0 not in host.strides):
            self._upload(host)
        elif self.size:
            distinct = host[(*(slice(None if stride else 1) for stride in host.strides), ...)]
            self._copy_on_device(self.device.empty(distinct.shape, self.dtype)._upload(distinct))

    def fill(self, value: Any) -> None:
        """Set every element."""
        self._check_writable()
        item, block = sources.element(value, self.dtype), self._block
        if layouts.is_dense(self._view) and not any(item.tobytes()):
            low, high = layouts.byte_bounds(self._view)
            self._queue.clear(block, block.offset_of(self._view) + low, high - low)
        else:
            self.copy_from(item)

    def _check_writable(self) -> None:
        if not self._view.flags.writeable:
            raise ValueError("the buffer is read-only")

    def _copy_on_device(self, source: "Buffer") -> None:
        copies.copy(self._queue, self._block, self._view, source._block, source._view)

    def _upload(self, host: np.ndarray[Any, Any]) -> "Buffer":
        """Fill this contiguous buffer from a host array of the same shape and dtype."""
        host, block = np.asarray(host, order="C"), self._block
        self._queue.send(address_of(host), block, block.offset_of(self._view), self.nbytes)
        return self

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        here, name = self.__dlpack_device__(), self.device.name
        place = here if dl_device is None else tuple(dl_device)
        if place == dlpack.HOST:
            if copy is not None and not copy:
                raise BufferError(f"a buffer on {name} cannot reach the host without a copy")
            return dlpack.pack(self.numpy(), None, dlpack.HOST, max_version, copied=True)
        if not self.device._target.has_addresses:
            raise BufferError(
                f"a buffer on {name} cannot be shared through DLPack, as only those of cuda and "
                "rocm can; .numpy() copies it to the host"
            )
        if place != here:
            raise BufferError(f"a buffer on {name} cannot be exported to DLPack's device {place}")
        consumer = dlpack.consumer_stream(stream, self.device.kind, name)
        shared = self.copy() if copy else self
        if any(step < 0 and n > 1 for n, step in zip(shared.shape, shared.strides, strict=True)):
            # DLPack allows it, but PyTorch ends the process.
            raise BufferError("a reversed view cannot be shared through DLPack; share its .copy()")
        capsule = dlpack.pack(shared._view, shared, here, max_version, copied=bool(copy))
        self._queue.share(shared._block, consumer)
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.DEVICE_TYPES[self.device.kind], self.device._driver.ordinal

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.device.kind != "cuda":
            raise AttributeError(f"a buffer on {self.device.name} has no __cuda_array_interface__")
        view = self._view
        self._queue.share(self._block, None)
        return {
            "version": 3,
            "shape": view.shape,
            "typestr": view.dtype.str,
            "descr": view.__array_interface__["descr"],
            "strides": None if view.flags.c_contiguous else view.strides,
            "data": (address_of(view) if view.size else 0, not view.flags.writeable),
            "stream": self._queue.handle,
        }

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"this buffer is in the memory of {self.device.name}, where Python cannot read it; "
            ".numpy() copies it to the host"
        )

    __array__ = __bool__ = __int__ = __float__ = __complex__ = _refuse

    def __eq__(self, other: object) -> bool:
        """Refuse to compare elements, so that `buffer[0] == 3` is not quietly false."""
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
        return operator.methodcaller("array", self.numpy()), (self.device,)

    def __deepcopy__(self, _: object) -> "Buffer":
        return self.copy()

    __copy__ = copy

    def __repr__(self) -> str:
        return f"<lanewise buffer {self.shape} {self.dtype} on {self.device.name}>"


def _basic_index(part: Any) -> Any:
    """Check that an index gives a view. Any other would have NumPy read the elements."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    if isinstance(part, SupportsIndex) and not isinstance(part, bool | np.bool_):
        if not getattr(part, "ndim", 0):
            return operator.index(part)
    raise IndexError(
        "a buffer's index is made of ints, slices, None and ..., or is a field's name; "
        f"it cannot be a {type(part).__name__}"
    )
