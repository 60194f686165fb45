"""Loads the native launcher and pool into this process."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

from lanewise import bundles
from lanewise.abi import cpu_target
from lanewise.abi.host_layout import Pool
from lanewise.backends.cpu import llvm
from lanewise.compiler import jit
from lanewise.devices.cpu import threads
from lanewise.launcher import system
from lanewise.support.forks import LOCK

_METH_FASTCALL_KEYWORDS = 0x82


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _forever(obj: object) -> None:
    """Native code uses this until the process ends, which is after Python has cleaned up."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(obj))


def _object_code(kernel: FunctionType | None) -> tuple[bytes, list[str]] | None:
    """From the kernel's bundle or the cache. None if it is in neither, and may not be compiled.

    With the JIT off, it is compiled only for a bundle whose kernels have outlasted its launcher.
    """
    is_needed = False
    if kernel and (bundle := bundles.bundle_of(kernel)):
        from lanewise.bundles.stamps import is_current, launcher_key

        if found := bundle.index["launchers"].get(launcher_key(cpu_target.native().triple)):
            return bundle.data(found["code"]), bundle.record(found["about"])
        is_needed = any(map(is_current, bundle.index["targets"].values()))
    from lanewise.support import cache

    key = ("host", cpu_target.native())
    for binary, names in cache.entries(key):
        return binary, names
    if not (jit.is_on() or is_needed):
        return None
    from lanewise.launcher.entry import compile_launcher

    cache.store(key, "", built := compile_launcher(cpu_target.native()))
    return built


class Host:
    def __init__(self) -> None:
        system.check_supported(cpu_target.native().triple)
        self.pool = threads.POOL
        threads.pool_size()
        self._claim_main_thread()
        self._definition: _MethodDef | None = None
        kinds = (ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
        self._new_function = ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
        _forever(self)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_workers)

    def start(self, kernel: FunctionType | None = None) -> bool:
        """Whether the native code is loaded. The first kernel's bundle has the first say."""
        with LOCK:
            if self._definition is None and (found := _object_code(kernel)):
                self._load(*found)
            return self._definition is not None

    def _load(self, binary: bytes, names: list[str]) -> None:
        self._code = llvm.Code(binary, "lanewise_launch", system.imports(names))
        self._definition = _MethodDef(b"launch", self._code.address, _METH_FASTCALL_KEYWORDS, None)

    def _claim_main_thread(self) -> None:
        self.pool[Pool.MAIN_THREAD] = system.thread_word(threading.main_thread().ident or 0)

    def _forget_workers(self) -> None:
        for field in (Pool.STARTED, Pool.OWNED, Pool.NAP, Pool.STATE):
            self.pool[field] = 0
        self.pool[Pool.MAIN_THREAD] = system.thread_word(threading.get_ident())

    def launcher(self, fallback: Callable[..., object]) -> tuple[Callable[..., Any], list[Any]]:
        """A native function, and its state, in which plans go from `FIRST_PLAN` on."""
        self.start()
        assert self._definition is not None
        state = [ctypes.addressof(self.pool), fallback]
        return self._new_function(ctypes.addressof(self._definition), state, None), state


FIRST_PLAN = 2
_only_host = functools.cache(Host)


def host() -> Host:
    with LOCK:
        return _only_host()
