"""What the launcher and the pool need of the interpreter and the operating system."""

import ctypes
import sys
from collections.abc import Iterable
from typing import Any

from lanewise.errors import DeviceError

# What the pool asks for, and the interpreter's portable function that serves as each.
_SERVICES = {
    "lw_thread_start": "PyThread_start_new_thread",
    "lw_thread_id": "PyThread_get_thread_ident",
    "lw_lock_new": "PyThread_allocate_lock",
    "lw_lock_wait": "PyThread_acquire_lock_timed",
    "lw_lock_release": "PyThread_release_lock",
}
# What LLVM may call from a kernel. The last are for an x86 without SSE4.1 or FMA.
C_LIBRARY = (
    *("malloc", "calloc", "free", "memset", "memcpy", "memmove"),
    *(name + kind for name in ("floor", "ceil", "trunc", "rint", "fma") for kind in ("", "f")),
)


def check_supported(triple: str) -> None:
    is_known = triple.partition("-")[0] in ("x86_64", "aarch64", "arm64")
    if sys.implementation.name != "cpython" or sys.maxsize < 2**32 or not is_known:
        raise DeviceError(
            "compiled kernels need a 64-bit CPython on x86-64 or Arm, and this is "
            f'{sys.implementation.name} on {triple}; device="python" runs anywhere'
        )


def _address(library: Any, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def imports(from_python: Iterable[str]) -> dict[str, int]:
    """The address of each symbol that the loader could not be left to find."""
    wanted = {name: name for name in from_python} | _SERVICES
    found = {name: _address(ctypes.pythonapi, real) for name, real in wanted.items()}
    if sys.platform != "win32":
        return found | {"lw_clock": _address(ctypes.CDLL(None), "timespec_get")}
    # A process may hold several C libraries, and the loader would search them all.
    runtime, system = ctypes.CDLL("ucrtbase"), ctypes.CDLL("kernelbase")
    found |= {name: _address(runtime, name) for name in C_LIBRARY}
    found |= {name: _address(system, name) for name in ("__chkstk", "SwitchToThread")}
    return found | {"lw_clock": _address(runtime, "_timespec64_get")}


def thread_word(ident: int) -> int:
    """A thread's identifier as the pool reads it: a C `long`, which has 32 bits on Windows."""
    return ctypes.c_long(ident).value
