"""A worker's life. `tests/toolchains/test_workers.py` has crashes, hangs, Ctrl-C and forks."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction

import pytest

from lanewise.support.workers import Worker, WorkerCrash, WorkerError, WorkerTimeout


def test_arguments_may_be_any_objects_and_the_environment_is_as_given():
    with closing(Worker(environment={**os.environ, "COLOUR": "red"})) as worker:
        assert worker.call("math", "floor", Fraction(7, 2)) == 3
        assert worker.call("os", "getenv", "COLOUR") == "red"


def test_a_process_is_replaced_after_so_many_calls():
    with closing(Worker(max_calls=2)) as worker:
        first, second, third = (worker.call("os", "getpid") for _ in range(3))
    assert first == second != third


def test_each_kind_of_failure_has_its_class_and_the_next_call_works():
    with closing(Worker(quiet=True)) as worker:
        with pytest.raises(WorkerError, match=r"(?s)failed.*ValueError: math domain|expected a"):
            worker.call("math", "sqrt", -1)
        with pytest.raises(WorkerCrash, match="exit status 3"):
            worker.call("os", "_exit", 3)
        with pytest.raises(WorkerTimeout, match=r"stopped after 0\.05 s"):
            worker.call("time", "sleep", 100, timeout=0.05)
        assert worker.call("math", "sqrt", 4) == 2


def test_closing_ends_a_call_in_another_thread_and_every_later_one(tmp_path):
    worker, begun = Worker(), tmp_path / "begun"
    code = f"open({str(begun)!r}, 'w').close(); import time; time.sleep(100)"
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(worker.call, "builtins", "exec", code, {})
        while not begun.exists() and not call.done():
            time.sleep(0.01)
        worker.close()
    assert isinstance(call.exception(), WorkerCrash)
    with pytest.raises(WorkerCrash):
        worker.call("os", "getpid")


def test_what_python_prints_as_it_starts_is_not_taken_for_a_reply(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome')")
    with closing(Worker(environment={**os.environ, "PYTHONPATH": str(tmp_path)})) as worker:
        assert worker.call("math", "sqrt", 4) == 2
