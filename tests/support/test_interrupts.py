"""Signals wait for the code that they would leave broken, and are never lost."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lanewise.support.interrupts import uninterrupted, with_whole_imports


def test_ctrl_c_waits_for_a_call_to_end():
    steps = []

    @uninterrupted
    def call():
        signal.raise_signal(signal.SIGINT)
        steps.append("ended")

    with pytest.raises(KeyboardInterrupt):
        call()
    assert steps == ["ended"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_waits_for_an_import_and_for_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "interrupting.py").write_text(
        "import signal\nsignal.raise_signal(signal.SIGINT)\nwhole = True"
    )
    monkeypatch.syspath_prepend(tmp_path)
    reached = []

    @with_whole_imports
    def work(imports):
        if imports:
            reached.append(__import__("interrupting").whole)
        else:
            signal.raise_signal(signal.SIGINT)
            reached.append(False)

    for imports in (True, False):
        with pytest.raises(KeyboardInterrupt):
            work(imports)
    assert reached == [True]


def test_another_thread_makes_the_call_and_leaves_the_handlers_alone():
    with ThreadPoolExecutor(1) as thread:
        call = uninterrupted(lambda: signal.getsignal(signal.SIGINT), also_fatal=True)
        assert thread.submit(call).result() is signal.default_int_handler


@pytest.mark.skipif(sys.platform == "win32", reason="reads the signal from the exit status")
@pytest.mark.parametrize(("also_fatal", "printed"), [(True, "ended\n"), (False, "")])
@pytest.mark.parametrize("numbers", ["[signal.SIGTERM]", "[signal.SIGINT, signal.SIGTERM]"])
def test_sigterm_ends_the_process_after_the_call_only_if_asked(also_fatal, printed, numbers):
    script = f"""
import signal
from lanewise.support.interrupts import uninterrupted

def call():
    for number in {numbers}:
        signal.raise_signal(number)
    print("ended", flush=True)

uninterrupted(call, also_fatal={also_fatal})()
print("survived")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, printed)
