"""Stores go around the caches only where no line would take ordinary stores as well."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.cpu import streaming
from tests.passes.support import compiled


def in_each_arm(a, out):
    i = lw.index()
    if a[i] > 0:
        out[i] = a[i]
    else:
        out[i] = 0


def under_a_guard(a, out):
    if (i := lw.index()) < len(a):
        out[i] = a[i]


def in_one_arm(a, out):
    if a[i := lw.index()] > 0:
        out[i] = a[i]


def after_a_return(a, out):
    if a[i := lw.index()] < 0:
        return
    out[i] = a[i]


def overwritten(a, out):
    out[i := lw.index()] = 0
    if a[i] > 0:
        out[i] = a[i]


@pytest.mark.parametrize(
    "function", [in_each_arm, under_a_guard, in_one_arm, after_a_return, overwritten]
)
def test_an_output_streams_if_each_thread_stores_to_it_once(function):
    a = np.zeros(99, lw.f32)
    streams = "!nontemporal" in compiled(function, a, a.copy()).source
    assert streams == (function in (in_each_arm, under_a_guard))


@pytest.mark.parametrize("width", [9, 1031, 4096])
def test_streamed_rows_agree_with_numpy(width, monkeypatch):
    @lw.kernel
    def shifted(a, out):
        y, x = lw.index2()
        out[y, x] = a[y, max(x - 1, 0)] + 1

    monkeypatch.setattr(streaming, "LARGE_LAUNCH", 0)
    a = np.random.default_rng(0).random((7, width), lw.f32)
    shifted[a.shape](a, out := np.zeros_like(a))
    assert np.array_equal(out, a[:, np.maximum(np.arange(width) - 1, 0)] + 1)
