"""The shape of a launch, and the forms that a call may take."""

import copy
import pickle

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices


@lw.kernel
def count1(out):
    """Count the visits to each point."""
    out[lw.index()] += 1


@lw.kernel
def count2(out):
    out[lw.index2()] += 1


@lw.kernel
def count3(out):
    out[lw.index3()] += 1


@lw.kernel
def count4(out):
    out[lw.index4()] += 1


COUNT = {1: count1, 2: count2, 3: count3, 4: count4}


@pytest.mark.parametrize(
    "shape",
    [
        *((n,) for n in (0, 1, 7, 8, 9, 63, 65)),
        *((1, 1), (3, 17), (17, 1), (0, 5), (5, 0)),
        *((2, 3, 9), (9, 1, 2), (2, 0, 2)),
        *((2, 3, 2, 9), (1, 1, 1, 1), (0, 1, 2, 3)),
    ],
    ids=str,
)
def test_one_thread_runs_for_each_point(device, shape):
    out, expected = np.zeros((2, *(extent + 2 for extent in shape)), np.int32)
    expected[tuple(map(slice, shape))] = 1
    COUNT[len(shape)].options(device=device)[shape](out)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("shape", [(600_011,), (1009, 211), (70_001, 3), (13, 101, 7, 19)], ids=str)
def test_the_pool_shares_out_each_point_once(threads, count, shape):
    threads(count)
    out = np.zeros(shape, np.int32)
    for _ in range(3):
        COUNT[len(shape)][shape](out)
    assert (out == 3).all()


@lw.kernel
def note_the_last(last: int, out):
    i = lw.index()
    if i >= last:
        out[i - last] = i


@pytest.mark.slow
def test_more_than_2_to_the_31_threads():
    out = np.zeros(4, np.int64)
    for size in (100, 2**31 + 2):
        note_the_last[size](size - 4, out)
        assert out.tolist() == [*range(size - 4, size)]


@pytest.mark.parametrize("shape", [np.int32(3), np.uint64(3), (np.int8(3),), [3], np.array(3)])
def test_any_kind_of_integer_is_an_extent(device, shape):
    out = np.zeros(5, np.int32)
    for _ in range(2):
        count1.options(device=device)[shape](out)
    assert out.tolist() == [2, 2, 2, 0, 0]


@pytest.mark.parametrize(
    ("shape", "error", "complaint"),
    [
        *(
            (shape, TypeError, r"an int or a tuple of up to four.*count1\[n\]")
            for shape in (4.0, "4", None, (), (1,) * 5, (2, 2.0), slice(4), ..., np.ones(4, int))
        ),
        (-1, ValueError, "negative"),
        ((2, -2), ValueError, "negative"),
        ((0, -2), ValueError, "negative"),
        (2**48, ValueError, "too many threads"),
        (2**70, ValueError, "too many threads"),
        ((2**40, 2**40), ValueError, "too many threads"),
    ],
)
def test_a_bad_shape_runs_nothing(device, shape, error, complaint):
    kernel, out = count1.options(device=device), np.zeros(4, np.int32)
    kernel[4](out)
    with pytest.raises(error, match=complaint):
        kernel[shape](out)
    assert out.tolist() == [1] * 4


def test_a_call_without_a_shape():
    with pytest.raises(TypeError, match=r"needs a launch shape: count1\[n\]\(\.\.\.\)"):
        count1(np.zeros(4, np.int32))


@pytest.mark.parametrize("shape", [(2, 32), ((2, 2), (4, 4))], ids=str)
def test_numbas_blocks_and_threads(device, shape):
    out = np.zeros(64, np.int32)
    with pytest.raises(TypeError, match=r"(count1|kernel)\[n\]\(\.\.\.\)"):
        count1.options(device=device)[shape](out)
    assert not out.any()


def test_too_low_a_rank(device):
    with pytest.raises(TypeError, match="index2"):
        count2.options(device=device)[4](np.zeros((4, 4), np.int32))


def test_a_shape_of_another_rank_than_the_group(device):
    with pytest.raises(TypeError, match=r"group of rank 2.*count2\[n, m\]"):
        count2.options(device=device, group=(2, 2))[4](np.zeros((4, 4), np.int32))


def digits(out, a, /, b, c=3, *, d, e=5):
    out[lw.index()] = (((a * 10 + b) * 10 + c) * 10 + d) * 10 + e


@pytest.mark.parametrize(
    ("args", "kwargs", "expected"),
    [
        ((1, 2), {"d": 4}, 12345),
        ((1, 2, 7), {"d": 4}, 12745),
        ((1,), {"e": 9, "d": 8, "c": 7, "b": 6}, 16789),
    ],
)
def test_keywords_and_defaults(device, args, kwargs, expected):
    kernel, out = lw.kernel(digits, device=device), np.zeros(3, np.int64)
    for _ in range(2):
        out[:] = 0
        kernel[3](out, *args, **kwargs)
        assert out.tolist() == [expected] * 3


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ((1,), {"d": 4}),
        ((1, 2), {}),
        ((1, 2, 3, 4, 5), {}),
        ((1, 2), {"d": 4, "b": 2}),
        ((1, 2), {"d": 4, "f": 2}),
        ((), {"a": 1, "b": 2, "d": 4}),
    ],
)
def test_a_bad_call_fails_in_pythons_words(device, args, kwargs):
    kernel, out = lw.kernel(digits, device=device), np.zeros(3, np.int64)
    kernel[3](out, 1, 2, d=4)
    with pytest.raises(TypeError) as expected:
        digits(out, *args, **kwargs)
    with pytest.raises(TypeError) as raised:
        kernel[3](out, *args, **kwargs)
    assert str(raised.value) == str(expected.value)


def test_parameters_may_have_the_launchers_own_names(device):
    @lw.kernel(device=device)
    def fill(self, shape, given, args):
        self[lw.index()] = shape + given + args

    out = np.zeros(2, np.int64)
    fill[2](self=out, shape=1, given=20, args=300)
    assert out.tolist() == [321, 321]


def test_any_number_of_arguments(device):
    @lw.kernel(device=device)
    def add(out, *terms, scale=1):
        i = lw.index()
        out[i] = scale * sum(term[i] for term in terms)

    out, a = np.zeros(3, np.int64), np.arange(3)
    for count in (1, 3, 1):
        add[3](out, *[a] * count, scale=2)
        np.testing.assert_array_equal(out, 2 * count * a)


def test_a_kernel_without_parameters(device, capsys):
    @lw.kernel(device=device)
    def greet():
        print(f"hello {lw.index()}")

    greet[2]()
    assert sorted(capsys.readouterr().out.splitlines()) == ["hello 0", "hello 1"]


def test_arbitrary_keywords_are_refused(device):
    with pytest.raises(TypeError, match=r"cannot take \*\*more"):
        lw.kernel(lambda **more: None, device=device)[1]()


@pytest.mark.parametrize("thing", ["fast", print, int, 3])
def test_only_a_function_can_be_a_kernel(thing):
    with pytest.raises(TypeError, match="needs a plain Python function"):
        lw.kernel(thing)


def test_a_kernel_looks_like_its_function():
    assert (count1.__name__, count1.__module__) == ("count1", __name__)
    assert count1.__doc__ == "Count the visits to each point."
    with pytest.raises(TypeError, match="not iterable"):
        list(count1)


@pytest.mark.only_on(*devices.USUAL)  # a device is pickled by its name, which a stand-in lacks
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda k: pickle.loads(pickle.dumps(k))])
def test_a_launched_kernel_can_be_pickled_and_copied(device, duplicate):
    out = np.zeros(3, np.int64)
    count1[3](out)
    assert duplicate(count1) is count1
    duplicate(count1.options(device=lw.device(device)))[2](out)
    assert out.tolist() == [2, 2, 1]
    duplicate(lw.kernel(digits, device=device))[1](out, 1, 2, d=4)
    assert out.tolist() == [12345, 2, 1]


def test_round_up():
    assert [lw.round_up(n, 8) for n in (0, 1, 8, 9)] == [0, 8, 8, 16]
    assert lw.round_up((5, 17), (4, 16)) == (8, 32)
    assert lw.round_up((5, 17), 4) == (8, 20)
    with pytest.raises(TypeError, match="differ in rank"):
        lw.round_up((5, 17), (4,))
    with pytest.raises(ValueError, match="positive"):
        lw.round_up(5, 0)
