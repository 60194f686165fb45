"""Vectors, on the host and in kernels, against NumPy."""

import math
import operator
import pickle
import re
from typing import TypeVar

import numpy as np
import pytest

import lanewise as lw
from lanewise.declaration.parameters import Parameters
from lanewise.declaration.signatures import launch_requests, requests
from tests.harness import devices
from tests.library.support import run_both

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

sizes = pytest.mark.parametrize(("vec", "n"), [(lw.vec2, 2), (lw.vec3, 3), (lw.vec4, 4)])
OPERATORS = [
    getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod")
]


def rows(n, count=20):
    return np.random.default_rng(n).uniform(-4, 4, (2, count, n)).astype(np.float32)


def element(v):
    (found,) = {type(component) for component in v}
    return found


@sizes
def test_constructor_forms(vec, n):
    values = (1.0, 2.0, 3.0, 4.0)[:n]
    named = dict(zip("xyzw", values, strict=False))
    for make, cls in ((vec, float), (vec[lw.f32], lw.f32), (vec[lw.f64], lw.f64)):
        for v in (make(*values), make(values), make(vec(values)), make(**named)):
            assert (type(v), tuple(v), element(v), len(v)) == (vec, values, cls, n)
    assert element(vec(np.float32(values))) is lw.f32
    assert element(vec[lw.f64](np.float32(values))) is lw.f64
    assert tuple(vec(7.0)) == (7.0,) * n
    assert tuple(lw.replace(vec(values), y=9)) == (1.0, 9.0, *values[2:])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("components", "expected"),
    [
        ((1, 2, 3), int),
        ((1, 2.0, 3), float),
        ((0.1, lw.f64(2), 3), lw.f64),
        ((lw.u8(200), lw.u8(100), 3), lw.u8),
        ((lw.f16(1), 2.0, 3), lw.f16),
        ((lw.i32(1), lw.f32(2), 3), lw.f64),
    ],
)
def test_components_are_promoted_to_one_type(components, expected):
    v = lw.vec3(*components)
    assert element(v) is expected
    assert tuple(v) == tuple(map(expected, components))


def test_layout():
    assert lw.dtype(lw.vec3) == np.dtype([(name, "f4") for name in "xyz"])
    assert lw.sizeof(lw.vec4[lw.f64]) == 32
    assert lw.vec2(np.array([(1, 2)], lw.dtype(lw.vec2))[0]) == lw.vec2(1.0, 2.0)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: lw.vec3(1.0, 2.0), TypeError),
        (lambda: lw.vec3(1.0, 2.0, 3.0, 4.0), TypeError),
        (lambda: lw.vec3(lw.vec2(1.0), 2.0), TypeError),
        (lambda: lw.vec3((1.0, 2.0)), ValueError),
        (lambda: lw.vec3(1.0) + lw.vec2(1.0), TypeError),
        (lambda: lw.vec2(1.0).dot(lw.vec3(1.0)), TypeError),
        (lambda: lw.vec2(1.0).min(lw.vec3(1.0)), TypeError),
        (lambda: lw.vec2(1.0)[2], IndexError),
    ],
)
def test_misuse(mistake, error):
    with pytest.raises(error):
        mistake()


@sizes
def test_arithmetic(vec, n, compiled_device):
    def arithmetic(out, a, b):
        i = lw.index()
        u, v = vec(a[i]), vec(b[i])
        for k, operation in enumerate(operations):
            out[k, 0, i] = tuple(operation(u, v))
            out[k, 1, i] = tuple(operation(u, 1.5))
            out[k, 2, i] = tuple(operation(v.x, u))

    operations = (*OPERATORS, lambda u, v: abs(-u) + (+v))
    a, b = rows(n)
    out, *_ = run_both(
        compiled_device, arithmetic, len(a), np.zeros((7, 3, *a.shape), np.float32), a, b
    )
    expected = [[f(a, b), f(a, 1.5), f(b[:, :1], a)] for f in operations]
    np.testing.assert_array_equal(out, expected)


@sizes
def test_methods(vec, n, compiled_device):
    def methods(numbers, vectors, a, b):
        i = lw.index()
        u, v = vec(a[i]), vec(b[i])
        numbers[i] = u.dot(v), u @ v, u.length(), u.min(), u.max(), u[i % len(u)], u[-1], sum(u)
        vectors[0, i] = u.normalize()
        vectors[1, i] = u.min(v)
        vectors[2, i] = u.max(0.0)
        vectors[3, i] = u.astype(lw.i32)

    a, b = rows(n)
    outputs = np.zeros((len(a), 8), np.float32), np.zeros((4, *a.shape), np.float32)
    numbers, vectors, *_ = run_both(compiled_device, methods, len(a), *outputs, a, b)
    dot, length, i = (a * b).sum(1), np.linalg.norm(a, axis=1), np.arange(len(a))
    expected = [dot, dot, length, a.min(1), a.max(1), a[i, i % n], a[:, -1], a.sum(1)]
    np.testing.assert_allclose(numbers.T, expected, rtol=1e-6, atol=1e-6)
    expected = [a / length[:, None], np.minimum(a, b), np.maximum(a, 0), np.trunc(a)]
    np.testing.assert_allclose(vectors, expected, rtol=1e-6)


def test_cross(compiled_device):
    def cross(out, area, a, b):
        i = lw.index()
        out[i] = lw.vec3(a[i]).cross(lw.vec3(b[i]))
        area[i] = lw.vec2(a[i, :2]).cross(lw.vec2(b[i, 0], b[i, 1]))

    a, b = rows(3)
    out, area, *_ = run_both(
        compiled_device, cross, len(a), np.zeros_like(a), np.zeros_like(a[:, 0]), a, b
    )
    np.testing.assert_array_equal(out, np.cross(a, b))
    np.testing.assert_array_equal(area, out[:, 2])


def test_element_types_in_a_kernel(compiled_device):
    def types(out):
        i = lw.index()
        out[i, 0] = lw.vec3(0.1, i, 2)
        out[i, 1] = lw.vec3(0.1, lw.f64(i), 2)
        out[i, 2] = lw.vec3(i, 7, -7) // 2
        out[i, 3] = lw.vec3(1, 2, i).normalize()
        out[i, 4] = lw.vec3(lw.f64(i)).min(0.1)

    (out,) = run_both(compiled_device, types, 3, np.zeros((3, 5, 3)))
    expected = [[0.1, 2, 2], [0.1, 2, 2], [1, 3, -4], [1 / 3, 2 / 3, 2 / 3], [0.1] * 3]
    np.testing.assert_array_equal(out[2], expected)


Doubles = lw.vec3[lw.f64]
LIGHT = lw.vec3(0.1, 0.2, 0.7)


def test_python_floats_take_the_type_that_they_meet(device):
    def mix(out, singles, doubles, dx):
        single, double = lw.vec3(singles), lw.vec3(doubles)
        out[0] = double + lw.vec3(dx, 0.1, 0)
        out[1] = single + lw.vec3(dx, 0.1, 0)
        out[2] = single * LIGHT.length()
        out[3] = lw.mat3(0.1, 0, 0, 0, dx, 0, 0, 0, 1) @ double
        out[4] = lw.vec3[lw.f64](single.x, 0.1, dx)
        out[5] = Doubles(singles) * 0.1
        out[6] = lw.vec3[lw.f32](z=dx, y=0.1, x=double.x)
        out[7] = lw.mat3[lw.f64](singles, (0.1, dx, 0), LIGHT).y + single

    dx, singles, doubles = 1234567.89, np.float32([0.3, 1, 2]), np.array([0.3, 1, 2])
    out, *_ = run_both(device, mix, 1, np.zeros((8, 3)), singles, doubles, dx)
    expected = [
        np.add(doubles, [dx, 0.1, 0]),
        singles + np.float32([dx, 0.1, 0]),
        singles * math.sqrt(0.1 * 0.1 + 0.2 * 0.2 + 0.7 * 0.7),
        np.multiply(doubles, [0.1, dx, 1]),
        [float(singles[0]), 0.1, dx],
        singles.astype(float) * 0.1,
        np.float32([0.3, 0.1, dx]),
        np.array([0.1, dx, 0]) + singles,
    ]
    assert out.tolist() == [np.asarray(row).tolist() for row in expected]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_python_floats_divide_by_zero_as_any_others_do(device):
    def divide(out, zero):
        out[0] = 1 / lw.vec2(zero, -zero)
        out[1] = lw.vec2(zero).normalize()
        out[2] = lw.mat2(1.0, zero, zero, zero).inverse().y
        out[3] = lw.vec2(1.0) // zero
        out[4] = lw.vec2(1.0) % zero

    out, _ = run_both(device, divide, 1, np.zeros((5, 2)), 0.0)
    inf, nan = np.inf, np.nan
    np.testing.assert_array_equal(out, [[inf, -inf], [nan, nan], [nan, inf], [inf, inf], [nan] * 2])


def test_python_floats_keep_single_precision_code_free_of_doubles():
    @lw.kernel
    def shade(normals: lw.Array2[lw.f32], out: lw.Array2[lw.f32]):
        total = lw.vec3(0.0)
        for row in normals:
            total += LIGHT.normalize() * max(lw.vec3(row).dot(LIGHT), 0.0) / LIGHT.length()
        out[lw.index()] = total

    assert not re.search(r"\b(f64|float)\b", shade.compile().ir(stage="lowered").split("\n", 2)[2])


def test_an_annotation_gives_its_type_to_python_floats(device):
    @lw.kernel(device=device)
    def copy(single: lw.vec3[lw.f32], rows: lw.mat2[lw.f32], bare: lw.vec3, out):
        out[0], out[1], out[2] = single.x, rows.y.x, bare.x

    out = np.zeros(3)
    for _ in range(2):
        copy[1](LIGHT, lw.mat2(0.1), LIGHT, out)
        assert out.tolist() == [float(lw.f32(0.1))] * 2 + [0.1]
    copy[1](Doubles(LIGHT), lw.mat2[lw.f64](0.1), lw.vec3[lw.f32](LIGHT), out)
    assert out.tolist() == [0.1, 0.1, float(lw.f32(0.1))]


def test_python_floats_for_a_typed_vector_are_launched_natively(compiled_device, monkeypatch):
    @lw.kernel(device=compiled_device)
    def copy(
        v: lw.vec3[lw.f32], pair: tuple[lw.vec2[lw.f32], ...], c: lw.Const[lw.vec3[lw.f32]], out
    ):
        out[0], out[1], out[2] = v.x - lw.f32(0.5), pair[1].y - lw.f32(0.5), c.y + c.x

    def launched(x):
        copy[1](lw.vec3(x), (lw.vec2(x),) * 2, lw.vec3(0.0, 0.1, 0.2), out := np.ones(3, "f4"))
        return out.tolist()

    launched(0.25)
    monkeypatch.setattr(Parameters, "bind", None)  # with which the slow path begins
    assert launched(0.5 + 1e-9) == [0, 0, lw.f32(0.1)]


def test_a_bundle_is_built_for_both_kinds_of_a_bare_vector():
    @lw.kernel
    def push(typed: lw.vec2[lw.f32], bare: lw.vec3):
        pass

    def kinds(found):
        return [[element(r.roots[(("argument", k),)]) for k in (0, 1)] for r in found]

    assert kinds(requests(push._declaration)) == [[lw.f32, lw.f32]]
    assert kinds(launch_requests(push._declaration)) == [[lw.f32, lw.f32], [lw.f32, float]]


def test_a_named_type_refuses_what_it_cannot_hold():
    with pytest.raises(OverflowError):
        lw.vec2[lw.u8](1, 300)
    assert pickle.loads(pickle.dumps(Doubles))(1) == lw.vec3(lw.f64(1))


def test_arrays_and_arguments_of_vectors(compiled_device):
    def push(points, shift):
        i = lw.index()
        points[i] = 2.0 * points[i] + shift

    a = rows(3)[0]
    points, _ = run_both(
        compiled_device, push, len(a), a.copy().view(lw.dtype(lw.vec3))[:, 0], lw.vec3(1, 2, 3.0)
    )
    np.testing.assert_array_equal(points.tolist(), 2 * a + np.float32([1, 2, 3]))


T = TypeVar("T")


class Colour(lw.vec3):
    def brightness(self):
        return self.x + self.y + self.z


class Precise(lw.vec2[lw.f64]):
    pass


class MorePrecise(Precise):
    pass


class Open(lw.vec2[T]):
    pass


class Turn(lw.mat2):
    pass


@lw.struct
class Weighted(lw.vec2):
    weight: lw.u8


@pytest.mark.parametrize(
    ("cls", "fields"),
    [
        (Colour, [(name, "f4") for name in "xyz"]),
        (Precise, [(name, "f8") for name in "xy"]),
        (MorePrecise, [(name, "f8") for name in "xy"]),
        (Open, [(name, "f4") for name in "xy"]),
        (Open[lw.i16], [(name, "i2") for name in "xy"]),
        (Turn, [(row, [(name, "f4") for name in "xy"]) for row in "xy"]),
        (Weighted, [("x", "f4"), ("y", "f4"), ("weight", "u1")]),
    ],
)
def test_a_subclass_has_the_layout_of_its_base(cls, fields):
    assert lw.dtype(cls) == np.dtype(fields, align=True)


def test_annotations_may_name_a_subclass(compiled_device):
    @lw.kernel(device=compiled_device)
    def tint(pixels: lw.Array1[Colour], shade: Colour, out: lw.Array1[lw.f32]):
        i = lw.index()
        pixels[i] = pixels[i] * shade
        out[i] = pixels[i].brightness()

    a, out = rows(3)[0], np.zeros(20, np.float32)
    pixels, expected = a.copy().view(lw.dtype(Colour))[:, 0], a * np.float32([1, 2, 4])
    tint[len(a)](pixels, Colour(lw.f32(1), 2, 4), out)
    np.testing.assert_array_equal(pixels.tolist(), expected)
    np.testing.assert_array_equal(out, expected[:, 0] + expected[:, 1] + expected[:, 2])
    assert len([*launch_requests(tint._declaration)]) == 2  # for `shade` in f32, and in floats


def test_misuse_in_a_kernel_is_a_compile_error():
    @lw.kernel(device="cpu")
    def short(out):
        out[0] = lw.vec3(1.0, 2.0).x

    with pytest.raises(lw.CompileError, match="one number for each of its components"):
        short[1](np.zeros(1, np.float32))


def test_an_index_out_of_range_is_caught_in_a_kernel():
    @lw.kernel(device="cpu")
    def pick(out):
        out[lw.index()] = lw.vec2(1.0, 2.0)[lw.index()]

    with pytest.raises(IndexError):
        pick[3](np.zeros(3, np.float32))
