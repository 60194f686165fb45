"""The disk cache saves a compile when it is sound, and costs only a compile when it is not."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from lanewise import cli
from lanewise.launch import variants
from lanewise.support import cache, eviction

SQUARES = """
import math

@lw.struct
class Scale:
    factor: lw.f32

    def apply(self, x):
        return lw.vec2(x, math.sqrt(self.factor)).dot(lw.vec2(x, 0.0))

@lw.kernel
def squares(out, scale: Scale):
    out[lw.index()] = scale.apply(lw.f32(lw.index()))

def run(size=4):
    squares[size](out := np.zeros(4, np.float32), Scale(2))
    return out.tolist()

if __name__ == "__main__":
    import sys

    assert run() == [0, 1, 4, 9]
    parts = ("lanewise.frontend", "lanewise.passes", "lanewise.ir", "lanewise.analysis")
    print("compiled" if any(name.startswith(parts) for name in sys.modules) else "cached")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def afresh(folder, write, load, monkeypatch, compilations):
    """Runs the kernel with nothing of it in memory, and tells whether that compiled it."""
    path = write("squares.py", SQUARES)

    def afresh():
        monkeypatch.setattr(variants, "_CACHES", {})
        compilations.clear()
        assert load(path).run() == [0, 1, 4, 9]
        return bool(compilations)

    return afresh


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.name != eviction.TALLY]


def test_a_hit_imports_no_part_of_the_compiler(folder, python, write):
    main = write("main.py", SQUARES)
    assert python(main, env={"PYTHONHASHSEED": 1}) == "compiled"
    assert python(main, env={"PYTHONHASHSEED": 2}) == "cached"
    for path in files(folder):  # the launcher's own code is among them
        path.write_bytes(path.read_bytes()[:-100])
    assert python(main) == "compiled"


def test_a_hit_still_reports_errors_and_warnings(afresh, write, load, tmp_path, monkeypatch):
    assert [afresh(), afresh()] == [True, False]
    with pytest.raises(IndexError, match=r'(?s)squares\.py", line 15.*out\[lw\.index\(\)\]'):
        sys.modules["squares"].run(5)
    path = write("wraps.py", "@lw.kernel\ndef mean(a, b):\n    a[0] = (a[0] + b[0]) // 2\n")
    for _ in range(2):
        monkeypatch.setattr(variants, "_CACHES", {})
        with pytest.warns(UserWarning, match="wrap"):
            load(path).mean[1](*np.ones((2, 1), np.uint8))


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:-200] + bytes([data[-200] ^ 1]) + data[-199:],
    "zeroed": lambda data: bytes(len(data)),
    "longer": lambda data: data + b"\n",
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_entry_is_replaced(afresh, folder, kind):
    afresh()
    for path in files(folder):
        path.write_bytes(DAMAGE[kind](path.read_bytes()))
    assert [afresh(), afresh()] == [True, False]


def test_a_folder_in_an_entrys_place(afresh, folder):
    afresh()
    for path in files(folder):
        path.unlink()
        path.mkdir()
    assert afresh()
    assert not files(folder)


def test_a_cache_that_cannot_be_made(afresh, folder):
    folder.write_text("not a folder")
    assert [afresh(), afresh()] == [True, True]
    assert folder.read_text() == "not a folder"


@pytest.mark.parametrize("call", ["makedirs", "replace"])
def test_a_cache_that_cannot_be_written(afresh, folder, monkeypatch, call):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(os, call, refuse)
    assert [afresh(), afresh()] == [True, True]
    assert not files(folder)


def test_a_cache_that_is_deleted(afresh, folder):
    afresh()
    shutil.rmtree(folder)
    assert [afresh(), afresh()] == [True, False]


def test_another_version_shares_nothing(afresh, monkeypatch):
    afresh()
    monkeypatch.setattr(cache, "_versions", lambda: "the next")
    assert afresh()


def test_an_entry_under_the_wrong_key_is_ignored(folder):
    cache.store("one", "", 1)
    (first,) = files(folder)
    cache.store("two", "", 2)
    (second,) = set(files(folder)) - {first}
    shutil.copy(first, second)
    assert ([*cache.entries("one")], [*cache.entries("two")]) == ([1], [])


def test_the_oldest_entries_make_room_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_KEYS", 8)
    monkeypatch.setattr(cache, "MAX_ENTRIES", 3)
    (folder / "mine").mkdir(parents=True)
    (folder / "mine" / "notes").write_text("kept")
    for number in range(30):
        for path in folder.rglob("*"):  # the file system's clock may not tick between two stores
            os.utime(path, (0, path.stat().st_mtime - 10))
        cache.store(number, "", number)
        cache.store("busy", number, number)
    assert len([*folder.iterdir()]) <= 8
    assert ([*cache.entries(0)], [*cache.entries(29)]) == ([], [29])
    assert [*cache.entries("busy")] == [29, 28, 27]
    assert (folder / "mine" / "notes").read_text() == "kept"


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, path.stat().st_mtime - 10))


def test_the_size_cap_removes_the_oldest_and_seldom_measures(folder, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_SIZE", "400k")
    scans, listed = [], eviction.listed
    monkeypatch.setattr(eviction, "listed", lambda root: scans.append(root) or listed(root))
    for number in range(100):
        age(folder)
        cache.store(number, "", bytes(8000))
        assert sum(path.stat().st_size for path in files(folder)) <= 400 * 1024
    kept = [number for number in range(100) if [*cache.entries(number)]]
    assert 37 <= len(kept) <= 50 and kept == [*range(100 - len(kept), 100)]
    assert len([*folder.iterdir()]) == len(kept) + 1
    assert len(scans) <= 6
    cache.store("huge", "", bytes(500_000))
    assert len(files(folder)) == len(kept)


@pytest.mark.parametrize("loses_tally", [False, True])
def test_a_lower_cap_applies_at_the_next_store(folder, monkeypatch, loses_tally):
    for number in range(20):
        cache.store(number, "", bytes(4000))
    age(folder)
    if loses_tally:
        (folder / eviction.TALLY).unlink()
    monkeypatch.setenv("LANEWISE_CACHE_SIZE", "16 KiB")
    cache.store("new", "", 1)
    assert (len(files(folder)), [*cache.entries("new")]) == (3, [1])


def test_a_cap_of_zero_stores_nothing_and_a_bad_one_is_named(afresh, folder, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_SIZE", "0")
    assert [afresh(), afresh(), folder.exists()] == [True, True, False]
    monkeypatch.setenv("LANEWISE_CACHE_SIZE", "lots")
    with pytest.raises(RuntimeError, match="LANEWISE_CACHE_SIZE must be a size such as 500M"):
        afresh()


@pytest.mark.parametrize("way", ["clear", "size", "keys"])
def test_only_the_caches_own_files_are_ever_removed(folder, tmp_path, monkeypatch, way):
    cache.store("old", "", 1)
    (entry,) = files(folder)
    name = "0" * 32
    others = [folder / "notes", folder / "my.lanewise" / name, entry.parent / "notes"]
    others += [tmp_path / "linked" / name, folder / name / name]
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_text("kept")
    (folder / f"{name}.lanewise").symlink_to(tmp_path / "linked")
    age(tmp_path)
    if way == "clear":
        assert cli.main(["cache", "clear"]) == 0
    else:
        monkeypatch.setattr(cache, "MAX_KEYS", 2 if way == "keys" else 100)
        monkeypatch.setenv("LANEWISE_CACHE_SIZE", "6k" if way == "size" else "1G")
        cache.store("new", "", 2)
    assert not entry.exists()
    assert [path.read_text() for path in others] == ["kept"] * len(others)


def test_the_cache_command(folder, capsys):
    def printed(action):
        assert cli.main(["cache", action]) == 0
        return capsys.readouterr().out

    assert printed("clear") == f"Removed 0 entries, 0 bytes from {folder}\n"
    cache.store("one", "", bytes(5000))
    cache.store("two", "", 2)
    assert f"{folder}\nContents  2 entries, 12 KiB\nLimit     1 GiB" in printed("info")
    assert printed("clear") == f"Removed 2 entries, 12 KiB from {folder}\n"
    assert [*folder.iterdir()] == []


def test_several_processes_fill_one_cache_at_once(folder, python, write):
    main = write("main.py", SQUARES)
    racers = [subprocess.Popen([sys.executable, main], stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert len(files(folder)) == 2  # the kernel and the launcher
    assert python(main) == "cached"


@pytest.mark.parametrize(
    ("platform", "settings", "expected"),
    [
        ("linux", {}, "~/.cache/lanewise"),
        ("linux", {"XDG_CACHE_HOME": "/fast", "LANEWISE_CACHE": ""}, "/fast/lanewise"),
        ("linux", {"XDG_CACHE_HOME": "/fast", "LANEWISE_CACHE": "~/kernels"}, "~/kernels"),
        ("darwin", {}, "~/Library/Caches/lanewise"),
        ("win32", {"LOCALAPPDATA": "/local"}, "/local/lanewise"),
    ],
)
def test_where_the_cache_is(monkeypatch, platform, settings, expected):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", {"HOME": "/home/ada"} | settings)
        patch.setattr(sys, "platform", platform)
        assert os.path.normpath(cache.folder()) == os.path.normpath(os.path.expanduser(expected))


def swap_for_a_link(path):
    moved = path.rename(path.parents[1] / "elsewhere")
    path.symlink_to(moved)


def swap_for_a_pipe(path):
    path.unlink()
    os.mkfifo(path)


def give_away(path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(path, 65534, -1)


EXPOSURES = {
    "an entry that its group may write": lambda entry: entry.chmod(0o620),
    "an entry that anyone may write": lambda entry: entry.chmod(0o602),
    "an entry of another user": give_away,
    "a link for an entry": swap_for_a_link,
    "a pipe for an entry": swap_for_a_pipe,
    "a folder that anyone may write": lambda entry: entry.parent.chmod(0o1777),
    "a folder of another user": lambda entry: give_away(entry.parent),
    "a link for a folder": lambda entry: swap_for_a_link(entry.parent),
}
with_owners = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX's owners")


@with_owners
@pytest.mark.parametrize("kind", EXPOSURES)
def test_what_another_user_could_have_written_is_not_read(folder, kind):
    cache.store("key", "", "earlier")
    (entry,) = files(folder)
    assert [*cache.entries("key")] == ["earlier"]
    EXPOSURES[kind](entry)
    assert [*cache.entries("key")] == []
    cache.store("key", "", "later")
    is_lost = kind in ("a folder of another user", "a link for a folder")
    assert [*cache.entries("key")] == ([] if is_lost else ["later"])


@with_owners
def test_an_entry_that_is_swapped_after_it_was_listed_is_not_read(folder, monkeypatch):
    cache.store("key", "", 1)
    (entry,) = files(folder)
    real = os.open

    def swapping(path, *args, **kwargs):
        if os.path.basename(path) == entry.name:
            shutil.copy(entry, copy := folder / "copy")
            copy.chmod(0o666)
            copy.replace(entry)
        return real(path, *args, **kwargs)

    monkeypatch.setattr(os, "open", swapping)
    assert [*cache.entries("key")] == []


@with_owners
def test_neither_a_kernel_nor_the_launcher_is_run_from_an_open_cache(folder, python, write, capsys):
    main = write("main.py", SQUARES)
    earlier = os.umask(0)
    try:
        assert [python(main), python(main)] == ["compiled", "cached"]
    finally:
        os.umask(earlier)
    for path in files(folder):
        path.chmod(0o666)
    cli.main(["cache", "info"])
    assert "Ignored   2 entries" in capsys.readouterr().out
    assert python(main) == "compiled"
    assert [path.stat().st_mode & 0o777 for path in files(folder)] == [0o600] * 2


@with_owners
def test_users_who_share_a_folder_each_have_their_own_entries_and_roots(folder, monkeypatch):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    cache.store("key", "", "root's")
    for user in (1001, 1002):
        monkeypatch.setattr(os, "geteuid", lambda user=user: user)
        before = {*folder.rglob("*")}
        cache.store("key", "", user)
        for path in {*folder.rglob("*")} - before:
            os.chown(path, user, -1)
        assert [*cache.entries("key")] == [user, "root's"]
