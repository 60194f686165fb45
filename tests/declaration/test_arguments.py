"""What a kernel accepts for each kind of parameter, and how it refuses the rest."""

import enum
from typing import NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import pytest

import lanewise as lw

T = TypeVar("T")


class Level(enum.IntEnum):
    HIGH = 7


class Pair(NamedTuple):
    source: lw.Array1[lw.f64]
    target: lw.Array1[lw.f64]


@lw.struct
class Point:
    x: lw.f32
    y: lw.f32


def annotated(body, annotation, device):
    """`body` as a kernel, with an annotation on its parameter `value`."""
    function = type(body)(body.__code__, body.__globals__)
    function.__annotations__ = {"value": annotation}
    return lw.kernel(function, device=device)


def store(out, value):
    out[lw.index()] = value


def mark(out, value):
    out[lw.index()] = 1


@pytest.mark.parametrize(
    ("cls", "values"),
    [
        (float, [0.1, 3, -1, -1.0, True, np.float32(0.1), np.uint64(2**64 - 1), 2**70, Level.HIGH]),
        (
            lw.f32,
            [0.1, -0.0, 2**24 + 1, float("inf"), np.float16(0.1), np.int64(2**60 + 2**36 + 1)],
        ),
        (lw.f16, [0.1, 2049, np.float32(1e-7)]),
        (int, [5, -1, 2**30, -(2**63), 2**63 - 1, 5, True, np.True_, np.uint8(200), Level.HIGH]),
        (lw.i8, [-128, 127, np.int64(-1)]),
        (lw.u32, [0, 2**32 - 1, 1]),
        (lw.u64, [1, 2**64 - 1, np.uint64(2**63), np.int64(2**40), 2**30 - 1, True]),
        (bool, [True, False, np.True_, 0, 1]),
        (lw.c64, [0.1 + 2j, 3, np.complex128(-1j), 0.5]),
    ],
)
def test_an_annotated_scalar_is_converted(device, cls, values):
    kernel = annotated(store, cls, device)
    out = np.zeros(1, {"f": float, "c": complex}.get(np.dtype(cls).kind, cls))
    for value in values:
        kernel[1](out, value)
        assert out.tobytes() == np.array([cls(value)], out.dtype).tobytes(), value


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "error", "complaint"),
    [
        (int, 1, 1.0, TypeError, "must be int, not float"),
        (int, 1, "1", TypeError, "must be int, not str"),
        (int, 1, None, TypeError, "must be int, not NoneType"),
        (int, 2**40, 2**63, OverflowError, "does not fit in 64 bits"),
        (lw.u8, 255, 256, OverflowError, "is 256, which does not fit in u8"),
        (lw.u8, 0, -1, OverflowError, "is -1, which does not fit in u8"),
        (lw.u64, 2**63, -1, OverflowError, "does not fit in u64"),
        (lw.u64, 2**63, 2**64, OverflowError, "does not fit in u64"),
        (lw.i64, np.uint64(2**40), np.uint64(2**63), OverflowError, "does not fit in i64"),
        (bool, 1, 2, TypeError, "must be bool, not int"),
        (float, 1.0, 1j, TypeError, "must be float, not complex"),
        (float, 1, 10**400, OverflowError, "too large"),
        (float, 1.0, np.ones(1), TypeError, "must be float, not ndarray"),
        (lw.Const[int], 1, 1.0, TypeError, "must be int, not float"),
        (Point, Point(1, 2), (1.0, 2.0), TypeError, "must be a Point, not tuple"),
        (Point, Point(1, 2), np.ones(2), TypeError, "must be a Point, not a 1-D array"),
        (Point, Point(1, 2), np.zeros(1, "i4,i4")[0], TypeError, "must be a Point, not"),
        (Level, Level.HIGH, 7, TypeError, "must be a Level, not int"),
        (Level, Level.HIGH, np.ones(2), TypeError, "must be a Level, not a 1-D array"),
        (lw.Array1[lw.f32], np.ones(2, "f4"), np.ones(2), TypeError, "of f32.*of f64"),
        (lw.Array1[lw.i32], np.ones(2, "i4"), np.ones(2, "u4"), TypeError, "of i32.*of u32"),
        (lw.Array1[float], np.ones(2), np.ones((2, 2)), TypeError, "1-D.*not a 2-D"),
        (lw.Array1[float], np.ones(2), [1.0], TypeError, "not list; convert it with np.asarray"),
        (lw.Array1[float], np.ones(2), 1.0, TypeError, "array.*not float"),
        (lw.Array1[float], np.ones(2), np.ones(2, ">f8"), TypeError, "big-endian"),
        (lw.Array[lw.u8], np.ones((1, 1, 1), "u1"), np.ones(2), TypeError, "an array of u8"),
        (npt.NDArray[np.float32], np.ones((2, 2), "f4"), np.ones(2), TypeError, "of f32"),
        (npt.NDArray[np.floating], np.ones(2, "f4"), np.ones(2, int), TypeError, "of floating"),
        (lw.Array1[Point], np.ones(2, lw.dtype(Point)), np.ones(2), TypeError, "of Point"),
        (lw.Array1[lw.f32] | None, None, np.ones(2), TypeError, "of f32"),
        (T, 1, 2**64, OverflowError, "64 bits"),
        (T, 1, {1}, TypeError, "is a set"),
        (float, np.array(1), np.array(1j), TypeError, "must be float, not c128"),
        (T, 1, object(), TypeError, "is an object"),
        (T, np.ones(2), np.ones(2, object), TypeError, "elements of type object"),
        (T, np.ones(2), np.array(["a"]), TypeError, "elements of type .U1"),
        (T, np.ones(2), np.ma.ones(2), TypeError, "masked array"),
        (T, (1, 2), (1, {2}), TypeError, "is a set"),
        (T, (np.ones(2),), (np.ones(2, ">f8"),), TypeError, "big-endian"),
    ],
)
def test_a_wrong_argument_names_its_parameter(device, annotation, good, bad, error, complaint):
    kernel, out = annotated(mark, annotation, device), np.zeros(2)
    kernel[1](out, good)
    with pytest.raises(error, match=rf"mark: argument 'value(\[\d\])?' .*{complaint}"):
        kernel[2](out, bad)
    assert out.tolist() == [1, 0]


def test_an_empty_launch_still_checks_its_arguments(device):
    with pytest.raises(TypeError, match="'value'"):
        annotated(store, int, device)[0](np.zeros(1), 0.5)


def test_a_bare_parameter_keeps_its_arguments_type(device):
    @lw.kernel(device=device, math="exact")
    def triple(out, value: T):
        out[lw.index()] = value + value + value

    out = np.zeros(1)
    for value in (0.1, np.float32(0.1), 2**40, 3, np.int32(-9), 0.1):
        triple[1](out, value)
        assert out[0] == float(value + value + value)


def test_none_and_functions(device):
    @lw.kernel(device=device)
    def apply(x, function=None, weights: lw.Array1[float] = None):
        i = lw.index()
        if function is not None:
            x[i] = function(x[i])
        if weights is not None:
            x[i] *= weights[i]

    x = np.array([4.0, 9.0])
    apply[2](x)
    apply[2](x, np.sqrt)
    apply[2](x, lambda v: v + 1, np.array([10.0, 100.0]))
    apply[2](x, lambda v: v - 1, weights=None)
    assert x.tolist() == [29, 399]


def test_a_const_is_compiled_once_for_each_value(compilations):
    kernel, out = annotated(store, lw.Const[float], "cpu"), np.zeros(1)
    for text in ("1.5", "0.0", "-0.0", "nan") * 3:
        kernel[1](out, float(text))
        assert str(out[0]) == text
    assert len(compilations) == 4


def test_annotations_as_strings(device, write, load):
    path = write(
        "postponed.py",
        """
        def make():
            Element = lw.f32

            @lw.kernel
            def fill(out: lw.Array1[Element], value: Element, unused: OnlyForCheckers = 0):
                out[lw.index()] = value * 3

            return fill

        @lw.kernel
        def misspelt(out: lw.Array1[lw.float32]):
            pass
        """,
    )
    path.write_text("from __future__ import annotations\n" + path.read_text())
    module, out = load(path), np.zeros(1, np.float32)
    with lw.use(device):
        module.make()[1](out, 0.3)
        assert out[0] == np.float32(0.3) * 3
        with pytest.raises(TypeError, match=r"'out' must be a 1-D array of f32"):
            module.make()[1](np.zeros(1), 0.3)
        with pytest.raises(lw.CompileError, match=r"annotation of 'out'.*float32"):
            module.misspelt[1](out)


def copy(source, target):
    i = lw.index()
    target[i] = source[i]


@pytest.mark.parametrize("launched_before", [False, True])
def test_a_read_only_array_can_be_read_but_not_written(device, launched_before):
    kernel, source, target = lw.kernel(copy, device=device), np.ones(3), np.zeros(3)
    source.flags.writeable = False
    if launched_before:
        kernel[1](source, target)
    target.flags.writeable = False
    for _ in range(2):
        with pytest.raises(ValueError, match=r"'target'.*read-only"):
            kernel[3](source, target)
    assert target.tolist() == [launched_before, 0, 0]
    target.flags.writeable = True
    kernel[3](source, target)
    assert target.tolist() == [1, 1, 1]


@pytest.mark.parametrize("target", [bytes(3), np.broadcast_to(np.uint8(0), 3)], ids=type)
def test_other_read_only_memory(device, target):
    with pytest.raises(ValueError, match=r"'target'.*read-only"):
        lw.kernel(copy, device=device)[3](b"abc", target)
    assert [*target] == [0, 0, 0]


def test_a_read_only_array_inside_a_struct(device):
    @lw.kernel(device=device)
    def move(pair: Pair):
        pair.target[lw.index()] = pair.source[lw.index()]

    pair = Pair(np.ones(2), np.zeros(2))
    move[1](pair)
    pair.target.flags.writeable = False
    with pytest.raises(ValueError, match=r"pair\.target.*read-only"):
        move[2](pair)
    assert pair.target.tolist() == [1, 0]
