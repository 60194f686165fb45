"""Import generated source from a file, where the compiler and the `python` device can read it."""

import importlib.util
import itertools
import sys
from contextlib import contextmanager

_numbers = itertools.count()


@contextmanager
def loaded(source, folder):
    path = folder / f"random_kernel_{next(_numbers)}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        yield module
    finally:
        del sys.modules[path.stem]
