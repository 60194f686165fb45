"""An index that another thread changes is read once, so the one that is checked is the one used."""

import os
import re
import subprocess
import sys
import threading

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi import cpu_target

THREADS, LAUNCHES, SIZE, OUTSIDE = 256, 4000, 16, 200


@lw.kernel
def look_up(table, keys, out):
    out[lw.index()] = table[keys[lw.index()]]


@lw.kernel
def guarded(table, keys, out):
    key = keys[lw.index()]
    out[lw.index()] = table[key] if key < len(table) else 0


@lw.kernel
def by_pairs(table, keys, out):
    i = lw.index()
    out[i] = table[keys[2 * i]] + table[keys[2 * i + 1]]


@lw.kernel
def scatter(table, keys, out):
    table[keys[lw.index()]] = 0


@lw.kernel(group=64)
def across_a_barrier(table, keys, out):
    key = keys[lw.index()]
    assert key < len(table)
    lw.group.barrier()
    out[lw.index()] = table[key]


@lw.kernel
def flip(keys, stop):
    while not lw.atomic.load(stop, 0):
        for k in range(0, len(keys), 62):
            lw.atomic.store(keys, k, OUTSIDE)
            lw.atomic.store(keys, k, 0)


def race(kernel, key_type):
    """The table is the start of a longer array, so a stray access is seen and does no harm."""
    whole, out = np.ones(256, np.uint8), np.zeros(THREADS, np.uint8)
    whole[:SIZE] = 0
    keys, stop = np.zeros(2 * THREADS, key_type), np.zeros(1, np.int32)
    kernel[THREADS](whole[:SIZE], keys, out)
    flip[1](words := keys.view(np.int32), stop + 1)
    writer = threading.Thread(target=flip[1], args=(words, stop))
    writer.start()
    try:
        for _ in range(LAUNCHES):
            try:
                kernel[THREADS](whole[:SIZE], keys, out)
            except (IndexError, AssertionError):
                continue
            assert not out.any() and whole[OUTSIDE] == 1, (kernel, key_type)
    finally:
        stop[0] = 1
        writer.join()


@pytest.mark.skipif(not cpu_target.native().has("avx2"), reason="this processor lacks AVX2")
def test_a_racing_writer_cannot_evade_a_check():
    done = subprocess.run(
        [sys.executable, __file__], env=os.environ | {"LANEWISE_CPU": "avx2"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("level", ["cpu:baseline", "cpu:avx2", "cpu:avx512", "cpu:neon"])
def test_llvm_may_not_read_a_vector_of_keys_twice(level):
    table, keys = np.zeros(SIZE, np.uint8), np.zeros(THREADS, np.uint16)
    source = look_up.compile(table, keys, table, target=level).source
    assert re.search(r"load volatile <\d+ x i16>", source)


@pytest.mark.parametrize("key_type", [np.uint8, np.uint16])
def test_narrow_keys_are_checked_at_both_ends_of_their_range(key_type, device):
    top = np.iinfo(key_type).max
    for size in (0, 1, 200, top, top + 1, top + 2):
        table, out = np.arange(size).astype(np.uint8), np.zeros(THREADS, np.uint8)
        for key in {0, min(max(size - 1, 0), top), min(size, top), top}:
            keys = np.zeros(THREADS, key_type)
            keys[77] = key
            if key < size:
                look_up.options(device=device)[THREADS](table, keys, out)
                assert (out == table[keys]).all()
            else:
                with pytest.raises(IndexError):
                    look_up.options(device=device)[THREADS](table, keys, out)


if __name__ == "__main__":
    for each in (look_up, guarded, by_pairs, scatter, across_a_barrier):
        race(each, np.int32)
    race(look_up, np.int64)
    race(look_up, np.uint16)
