"""Replaces several files of a folder together, or none of them."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path


def check_destination(folder: Path, names: Sequence[str]) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is not a folder")
    for name in names:
        if (folder / name).is_dir():
            raise ValueError(f"{folder / name} is a folder, where the export would put a file")


def publish(source: Path, folder: Path, names: Sequence[str]) -> None:
    """Files are renamed into place, so a program that has the old library loaded keeps it."""
    folder.mkdir(parents=True, exist_ok=True)
    with _signals_deferred(), tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as stage:
        for name in names:
            shutil.copy(source / name, Path(stage, name))
        with ExitStack() as undo:
            for name in names:
                place, kept = folder / name, Path(stage, f"{name}.old")
                existed = place.exists()
                if existed:
                    shutil.copy2(place, kept)
                os.replace(Path(stage, name), place)
                undo.callback(os.replace, kept, place) if existed else undo.callback(place.unlink)
            undo.pop_all()


@contextmanager
def _signals_deferred() -> Iterator[None]:
    caught: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    before = {
        number: signal.signal(number, lambda arrived, _: caught.append(arrived))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main else ())
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for arrived in caught:
            signal.raise_signal(arrived)
