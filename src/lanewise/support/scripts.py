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
    """The folder that the file is imported from, and its name there, with its packages."""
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
        try:
            with redirect_stdout(sys.stderr):
                module = _execute(absolute, name)
        except SystemExit:
            raise ValueError(
                f"{path} exits while it is imported. Put what it runs under "
                '`if __name__ == "__main__":`'
            ) from None
        except Exception as error:
            raise ValueError(f"importing {path} failed\n{user_traceback(error)}") from None
        yield module
    finally:
        sys.argv, sys.path = saved


def user_traceback(error: Exception, *ours: str) -> str:
    """Format a traceback without the frames of Python's importer, or of the files in `ours`."""
    found = traceback.TracebackException.from_exception(error)
    hidden = (*_MACHINERY, *ours)
    found.stack[:] = [frame for frame in found.stack if not frame.filename.startswith(hidden)]
    return "".join(found.format()).rstrip()
