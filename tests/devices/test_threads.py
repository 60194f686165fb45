"""How many threads the CPU uses."""

import math
import os

import pytest

import lanewise as lw
from lanewise.devices import threads as choice

STARTED = """
import os

@lw.kernel
def fill(out):
    out[lw.index()] = 1

out = np.zeros(1_000_000)
before = len(os.listdir("/proc/self/task"))
for size in (8, len(out), len(out)):
    fill[size](out)
    print(len(os.listdir("/proc/self/task")) - before)
print(lw.device("cpu").compute_units, out.all())
"""


@pytest.fixture
def unset(monkeypatch):
    monkeypatch.setattr(choice, "_chosen", None)
    monkeypatch.delenv("LANEWISE_THREADS", raising=False)


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads in /proc")
@pytest.mark.parametrize("count", [1, 3])
def test_only_a_large_launch_starts_workers_and_only_once(python, write, count):
    printed = python(write("main.py", STARTED), env={"LANEWISE_THREADS": count})
    assert printed.split() == ["0", str(count - 1), str(count - 1), str(count), "True"]


def test_set_threads_beats_the_environment(threads, monkeypatch):
    monkeypatch.setenv("LANEWISE_THREADS", "7")
    threads(3)
    assert lw.device("cpu").compute_units == choice.count() == 3


@pytest.mark.parametrize(
    ("count", "error"),
    [(0, ValueError), (-1, ValueError), (10**6, ValueError), (2.0, TypeError), ("2", TypeError)],
)
def test_a_bad_count_changes_nothing(threads, count, error):
    threads(2)
    with pytest.raises(error, match="the number of threads must be"):
        lw.set_threads(count)
    assert lw.device("cpu").compute_units == 2


@pytest.mark.parametrize("text", ["3", " 3\r\n", "+3", "03"])
def test_the_count_from_the_environment(unset, monkeypatch, text):
    monkeypatch.setenv("LANEWISE_THREADS", text)
    assert choice.count() == 3


@pytest.mark.parametrize("text", ["0", "-2", "--2", "2.5", "all", "99999"])
def test_a_bad_count_in_the_environment(unset, monkeypatch, text):
    monkeypatch.setenv("LANEWISE_THREADS", text)
    with pytest.raises(ValueError, match=f"LANEWISE_THREADS must be .*{text}"):
        choice.count()


@pytest.mark.parametrize(
    ("allowed", "quota", "expected"), [(6, math.inf, 6), (6, 2.5, 3), (2, 8, 2), (6, 0.1, 1)]
)
def test_the_default_respects_affinity_and_quota(unset, monkeypatch, allowed, quota, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    monkeypatch.setattr(choice, "cgroup_quota", lambda: quota)
    assert choice.count() == expected


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, math.inf),
        (None, {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/\n", {"cpu.max": "75000 50000\n"}, 1.5),
        ("0::/a/b\n", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        ("0::/a/b\n", {"a/cpu.max": "max 100000", "a/b/cpu.max": "300000 100000"}, 3),
        ("0::/a\n", {"b/cpu.max": "100000 100000"}, math.inf),
        ("0::/my app:1\n", {"my app:1/cpu.max": "400000 100000"}, 4),
        ("0::/\n", {"cpu.max": ""}, math.inf),
        ("0::/\n", {"cpu.max": "100000 0"}, math.inf),
        ("4:cpu,cpuacct:/docker/abc\n", version_1("cpu", 250000), 2.5),
        ("4:cpu,cpuacct:/job\n", version_1("cpu", -1) | version_1("cpu/job", 400000), 4),
        ("4:cpu:/\n", version_1("cpu", -1), math.inf),
        ("4:cpu:/\n", version_1("cpu", ""), math.inf),
        ("5:memory:/other\n4:cpu:/job\n", version_1("cpu/other", 100000), math.inf),
        ("nonsense\n0::/a\n", {"a/cpu.max": "200000 100000"}, 2),
    ],
)
def test_cgroup_quotas(tmp_path, membership, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    if membership:
        (tmp_path / "membership").write_text(membership)
    assert choice.cgroup_quota(str(tmp_path), str(tmp_path / "membership")) == expected
