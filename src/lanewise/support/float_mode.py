"""Runs Python code in IEEE 754's default mode: rounding to nearest, with subnormals kept.

Another library can change the mode of a thread, as `torch.set_flush_denormal` does, or as loading
one that was built with `-ffast-math` may. Constants that are folded then would differ, and be
cached. `launcher/float_mode.py` does the same for native code.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Larger than any system's `fenv_t`.
_ENVIRONMENT_BYTES = 512


def _is_default() -> bool:
    least, nudge = sys.float_info.min, sys.float_info.epsilon / 8
    return least / 2 * 2 == least and 1 + nudge == 1 == 1 - nudge


@contextmanager
def default_float_mode() -> Iterator[None]:
    """Run the block in the default mode, and then restore the thread's own."""
    if _is_default():
        yield
        return
    import ctypes

    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    saved = ctypes.create_string_buffer(_ENVIRONMENT_BYTES)
    library.fegetenv(saved)
    try:
        # Each C library has its own spelling of FE_DFL_ENV.
        if sys.platform == "win32":
            library._fpreset()
        elif sys.platform == "darwin":
            library.fesetenv(ctypes.byref(ctypes.c_char.in_dll(library, "_FE_DFL_ENV")))
        else:
            library.fesetenv(ctypes.c_void_p(-1))
        yield
    finally:
        library.fesetenv(saved)
