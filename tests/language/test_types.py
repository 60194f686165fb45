"""The types of parameters, and what annotations mean."""

import array
import subprocess
import sys
from typing import TypeVar

import numpy as np
import numpy.typing as npt
import pytest

import lanewise as lw
from tests.harness import devices, oracle
from tests.harness.data import Data, out
from tests.language.support import THREADS, check, load

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

T = TypeVar("T")


@lw.struct
class Body:
    position: lw.vec3
    mass: lw.f32


def test_the_scalar_types_are_numpys():
    ours = (lw.i8, lw.i16, lw.i32, lw.i64, lw.u8, lw.u16, lw.u32, lw.u64, lw.f16, lw.f32, lw.f64)
    codes = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16", "?"]
    assert [*ours, lw.c64, lw.c128, lw.bool] == [np.dtype(code).type for code in codes]


def test_bf16_is_imported_on_first_use():
    pytest.importorskip("ml_dtypes")
    script = """if True:
        import sys, lanewise as lw
        print("ml_dtypes" in sys.modules, lw.bf16 is sys.modules["ml_dtypes"].bfloat16)
    """
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]


def test_indices_and_shapes_are_weak_ints(device):
    def kernel(x, result):
        i = lw.index()
        result[0, i] = x[i] * i * len(x) * x.shape[0] * x.size * lw.grid.size()
        result[1, i] = (i + x.ndim) * 2**40 + 1

    check(kernel, device, lambda: (Data().between(0, 1, lw.f32), out(lw.f64, 2)))


def test_an_annotated_scalar_is_converted(device):
    @lw.kernel(device=device)
    def kernel(single: lw.f32, real: float, byte: lw.u8, result):
        result[0], result[1], result[2] = single, real * 2**62 * 4, ~byte

    result = np.zeros(3)
    kernel[1](0.1, 3, 1, result)
    assert result.tolist() == [float(lw.f32(0.1)), 3.0 * 2**64, float(~lw.u8(1))]


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "names"),
    [
        (lw.Array1[lw.f32], np.ones(3, lw.f32), np.ones(3), r"(?=.*(f|float)32)(?=.*(f|float)64)"),
        (lw.Array2[lw.u8], np.ones((3, 1), lw.u8), np.ones(3, lw.u8), r"(?=.*2)(?=.*1)"),
        (lw.Array4[lw.u8], np.ones((3, 1, 1, 1), lw.u8), 1.0, "float"),
        (lw.Array[lw.i32], np.ones((3, 2, 2), lw.i32), np.ones(3, lw.u32), "(u|uint)32"),
        (npt.NDArray[lw.f64], np.ones((3, 2)), np.ones(3, lw.i64), "(i|int)64"),
        (lw.Array1[Body], np.ones(3, lw.dtype(Body)), np.ones(3), "Body"),
    ],
)
def test_an_annotated_array_must_match(annotation, good, bad, names, device):
    @lw.kernel(device=device)
    def kernel(samples: annotation, result):
        result[0] = len(samples)

    result = np.zeros(1)
    with pytest.raises(TypeError, match=f"(?s)^(?=.*samples).*?{names}"):
        kernel[1](bad, result)
    assert result[0] == 0
    kernel[1](good, result)
    assert result[0] == len(good)


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


@pytest.mark.parametrize("wrap", [memoryview, OnlyDLPack])
def test_any_buffer_is_written_in_place(wrap, device):
    def kernel(x):
        x[lw.index()] += lw.index()

    storage = array.array("i", [5] * 2 * THREADS)
    lw.kernel(device=device)(kernel)[THREADS](wrap(np.frombuffer(storage, lw.i32)[::2]))
    assert storage.tolist() == [v for k in range(THREADS) for v in (5 + k, 5)]


def test_writing_to_a_read_only_array_is_refused_before_any_thread_runs(compiled_device):
    def clear(view):
        view[0] = 0

    def kernel(first, frozen):
        first[lw.index()] = 1
        clear(frozen[lw.index() :])

    first, frozen = np.zeros(THREADS), np.ones(THREADS)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="frozen"):
        lw.kernel(device=compiled_device)(kernel)[THREADS](first, frozen)
    assert not first.any()


def test_a_const_is_known_at_compile_time(device):
    def kernel(size: lw.Const[int], scale: lw.Const[float], result):
        scratch = lw.local(2 * size, lw.f64)
        scratch[-1] = scale
        result[lw.index()] = len((0, 0) * size) / scratch[2 * size - 1]

    for size, scale in ((1, 0.0), (1, -0.0), (3, 2.0)):
        with np.errstate(divide="ignore"):
            check(kernel, device, lambda size=size, scale=scale: (size, scale, out(lw.f64)))


def test_a_bare_parameter_takes_the_arguments_type(device):
    def kernel(value: T, x: lw.Array1[T], weights, transform, result):
        i = lw.index()
        v = value * x[i]
        if weights is not None:
            v *= weights[i]
        result[i] = v if transform is None else transform(v)

    for value, weights, transform in [
        (lw.f32(0.1), None, None),
        (lw.f64(0.1), np.arange(THREADS) / 3, None),
        (lw.i64(-7), None, abs),
    ]:
        arguments = value, Data().between(1, 9, type(value)), weights, transform
        check(kernel, device, lambda arguments=arguments: (*arguments, out(lw.f64)))


def test_annotations_on_helpers_and_locals_change_nothing(device):
    def helper(v: lw.f32) -> lw.i8:
        tripled: lw.u8 = v * 3
        return tripled

    def kernel(x, result):
        declared: int
        declared = helper(x[lw.index()])
        result[lw.index()] = declared

    check(kernel, device, lambda: (Data().any(lw.f64), out(lw.f64)))


def test_postponed_annotations_work(device):
    module = load("""from __future__ import annotations
import lanewise as lw

@lw.struct
class Gain:
    value: lw.f32

def kernel(gain: Gain, bias: lw.f32, n: lw.Const[int], y: lw.Array1[lw.f64]) -> None:
    y[lw.index()] = gain.value + bias + len((0,) * n)
""")
    y, kernel = np.zeros(THREADS), lw.kernel(device=device)(module.kernel)
    kernel[THREADS](module.Gain(0.1), 0.2, 3, y)
    assert y.tolist() == [float(lw.f32(0.1) + lw.f32(0.2) + 3)] * THREADS
    with pytest.raises(TypeError, match=r"\by\b"):
        kernel[THREADS](module.Gain(0.1), 0.2, 3, y.astype(lw.f32))


def test_a_struct_converts_its_fields_on_the_host_and_is_immutable():
    body = Body(lw.vec3(1.0, 2.0, 3.0), 0.1)
    assert type(body.mass) is type(lw.replace(body, mass=2).mass) is lw.f32
    with pytest.raises(AttributeError):
        body.mass = 1


def test_vectors_load_from_rows_and_nest_in_structs(device):
    def kernel(rows, bodies):
        i = lw.index()
        v = lw.vec3(rows[i])
        x, y, z = bodies[i].position
        rows[i] = v.cross(lw.vec3(z, x, y)) * bodies[i].mass
        bodies[i] = Body(v, v.dot(v))

    rows, bodies = (
        Data().between(0, 9, shape=(THREADS, 3)).astype(lw.f32),
        Data().records(lw.dtype(Body), THREADS),
    )
    table = bodies.view(lw.f32).reshape(THREADS, 4)
    table[:] = table.round()
    new_rows = np.cross(rows, table[:, [2, 0, 1]]) * table[:, 3:]
    new_table = np.column_stack([rows, (rows * rows).sum(axis=1)])
    lw.kernel(device=device, math="exact")(kernel)[THREADS](rows, bodies)
    oracle.assert_same((rows, table), (new_rows, new_table))
