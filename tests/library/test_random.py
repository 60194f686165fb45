"""`lw.random`: published answers, the packing of counters, and the distributions."""

import itertools

import numpy as np
import pytest
from scipy import stats

import lanewise as lw
from lanewise.library.random import _pack, _philox
from tests.harness import devices
from tests.library.support import precisions, run_both

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.devices(*devices.QUICK),
    pytest.mark.may_use_64_bits,
]

# Counter, key and output, from the file tests/kat_vectors of Random123.
KNOWN_ANSWERS = np.array(
    [
        [int(word, 16) for word in line.split()]
        for line in (
            "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",  # noqa: E501
            "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",  # noqa: E501
            "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",  # noqa: E501
        )
    ],
    np.uint32,
)
SAMPLES = 1 << 18
UNLIKELY = 1e-4  # seeds are fixed, so a test that passes once always passes


def test_known_answers(compiled_device):
    def philox(out, rows):
        i = lw.index()
        a, b, c, d, key0, key1 = rows[i, :6]
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = _philox(
            np.uint64(key1) << 32 | key0, (a, b, c, d)
        )

    out, _ = run_both(compiled_device, philox, 3, np.zeros((3, 4), np.uint32), KNOWN_ANSWERS)
    assert out.tolist() == KNOWN_ANSWERS[:, 6:].tolist()


def test_no_counters_is_the_block_at_zero():
    assert lw.random.bits(0) == KNOWN_ANSWERS[0, 6]


def test_distinct_counters_of_realistic_size_pack_differently():
    values = [0, 1, -1, 2**31, 2**32 - 1, 2**32, -(2**32), 2**33, 2**40, 2**41 - 1, -(2**41)]
    tuples = [c for n in range(4) for c in itertools.product(values, repeat=n)]
    assert len({_pack(c) for c in tuples}) == len(tuples)


def test_two_counters_keep_all_their_bits():
    values = [0, *(1 << k for k in range(64))]
    assert len({_pack(c) for c in itertools.product(values, repeat=2)}) == len(values) ** 2


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_every_bit_of_every_argument_matters(count):
    draws = {lw.random.bits(*[0] * count)}
    for position, bit in itertools.product(range(count), range(64)):
        draws.add(lw.random.bits(*(1 << bit if k == position else 0 for k in range(count))))
    assert len(draws) == 1 + 64 * count


@pytest.mark.parametrize("cls", [lw.i8, lw.i16, lw.i32, lw.i64, lw.u8, lw.u16, lw.u32, lw.u64])
def test_only_the_value_of_an_integer_matters(cls):
    for value in (np.iinfo(cls).min, 7, np.iinfo(cls).max):
        assert lw.random.bits(*[cls(value)] * 4) == lw.random.bits(*[value] * 4)


@pytest.mark.parametrize("cls", [lw.i32, lw.u64])
def test_kernels_agree_with_plain_python(cls, compiled_device):
    def draw(words, floats, seed, counters):
        i = lw.index()
        words[i, 0] = lw.random.bits(seed, i)
        words[i, 1] = lw.random.bits(counters[i], -i, counters[i], 5)
        floats[i, 0] = lw.random.uniform(seed, counters[i], i)
        floats[i, 1] = lw.random.uniform(seed, i, dtype=floats.dtype)
        floats[i, 2] = lw.random.normal(seed, i)
        floats[i, 3] = lw.random.normal(seed, i, dtype=lw.f64)

    counters = np.frombuffer(np.random.default_rng(0).bytes(400), cls)[:50]
    words, *_ = run_both(
        compiled_device,
        draw,
        50,
        np.zeros((50, 2), np.uint32),
        np.zeros((50, 4)),
        -3,
        counters,
        math="fused",
    )
    assert len(np.unique(words)) == words.size


@pytest.mark.parametrize("function", [lw.random.uniform, lw.random.normal])
def test_result_types(function):
    assert type(function(1, 2)) is lw.f32
    for cls in (lw.f16, lw.bf16, lw.f32, lw.f64, float):
        assert type(function(1, 2, dtype=cls)) is cls


def test_misuse():
    with pytest.raises(TypeError, match="at most three counters"):
        lw.random.bits(0, 1, 2, 3, 4)
    with pytest.raises(TypeError, match="integer"):
        lw.random.uniform(0, 0.5)
    with pytest.raises(TypeError, match="floating-point dtype"):
        lw.random.uniform(0, 1, dtype=lw.i32)


@lw.kernel(device="cpu")
def fill_bits(out, seed, seed_step, counter_step):
    i = lw.index()
    out[i] = lw.random.bits(seed + i * seed_step, 3, i * counter_step)


@lw.kernel(device="cpu")
def fill(function, out):
    i = lw.index()
    out[i] = function(11, i, dtype=out.dtype)


def sample(function, cls):
    out = np.empty(SAMPLES, cls)
    fill[SAMPLES](function, out)
    return out.astype(np.float64)


@pytest.mark.parametrize("steps", [(0, 1), (0, 2**32), (1, 0), (2**32, 0)])
def test_neighbouring_draws_are_independent(steps):
    words = np.empty(SAMPLES, np.uint32)
    fill_bits[SAMPLES](words, 5, *steps)
    assert stats.chisquare(np.bincount(words.view(np.uint8))).pvalue > UNLIKELY
    for shift in range(0, 32, 4):
        digits = words >> shift & 15
        assert stats.chisquare(np.bincount(digits[::2] << 4 | digits[1::2])).pvalue > UNLIKELY


@precisions
def test_uniform_distribution(cls):
    x = sample(lw.random.uniform, cls)
    assert 0 <= x.min() <= x.max() < 1
    assert stats.kstest(x, "uniform").pvalue > UNLIKELY
    low_bits = (x * 2.0 ** (np.finfo(cls).nmant + 1)).astype(np.int64) & 255
    assert stats.chisquare(np.bincount(low_bits)).pvalue > UNLIKELY


def test_half_precision_uniform_takes_every_value_below_one():
    assert np.unique(sample(lw.random.uniform, lw.f16)).tolist() == [k / 2048 for k in range(2048)]


@precisions
def test_normal_distribution(cls):
    x = sample(lw.random.normal, cls)
    assert stats.kstest(x, "norm").pvalue > UNLIKELY
    assert stats.normaltest(x).pvalue > UNLIKELY
    assert stats.pearsonr(x[1:], x[:-1]).pvalue > UNLIKELY
    in_tails = int((np.abs(x) > 3.5).sum())
    assert stats.binomtest(in_tails, SAMPLES, 2 * stats.norm.sf(3.5)).pvalue > UNLIKELY
