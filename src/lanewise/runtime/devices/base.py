"""What every device offers."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lanewise.language import structs

if TYPE_CHECKING:
    from lanewise.runtime.options import Options
    from lanewise.runtime.parameters import Parameters

# Takes a launch's shape, then the kernel's arguments.
Launcher = Callable[..., None]


class Device:
    """Somewhere that kernels run. Get one from `lw.device(name)` or `lw.devices()`."""

    name: str
    kind: str
    warp_size = 32
    max_group = 1024
    max_shared = 64 * 1024
    forward_progress = False

    @property
    def compute_units(self) -> int:
        """How many groups can run at once."""
        return 1

    def array(self, host: Any) -> np.ndarray[Any, Any]:
        """A copy of an array in this device's memory."""
        return np.array(host)

    def empty(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> np.ndarray[Any, Any]:
        """A new array in this device's memory, with unspecified contents."""
        return np.empty(shape, dtype if isinstance(dtype, str) else structs.dtype(dtype))

    def zeros(self, shape: int | tuple[int, ...], dtype: Any = np.float64) -> np.ndarray[Any, Any]:
        """A new array of zeros in this device's memory."""
        return np.zeros(shape, dtype if isinstance(dtype, str) else structs.dtype(dtype))

    def synchronize(self) -> None:
        """Wait for every launch. On the host, each has ended by the time that it returns."""

    def _launcher(self, parameters: "Parameters", options: "Options") -> Launcher:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        from lanewise.runtime.devices.registry import device

        return device, (self.name,)

    def __repr__(self) -> str:
        return f"<lanewise device {self.name}>"
