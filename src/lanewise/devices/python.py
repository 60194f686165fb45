"""The `python` device."""

from lanewise.devices.base import Device


class PythonDevice(Device):
    """Runs the user's own function in the interpreter. `warp_size` may be set to 32 or 64."""

    name = kind = "python"
    description = "the interpreter, for debugging"
