"""`kernel.compile`."""

import struct

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir import ops
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import print_module

ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


@lw.kernel
def saxpy(a: float, x: lw.Array1[lw.f32], y: lw.Array1[lw.f32]):
    i = lw.index()
    y[i] = a * x[i] + y[i]


@lw.kernel
def lookup(table, places, out, repeats: lw.Const[int] = 1):
    i, j = lw.index2()
    out[i, j] = table[places[i, j]] * repeats


@lw.struct
class Particle:
    position: lw.vec3
    mass: lw.f32


def test_annotations_types_and_values_give_the_same_code():
    x, y = np.ones((2, 100), np.float32)
    expected = saxpy.compile().source
    assert saxpy.compile(float, lw.Array1[lw.f32], lw.Array1[lw.f32]).source == expected
    assert saxpy.compile(2.0, x, y).source == expected
    assert saxpy.compile(float, x, lw.Array1[lw.f32]).source == expected
    assert (y == 1).all()


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_the_index_call_decides_the_rank_of_an_axis_that_is_named_before_it(axis):
    def extent(out: lw.Array2[lw.i64]):
        size = lw.grid.size(axis)
        out[lw.index2()] = size

    module = parse_module(lw.kernel(extent).compile().ir("portable"))
    assert module.rank == 2
    assert [op.attr for op in module.operations() if op.code is ops.GRID_SIZE] == [axis % 2]


def test_the_rank_is_one_without_an_index_call_and_the_first_calls_with_two():
    with pytest.raises(lw.CompileError, match="rank 1 has no axis 1"):
        lw.kernel(lambda: print(lw.grid.size(1))).compile()
    with pytest.raises(lw.CompileError, match="rank 2 needs an axis"):
        lw.kernel(lambda: print(lw.grid.size(), lw.index2())).compile()
    with pytest.raises(TypeError, match=r"lw\.index3"):
        lw.kernel(lambda: print(lw.index2(), lw.index3())).compile()


def test_each_stage_of_ir_can_be_read_back():
    compiled = saxpy.compile()
    texts = [compiled.ir(stage=stage) for stage in ("frontend", "portable", "optimised", "lowered")]
    assert [print_module(parse_module(text)) for text in texts] == texts
    assert compiled.ir() == compiled.ir("optimized") == texts[2] != texts[0]
    with pytest.raises(ValueError, match=r"no stage 'final'.*frontend"):
        compiled.ir("final")


@pytest.mark.parametrize(
    ("level", "machine", "register"),
    [
        ("baseline", "x86_64", "%xmm"),
        ("avx2", "x86_64", "%ymm"),
        ("avx512", "x86_64", "%zmm"),
        ("neon", "aarch64", ".4s"),
    ],
)
def test_any_target_compiles_on_any_machine(level, machine, register):
    compiled = saxpy.compile(target=f"cpu:{level}")
    assert " x float>" in compiled.source
    assembly = compiled._assembly()
    assert register in assembly
    assert not any(wider in assembly for wider in ("%ymm", "%zmm") if wider > register > ".")
    if compiled.binary.startswith(b"\x7fELF"):
        assert struct.unpack_from("<H", compiled.binary, 18) == (ELF_MACHINES[machine],)
    assert compiled.binary != saxpy.options(checks=False).compile(target=f"cpu:{level}").binary


@pytest.mark.parametrize(
    ("target", "error", "complaint"),
    [
        ("cpu:avx3", lw.DeviceError, "baseline, avx2, avx512, neon"),
        ("tpu", lw.DeviceError, "no compiler for 'tpu'"),
        (None, TypeError, "a target is a name"),
    ],
)
def test_a_bad_target(target, error, complaint):
    with pytest.raises(error, match=complaint):
        saxpy.compile(target=target)


def test_explain_marks_the_lines():
    text = lookup.compile(lw.Array1[lw.f32], lw.Array2[lw.i32], lw.Array2[lw.f32]).explain()
    assert text.startswith("lookup: ")
    notes = text.partition("out[i, j] = table[places[i, j]] * repeats\n")[2]
    assert all(note in notes for note in ("gather", "vector store", "check kept (IndexError)"))


def test_consts_come_from_the_arguments_or_the_first_signature():
    types = (lw.Array1[lw.f32], lw.Array2[lw.i32], lw.Array2[lw.f32])
    given = lookup.compile(*types, 37).ir()
    assert "37" in given
    assert lookup.options(signatures=[(*types, 37)]).compile().ir() == given


def test_structs_and_tuples_as_types():
    @lw.kernel
    def weigh(particles: lw.Array1[Particle], like: Particle, scales: tuple[lw.f32, int]):
        particles[lw.index()].mass = like.mass * scales[0] + scales[1]

    like = Particle(lw.vec3[lw.f32](0.0), 1.0)
    values = np.zeros(9, lw.dtype(Particle)), like, (lw.f32(2), 3)
    assert weigh.compile().ir() == weigh.compile(*values).ir()


@pytest.mark.parametrize(
    ("kernel", "given", "complaint"),
    [
        (lookup, (), "needs a type or a value for 'table'"),
        (lookup, (lw.Array1[lw.f32],) * 3 + (int,), "'repeats'"),
        (saxpy, (float,), "missing.*'x'"),
        (saxpy, (float, lw.Array1[lw.f64], lw.Array1[lw.f32]), "'x' must be a 1-D array of f32"),
        (saxpy, (float, lw.Array[lw.f32], lw.Array1[lw.f32]), "'x'.*needs a rank and an element"),
    ],
)
def test_bad_types(kernel, given, complaint):
    with pytest.raises(TypeError, match=complaint):
        kernel.compile(*given)
