"""A file is the old one or the new one, whatever happens while it is replaced."""

import errno
import itertools
import os
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lanewise.support import cache, eviction
from lanewise.support.atomic_files import replace_files, staged, write_output

NEW, OLD = {"a": b"1", "b": b"2", "c": b"3"}, {"a": b"old", "c": b"old", "other": b""}
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses modes, links or pipes")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("trouble", [OSError, KeyboardInterrupt])
@pytest.mark.parametrize(
    ("call", "turn"), [*itertools.product(["replace"], [1, 2, 3]), ("fsync", 1), ("fsync", 4)]
)
def test_files_are_replaced_together_or_not_at_all(tmp_path, monkeypatch, trouble, call, turn):
    for name, content in OLD.items():
        (tmp_path / name).write_bytes(content)
    real, turns = getattr(os, call), itertools.count(1)

    def troubled(*args):
        if next(turns) == turn:
            if trouble is OSError:
                raise OSError(errno.ENOSPC, "full")
            signal.raise_signal(signal.SIGINT)
        real(*args)

    monkeypatch.setattr(os, call, troubled)
    with pytest.raises(trouble, match=r"cannot write .*[abc]: full" * (trouble is OSError) or None):
        replace_files({tmp_path / name: content for name, content in NEW.items()})
    assert contents(tmp_path) == (OLD if trouble is OSError else OLD | NEW)


@posix
def test_a_reader_keeps_the_old_file_and_modes_are_as_given(tmp_path):
    plain, program = tmp_path / "plain", tmp_path / "program"
    plain.write_bytes(b"old")
    with plain.open("rb") as reader:
        replace_files({plain: b"new", program: b""}, {program: 0o755})
        assert (reader.read(), plain.read_bytes()) == (b"old", b"new")
    assert program.stat().st_mode & stat.S_IXUSR and not plain.stat().st_mode & stat.S_IXUSR


@posix
def test_the_longest_name_can_be_written(tmp_path):
    write_output(tmp_path / ("é" * 127), b"new")
    assert contents(tmp_path) == {"é" * 127: b"new"}


@posix
def test_output_goes_through_a_link_and_into_a_pipe(tmp_path):
    link, pipe = tmp_path / "link", tmp_path / "pipe"
    link.symlink_to("target")
    write_output(link, b"new")
    assert link.is_symlink() and (tmp_path / "target").read_bytes() == b"new"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as thread:
        received = thread.submit(pipe.read_bytes)
        write_output(pipe, b"new")
    assert received.result() == b"new" and pipe.is_fifo()


def test_the_cache_clears_what_a_killed_writer_left(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path))
    cache.store("key", "name", "value")
    (entry,) = eviction.listed(str(tmp_path))
    with staged(entry.path, b"half", 0o600):
        assert [*cache.entries("key")] == ["value"]
        eviction.clear(str(tmp_path))
        assert not [*tmp_path.iterdir()]
