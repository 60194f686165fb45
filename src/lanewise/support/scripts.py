"""Imports a file that the user names. A mistake of the user's is a `ValueError`."""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

_MACHINERY = ("<frozen importlib", importlib.__file__, __file__)


def module_name(path: Path) -> tuple[Path, str]:
    """Return the folder that a file is imported from, and its full module name there."""
    folder, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder, parts = folder.parent, [folder.name, *parts]
    return folder, ".".join(parts) or path.stem


def _execute(path: Path, name: str) -> ModuleType:
    package = name if path.stem == "__init__" and name != path.stem else name.rpartition(".")[0]
    if path.suffix == ".py" and package and "." not in path.stem:
        module = importlib.import_module(name)
        if module.__file__ and path.samefile(module.__file__):
            return module
    if name in sys.modules or name == "__main__":  # such as a script called random.py
        name = f"<{name}>"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    loader = SourceFileLoader(name, str(path))
    exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    return module


@contextmanager
def imported(path: Path) -> Iterator[ModuleType]:
    """Import the file so that it finds its neighbours, and sees none of this command's flags."""
    if not path.is_file():
        raise ValueError(f"{path} is a folder" if path.is_dir() else f"there is no file {path}")
    absolute = Path(os.path.abspath(path))
    root, name = module_name(absolute)
    saved = sys.argv, sys.path
    sys.argv, sys.path = [str(path)], [str(root), *sys.path, str(absolute.parent)]
    try:
        guard = 'Put what it runs under `if __name__ == "__main__":`'
        with importing(path, on_exit=guard):
            module = _execute(absolute, name)
        yield module
    finally:
        sys.argv, sys.path = saved


@contextmanager
def importing(path: Path, on_exit: str, on_error: str = "", *ours: str) -> Iterator[None]:
    """Send what an import prints to stderr, and turn its failure into a `ValueError` with advice.

    The traceback omits the frames of Python's importer, and of the files in `ours`.
    """
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit:
        raise ValueError(f"{path} exits while it is imported. {on_exit}") from None
    except Exception as error:
        found, hidden = traceback.TracebackException.from_exception(error), (*_MACHINERY, *ours)
        found.stack[:] = [frame for frame in found.stack if not frame.filename.startswith(hidden)]
        cause = "".join(found.format())
        raise ValueError(f"importing {path} failed\n{cause}{on_error}".rstrip()) from None
