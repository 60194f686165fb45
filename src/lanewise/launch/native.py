"""Loads the native launcher and pool into this process."""

import ctypes
import functools
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

from lanewise import bundles
from lanewise.abi import cpu_target
from lanewise.abi.host_layout import Pool
from lanewise.backends.cpu import llvm
from lanewise.compiler import jit
from lanewise.declaration.launches import BoundLaunch
from lanewise.devices import threads
from lanewise.errors import CompileError
from lanewise.launch.plans import WrittenPlan
from lanewise.launcher import system
from lanewise.support.forks import LOCK, after_fork_in_child

# A launcher tries its plans in turn, so it has only the latest.
MAX_PLANS = 16
_FIRST_PLAN = 2  # in a launcher's state
_METH_FASTCALL_KEYWORDS = 0x82


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


# Makes a Python function of the native launcher, given its state. `load` sets it.
_new_function: Callable[..., Any] | None = None


def _object_code(kernel: FunctionType | None) -> tuple[bytes, list[str]] | None:
    """Get the launcher from the kernel's bundle, the cache or the compiler, or else give None.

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


def load(kernel: FunctionType | None = None) -> bool:
    """Load the native code, if it can be had. The first kernel's bundle is the first source."""
    global _new_function
    with LOCK:
        if _new_function is None:
            system.check_supported(cpu_target.native().triple)
            threads.pool_size()
            if (found := _object_code(kernel)) is None:
                return False
            code = llvm.Code(found[0], "lanewise_launch", system.imports(found[1]))
            definition = _MethodDef(b"launch", code.address, _METH_FASTCALL_KEYWORDS, None)
            # Native code uses these until the process ends, which is after Python has cleaned up.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object((code, definition, threads.POOL)))
            threads.POOL[Pool.MAIN_THREAD] = system.thread_word(threading.main_thread().ident or 0)
            kinds = (ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
            make = ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
            _new_function = functools.partial(make, ctypes.addressof(definition))
        return True


def refusal(launch: BoundLaunch) -> CompileError:
    """The error of a launch for which `load` has failed."""
    kernel = launch.kernel
    signature = jit.signature(*kernel.parameters.check(launch.arguments))
    bundle = bundles.bundle_of(kernel.function)
    reason = bundle.fault or bundle.outdated if bundle else ""
    return jit.refusal(kernel.name + signature, launch.device.name, reason)


class NativeLauncher:
    """A native function, `call(shape, *arguments)`, that runs the first of its plans that suits.

    If none does, it gives what `fallback` gives for the same call, which by default is True.
    """

    def __init__(self, fallback: Callable[..., object] = lambda *_: True) -> None:
        assert _new_function, "`load` comes first"
        self._state: list[Any] = [ctypes.addressof(threads.POOL), fallback]
        self.call: Callable[..., Any] = _new_function(self._state, None)

    @property
    def plans(self) -> list[WrittenPlan]:
        return self._state[_FIRST_PLAN:]

    @plans.setter
    def plans(self, plans: list[WrittenPlan]) -> None:
        self._state[_FIRST_PLAN:] = plans  # in one step, since other threads may be launching

    def put_first(self, plan: WrittenPlan) -> None:
        """Add or promote a plan, which may push out the oldest. The caller holds `LOCK`."""
        others = [other for other in self.plans if other is not plan]
        self.plans = [plan, *others[: MAX_PLANS - 1]]


@after_fork_in_child
def _forget_workers() -> None:
    for field in (Pool.STARTED, Pool.OWNED, Pool.NAP, Pool.STATE, Pool.UPDATERS, Pool.HOLDER):
        threads.POOL[field] = 0
    threads.POOL[Pool.MAIN_THREAD] = system.thread_word(threading.get_ident())
