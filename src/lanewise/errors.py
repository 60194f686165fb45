"""The exceptions and warnings that users meet."""


class CompileError(Exception):
    """A kernel says something that cannot be compiled. The message shows where, and what to do."""

    __module__ = "lanewise"


class DeviceError(RuntimeError):
    """A device is unknown or cannot be used on this machine."""

    __module__ = "lanewise"


class RaceError(RuntimeError):
    """The `python` device saw a data race, or a read of uninitialised shared memory."""

    __module__ = "lanewise"


class KernelWarning(UserWarning):
    """A kernel is valid, but probably does not do what its author wants."""

    __module__ = "lanewise"
