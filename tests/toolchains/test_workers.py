"""Whatever a vendor's compiler does, the user's process gets an exception and goes on."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.abi.targets import named
from lanewise.toolchains import workers

TARGET = named("cuda", "sm_90")
# A toolchain whose source is the Python expression that it evaluates.
OBEDIENT = """
import ctypes, os, resource, sys, time
from lanewise.errors import DeviceError
from lanewise.toolchains.refusals import refusal

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def throw(error):
    raise error

def build(source, target):
    return str(eval(source)).encode()
"""
ASK = """
import os, sys
from lanewise.abi.targets import named
from lanewise.toolchains import workers

def ask(source):
    return workers.build("obedient", source, named("cuda")).decode()
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and fork")


@pytest.fixture
def ask(tmp_path, monkeypatch):
    (tmp_path / "obedient.py").write_text(OBEDIENT)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda source: workers.build("obedient", source, TARGET).decode()
    if worker := workers._workers.pop("obedient", None):
        worker.close()


def ends(pid):
    for _ in range(500):
        try:
            os.kill(pid, 0)
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except ProcessLookupError:
            return True
        except OSError:
            pass
        time.sleep(0.01)
    return False


def test_one_light_process_serves_every_request(ask):
    assert ask("os.getpid()") == ask("os.getpid()") != str(os.getpid())
    assert ask("'numpy' in sys.modules") == "False"
    assert ask("target") == str(TARGET)


def test_large_requests_and_replies(ask):
    assert ask(f"'{'é' * 500_000}' * 2") == "é" * 1_000_000


def test_what_a_compiler_prints_is_not_taken_for_a_reply(ask, capfd):
    assert (
        ask("os.write(1, b'x' * 200_000), os.write(2, b'y'), os.read(0, 1)") == "(200000, 1, b'')"
    )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("action", "how"),
    [
        ("os.abort()", r"crashed \(Abort"),
        ("ctypes.string_at(8)", r"crashed \(Segmentation fault"),
        ("os._exit(3)", r"crashed \(exit status 3\)"),
        ("ctypes.CDLL(None).exit(0)", r"crashed \(exit status 0\)"),
        ("sys.exit(4)", r"crashed \(exit status 4\)"),
        ("1 / 0", "failed"),
    ],
)
def test_a_crash_is_an_error_with_the_last_words(ask, action, how):
    ask("os.write(2, b'earlier chatter')")
    with pytest.raises(lw.CompileError, match=f"the compiler for cuda:sm_90 {how}") as caught:
        ask(f"os.write(2, b'LLVM ERROR: \\xff\\n'), {action}")
    assert "LLVM ERROR" in str(caught.value) and "chatter" not in str(caught.value)
    assert ask("6 * 7") == "42"


def test_a_crash_is_retried_without_the_optimiser_only_if_asked(ask):
    source = "os.abort() if target.optimises else 'plain'"
    assert workers.build("obedient", source, TARGET, retry_unoptimised=True) == b"plain"
    with pytest.raises(lw.CompileError, match="crashed"):
        ask(source)


def test_a_worker_that_died_while_idle_is_replaced(ask):
    pid = int(ask("os.getpid()"))
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert int(ask("os.getpid()")) != pid


def test_refusals_keep_their_class_and_the_worker(ask):
    pid = ask("os.getpid()")
    with pytest.raises(
        lw.CompileError, match=r"(?s)Acme refused.*first.*last.*@lw.native"
    ) as caught:
        ask("throw(refusal('Acme', 'first' + '\\n.' * 100_000 + 'last'))")
    assert len(str(caught.value)) < 20_000
    with pytest.raises(lw.DeviceError, match=r"^install it$"):
        ask("throw(DeviceError('install it'))")
    assert ask("os.getpid()") == pid


def test_a_hang_is_stopped(ask, monkeypatch):
    pid = int(ask("os.getpid()"))
    monkeypatch.setenv("LANEWISE_COMPILE_TIMEOUT", "0.2")
    with pytest.raises(lw.CompileError, match=r"stopped after 0\.2 s; LANEWISE_COMPILE_TIMEOUT"):
        ask("time.sleep(100)")
    monkeypatch.delenv("LANEWISE_COMPILE_TIMEOUT")
    assert ends(pid) and ask("1") == "1"


@pytest.mark.parametrize("setting", ["soon", "0", "-1", "nan"])
def test_a_timeout_that_is_no_duration(ask, monkeypatch, setting):
    monkeypatch.setenv("LANEWISE_COMPILE_TIMEOUT", setting)
    with pytest.raises(lw.DeviceError, match="LANEWISE_COMPILE_TIMEOUT must be a number"):
        ask("1")


def test_no_interpreter_to_start(ask, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    with pytest.raises(lw.DeviceError, match="cannot start a process"):
        ask("1")


def test_each_thread_gets_its_own_reply(ask):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, map(str, range(200)))) == list(map(str, range(200)))


def test_ctrl_c_abandons_the_request(ask):
    pid, main = int(ask("os.getpid()")), threading.main_thread().ident
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
        ask("time.sleep(5)")
    assert ends(pid) and ask("2") == "2"


def test_a_fork_in_the_middle_of_a_request(ask, python):
    script = """
import threading, time
first = ask("os.getpid()")
thread = threading.Thread(target=lambda: print(ask("time.sleep(0.5) or os.getpid()") == first))
thread.start()
time.sleep(0.1)
if not os.fork():
    sys.exit(ask("os.getpid()") == first)
thread.join()
print(os.wait()[1], ask("os.getpid()") == first)
"""
    assert python("-c", ASK + script).split() == ["True", "0", "True"]


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_busy_worker_ends_with_its_parent(ask, python, ending):
    script = """
import threading, time
print(ask("os.getpid()"), flush=True)
threading.Thread(target=ask, args=["time.sleep(100)"], daemon=True).start()
time.sleep(0.1)
"""
    assert ends(int(python("-W", "error::ResourceWarning", "-c", ASK + script + ending)))


def test_a_worker_runs_the_same_copy_of_the_package(ask, python, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/lanewise").symlink_to(Path(lw.__file__).parent)
    script = "sys.path.insert(0, os.getcwd()); os.chdir('/'); "
    script += "print(ask('refusal.__code__.co_filename'))"
    assert "elsewhere" in python("-c", ASK + script, env={"PYTHONPATH": "elsewhere"})
