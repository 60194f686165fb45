"""Syntax and annotations that came after Python 3.11. Each test skips on the versions before."""

import math
import sys

import numpy as np
import pytest

import lanewise as lw


def since(minor):
    return pytest.mark.skipif(sys.version_info < (3, minor), reason=f"needs Python 3.{minor}")


@pytest.fixture
def module(write, load):
    return lambda text: load(write("modern.py", text))


def result(kernel, device, *arguments):
    kernel.options(device=device)[3](out := np.zeros(3, np.float32), *arguments)
    return out.tolist()


@since(12)
def test_type_parameters(module, device):
    made = module("""
        @lw.struct
        class Pair[T]:
            first: T
            rest: lw.Fixed[T, 2]

        def twice[T](x: T) -> T:
            return x + x

        @lw.kernel
        def fill[T](out: lw.Array1[T], pairs: lw.Array1[Pair[lw.i16]]):
            def inner[U](x: U) -> U:
                return twice(x)

            i = lw.index()
            out[i] = inner(int(pairs[i].rest[1]))
    """)
    pairs = np.array([(0, (0, k)) for k in (4, 5, 6)], lw.dtype(made.Pair[lw.i16]))
    assert pairs.itemsize == 6
    assert result(made.fill, device, pairs) == [8, 10, 12]


@since(12)
@pytest.mark.parametrize("heading", ["", "from __future__ import annotations\n"])
@pytest.mark.parametrize("annotation", ["Floats", "Row[lw.f32]", "Again[Single]", "Floats | None"])
def test_an_alias_means_what_it_stands_for(tmp_path, load, heading, annotation):
    (tmp_path / "aliases.py").write_text(f"""{heading}import lanewise as lw
type Single = lw.f32
type Floats = lw.Array1[Single]
type Row[T] = lw.Array1[T]
type Again[T] = Row[T]
type Count = lw.Const[int]

@lw.struct
class Step:
    size: Single

@lw.kernel
def fill(out: {annotation}, count: Count, step: Step):
    out[lw.index()] = len((0,) * count) * step.size
""")
    made = load(tmp_path / "aliases.py")
    assert type(made.Step(2).size) is np.float32
    assert result(made.fill, "cpu", 4, made.Step(2)) == [8] * 3
    with pytest.raises(TypeError, match=r"'out'.*f32.*f64"):
        made.fill[3](np.zeros(3), 4, made.Step(2))


@since(14)
def test_deferred_annotations_may_name_what_comes_later_or_never(module, device):
    made = module("""
        from typing import TYPE_CHECKING, NamedTuple

        if TYPE_CHECKING:
            from elsewhere import Scale

        class Settings:
            scale: Scale
            OFFSET = 1

        def make(element):
            @lw.kernel
            def fill(out: lw.Array1[element], step: Step, scale: Scale):
                out[lw.index()] = lw.index() * step.size * scale + Settings.OFFSET

            return fill

        fill = make(lw.f32)

        class Step(NamedTuple):
            size: int
    """)
    assert result(made.fill, device, made.Step(2), 3) == [1, 7, 13]
    with pytest.raises(TypeError, match=r"'out'.*f32.*f64"):
        made.fill.options(device=device)[3](np.zeros(3), made.Step(2), 3)
    with pytest.raises(TypeError, match=r"'step'.*Step"):
        result(made.fill, device, 2, 3)


@since(14)
def test_a_field_whose_type_is_missing_is_named(module):
    with pytest.raises(TypeError, match=r"cannot read the type of Ball\.spin.*Spin"):
        module("@lw.struct\nclass Ball:\n    radius: lw.f32\n    spin: Spin\n")


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("type Single = lw.f32", marks=since(12)),
        pytest.param("print(t'{out[0]}')", marks=since(14)),
        pytest.param("out[0] = sum(*pair for pair in ((1, 2), (3, 4)))", marks=since(15)),
    ],
)
def test_newer_syntax_that_kernels_lack_is_refused_at_its_line(module, line):
    with pytest.raises(lw.CompileError) as caught:
        result(module(f"@lw.kernel\ndef fill(out):\n    {line}\n").fill, "cpu")
    assert line in str(caught.value)


@since(15)
def test_a_lazy_import_is_resolved_by_the_kernel_that_first_uses_it(module, device):
    made = module("""
        lazy import operator
        lazy from math import floor

        @lw.kernel
        def fill(out):
            out[lw.index()] = operator.neg(floor(lw.index() * 1.5))
    """)
    assert result(made.fill, device) == [0, -1, -3]


@pytest.mark.skipif("free-threading" not in sys.version, reason="needs a free-threaded Python")
def test_a_launch_leaves_the_gil_off(python):
    program = """if True:
        import sys, numpy as np, lanewise as lw
        print(lw.algorithms.reduce(np.arange(10)), sys._is_gil_enabled())
    """
    assert python("-c", program) == "45 False"


@since(15)
@pytest.mark.parametrize("cls", [np.float32, np.float64])
def test_the_newer_functions_of_math(cls):
    @lw.kernel
    def apply(x, out):
        i = lw.index()
        out[i, 0], out[i, 1] = math.isnormal(x[i]), math.issubnormal(x[i])
        out[i, 2], out[i, 3] = math.fmax(x[i], 1.0), math.fmin(1.0, x[i])

    least = np.finfo(cls).smallest_normal
    x = np.array([0, -least / 2, least, -3, np.inf, np.nan], cls)
    apply[len(x)](x, out := np.zeros((len(x), 4), cls))
    assert out[:, :2].T.tolist() == [[0, 0, 1, 1, 0, 0], [0, 1, 0, 0, 0, 0]]
    assert np.array_equal(out[:, 2:].T, [np.fmax(x, 1), np.fmin(x, 1)])
