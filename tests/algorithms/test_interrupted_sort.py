"""Whenever an exception ends a sort, every key is still there, with its value."""

import functools
import itertools
import sys
from unittest import mock

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.host_layout import Job
from lanewise.algorithms import radix, sort
from lanewise.algorithms.ranks import rank_of, ranking
from lanewise.algorithms.sort import MIN_TILE, _finish
from tests.harness import devices


def interrupted(call, step):
    """Raise before one of the lines of the sort that the host runs. False if there are too few."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(("sort.py", "cleanup.py")):
            return None
        if event == "line" and next(lines) == step:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


def check_every_step(original, place=np.array, fetch=np.asarray):
    for step in itertools.count():
        keys, values = place(original), place(np.arange(len(original), dtype=np.int32))
        was_interrupted = interrupted(functools.partial(sort, keys, values), step)
        keys, values = fetch(keys), fetch(values)
        assert np.bincount(values, minlength=len(original)).all(), step
        assert (original[values] == keys).all(), step
        if not was_interrupted:
            assert step > 20
            assert (keys == np.sort(original)).all()
            return


def test_between_any_two_launches_on_the_cpu():
    """Most keys share their leading digits, so that long parts are parted again and again."""
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 2**32, 3 * MIN_TILE, np.uint32)
    keys >>= rng.choice(np.uint32([0, 8, 16, 32]), len(keys), p=[0.05, 0.05, 0.05, 0.85])
    with lw.use("cpu"):
        sort(keys.copy(), np.arange(len(keys), dtype=np.int32))
        check_every_step(keys)


def test_the_kernel_that_spoils_the_spare_copy_is_polled_only_between_parts():
    pair, edges = (np.zeros(9, np.uint32), np.zeros(9, np.uint32)), np.array([[0, 9]])
    made = _finish.compile(pair, pair, True, edges, 32, ranking(np.dtype(np.uint32), False))
    assert made.source.count(f"ptr %job, i64 {Job.POLL:d}\n") == 1


def test_inside_a_kernel_in_the_interpreter(monkeypatch):
    original = np.uint8([7, 3, 9, 1, 3, 8, 0])
    for step in range(1, 20):
        ranks = mock.Mock(side_effect=[*[mock.DEFAULT] * step, KeyboardInterrupt], wraps=rank_of)
        monkeypatch.setattr(radix, "rank_of", lambda *args, ranks=ranks: ranks(*args))
        keys, values = original.copy(), np.arange(len(original))
        with lw.use("python"), pytest.raises(KeyboardInterrupt):
            sort(keys, values)
        assert sorted(zip(values, keys, strict=True)) == [*enumerate(original)]


@pytest.mark.devices("cuda-shim", *devices.HARDWARE)
@pytest.mark.parametrize("on_host", [False, True])
def test_between_any_two_launches_on_a_gpu(gpu_device, on_host):
    keys = np.random.default_rng(0).integers(0, 2**24, 50, np.uint32)
    with lw.use(gpu_device):
        sort(keys.copy(), np.arange(len(keys), dtype=np.int32))
        if on_host:
            check_every_step(keys)
        else:
            check_every_step(keys, lw.device(gpu_device).array, lambda buffer: buffer.numpy())
