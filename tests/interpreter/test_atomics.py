import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import grouped, kernel


@kernel
def apply(atomic, target, values, olds):
    i = lw.index()
    olds[i] = atomic(target, 0, values[i])


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize(
    ("atomic", "plain"),
    [
        (lw.atomic.add, np.add),
        (lw.atomic.sub, np.subtract),
        (lw.atomic.min, np.minimum),
        (lw.atomic.max, np.maximum),
        (lw.atomic.and_, np.bitwise_and),
        (lw.atomic.or_, np.bitwise_or),
        (lw.atomic.xor, np.bitwise_xor),
    ],
)
def test_integer_operations(atomic, plain, dtype):
    limits = np.iinfo(dtype)
    items = np.random.default_rng(1).integers(limits.min, limits.max, 6, dtype)
    target, olds = items[:1].copy(), np.zeros(5, dtype)
    apply[5](atomic, target, items[1:], olds)
    assert [*olds, target[0]] == list(plain.accumulate(items, dtype=dtype))


@pytest.mark.parametrize(
    ("atomic", "old", "value", "new"),
    [
        (lw.atomic.min, 0.0, -0.0, -0.0),
        (lw.atomic.max, -0.0, 0.0, 0.0),
        (lw.atomic.max, -0.0, -3e38, -0.0),
        (lw.atomic.min, 1.0, np.nan, 1.0),
        (lw.atomic.max, np.nan, 1.0, 1.0),
        (lw.atomic.exchange, 1.0, 0.1, 0.1),
        (lambda a, i, x: lw.atomic.compare_exchange(a, i, 0.0, x), 0.0, 5.0, 5.0),
        (lambda a, i, x: lw.atomic.compare_exchange(a, i, 0.0, x), -0.0, 5.0, -0.0),
        (lambda a, i, x: lw.atomic.compare_exchange(a, i, np.nan, x), np.nan, 5.0, 5.0),
        (lambda a, i, x: lw.atomic.update(a, i, lambda old: old * x), 3.0, 5.0, 15.0),
    ],
)
def test_float_operations(atomic, old, value, new):
    target, olds = np.float32([old]), np.zeros(1, np.float32)
    apply[1](atomic, target, np.float64([value]), olds)
    assert (olds.tobytes(), target.tobytes()) == (
        np.float32(old).tobytes(),
        np.float32(new).tobytes(),
    )


def test_vectors_go_by_component():
    olds = []

    @kernel
    def total(rows, vectors):
        v = lw.vec3(1.0, 2.0, float(lw.index()))
        olds.append((lw.atomic.add(rows, 1, v), lw.atomic.max(vectors, 0, v)))
        lw.atomic.add(rows, (0, -1), 1)
        lw.atomic.store(vectors, 1, v)

    rows, vectors = np.zeros((2, 3), np.float32), np.zeros(2, lw.dtype(lw.vec3))
    total[3](rows, vectors)
    assert rows.tolist() == [[0, 0, 3], [3, 6, 3]]
    assert vectors.tolist() == [(1, 2, 2)] * 2
    assert [(tuple(a), tuple(b)) for a, b in olds[2:]] == [((2, 4, 1), (1, 2, 1))]
    assert {type(old) for pair in olds for old in pair} == {lw.vec3}


def test_a_histogram_through_shared_memory():
    @grouped(8)
    def count(items, counts):
        own, t = lw.group.shared(8, lw.u32), lw.group.thread()
        lw.atomic.store(own, t, 0)
        lw.group.barrier()
        lw.atomic.add(own, items[lw.index()], 1)
        lw.group.barrier()
        lw.atomic.add(counts, t, own[t])

    items, counts = np.random.default_rng(2).integers(0, 8, 64), np.zeros(8, np.uint32)
    count[64](items, counts)
    np.testing.assert_array_equal(counts, np.bincount(items, minlength=8))


@pytest.mark.parametrize(
    ("dtype", "atomic"), [(np.uint8, lw.atomic.add), (np.float32, lw.atomic.xor)]
)
def test_unsupported_types_are_refused(dtype, atomic):
    with pytest.raises(TypeError):
        apply[1](atomic, *np.ones((3, 1), dtype))


def test_atomics_have_their_plain_meaning_outside_a_launch():
    a = np.array([[1, 2], [3, 4]])
    assert lw.atomic.add(a, (1, 0), 5) == 3
    assert lw.atomic.exchange(a, 0, (7, 9)) == (1, 2)
    lw.atomic.fence()
    assert lw.atomic.load(a, 1) == (8, 4)
    assert a.tolist() == [[7, 9], [8, 4]]
