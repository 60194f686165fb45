"""The `cpu` device."""

from lanewise.devices.base import Device
from lanewise.devices.cpu import threads


class CpuDevice(Device):
    name = kind = "cpu"
    description = "every SIMD lane of every core"
    forward_progress = True

    @property
    def compute_units(self) -> int:
        return threads.pool_size()
