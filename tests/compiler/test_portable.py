"""The facade's two halves, and the IR text between them."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.facts import CONTIGUOUS, SMALL
from lanewise.compiler import facade
from lanewise.compiler.portable import warp_size_of
from lanewise.compiler.trace import Trace
from lanewise.declaration.targets import named_target
from lanewise.launch.compiled import portable_for
from lanewise.passes import pipelines
from tests.compiler.support import launch_from_text
from tests.families import CASES

TARGETS = ["cpu:avx2", "cuda:sm_90", "rocm:gfx942", "opencl", "metal", "spirv"]
FAMILIES = sorted({case.family for case in CASES})
CPU, CUDA = named_target("cpu"), named_target("cuda")


def portable(function, *given, lanes=32, **options):
    kernel = lw.kernel(**options)(function)
    return portable_for(kernel._declaration, given, lanes)


def outcome(kernel, facts, target):
    try:
        made = facade.lower(kernel, facts, target)
    except (lw.CompileError, ValueError) as error:
        return str(error)
    return made.source, made.artefact._replace(guards=(), warnings=())


def check_text_gives_the_same_code(case, target):
    made = portable(case.function, *case.arguments(), lanes=warp_size_of(target), **case.options)
    text, facts = made.text(), made.facts(target)
    assert outcome(text, facts, target) == outcome(made, facts, target), case.name
    assert made.text() == text, "finishing must leave the portable form as it was"


@pytest.mark.parametrize("family", FAMILIES)
def test_finishing_from_text_gives_the_same_code(family):
    cases, turn = [case for case in CASES if case.family == family], FAMILIES.index(family)
    for number, case in enumerate([cases[0], cases[len(cases) // 2], cases[-1]]):
        check_text_gives_the_same_code(case, named_target(TARGETS[(turn + 2 * number) % 6]))


def _scale(x, y, n, k):
    i, j = lw.index2()
    y[i, j] = x[j] * n + k


def test_the_usual_facts_are_those_of_ordinary_arguments():
    given = np.zeros(64, np.float32), np.zeros((64, 64)), 3, np.int32(2)
    made = portable(_scale, *given)
    small = SMALL | CONTIGUOUS
    assert made.usual_facts(CPU).inputs == (small, small, SMALL, 0)
    for target in (CPU, CUDA):
        assert facade.read_portable(made.text()).usual_facts(target) == made.facts(target)
    assert made.written == (False, True, False, False)


def test_the_general_variant_takes_any_strides(monkeypatch):
    launch_from_text(monkeypatch)
    x, y = np.arange(30.0)[::-3], np.zeros((10, 4)).T
    lw.kernel(_scale, device="cpu")[y.shape](x, y, 2**40, 1)
    np.testing.assert_array_equal(y, np.broadcast_to(x * 2**40 + 1, y.shape))


def test_only_a_kernel_that_reads_the_warp_size_is_tied_to_it():
    def sums(x: lw.Array1[lw.f32]):
        x[lw.index()] = lw.warp.reduce(x[lw.index()], lambda a, b: a + b)

    def sized(x: lw.Array1[lw.f32]):
        x[lw.index()] = lw.warp.size()

    def numbered(x: lw.Array1[lw.f32]):
        x[lw.index()] = lw.warp.lane()

    wide = named_target("rocm:gfx942")
    assert portable(sums, group=64).text() == portable(sums, lanes=64, group=64).text()
    for function in (sized, numbered):
        made = portable(function, group=64)
        assert made.origin.warp_size == 32
        with pytest.raises(
            lw.CompileError, match="for warps of 32 lanes, but this target's have 64"
        ):
            facade.lower(made.text(), made.usual_facts(wide), wide)


def test_text_remembers_where_an_f64_was_named():
    def _widen(x: lw.Array1[lw.f32]):
        x[lw.index()] = lw.f64(x[lw.index()]) / 3

    made, metal = portable(_widen), named_target("metal")
    with pytest.raises(lw.CompileError, match=r"(?s)has no doubles.*in _widen.*lw\.f64\(x"):
        facade.lower(made.text(), made.usual_facts(metal), metal)


def test_renamed_files_leave_no_trace_of_this_machine():
    def root(x):
        return math.log(lw.f64(x)) + lw.vec2(x, x).length()

    def roots(x: lw.Array1[lw.f32]):
        x[lw.index()] = root(x[lw.index()])

    made = portable(roots, math="exact")
    moved = made.relocated(lambda where: where._replace(file=Path(where.file).name))
    code = facade.lower(moved, made.usual_facts(CUDA), CUDA)
    assert '"test_portable.py"' in code.source
    for folder in (Path(__file__).parent, Path(lw.__file__).parent):
        assert str(folder) not in moved.text() + code.source + repr(code.artefact.sites)
    assert __file__ in made.text()


@pytest.mark.parametrize("checks", [True, False])
def test_text_from_the_frontend_keeps_the_checks_option(checks):
    kernel, trace = lw.kernel(_scale, checks=checks), Trace(locations=True)
    given = lw.Array1[lw.f32], lw.Array2[lw.f32], int, lw.i32
    made = portable_for(kernel._declaration, given, 32, trace)
    code = facade.lower(trace.stages["frontend"], made.usual_facts(CPU), CPU)
    assert bool(code.artefact.sites) == checks
    assert code.source == facade.lower(made, made.usual_facts(CPU), CPU).source


def test_shared_arrays_without_locations_stay_apart():
    def two(x: lw.Array1[lw.f32]):
        a, b = lw.group.shared(64, lw.f32), lw.group.shared(64, lw.f32)
        a[0], b[0] = 1, 2
        lw.group.barrier()
        x[0] = a[0] + b[0]

    text = lw.kernel(two, group=64).compile().ir("frontend")
    assert facade.read_portable(text).text().count("= shared") == 2


def test_a_kernel_as_deep_as_the_frontend_takes_is_read_back(tmp_path):
    arms = "".join(f"    elif x[0] == {k}:\n        x[{k}] = 1\n" for k in range(1, 190))
    head = "def deep(x: lw.Array1[lw.i32]):\n    if x[0] < 0:\n        return\n"
    (tmp_path / "deep.py").write_text(f"import lanewise as lw\n{head}{arms}")
    text = portable(runpy.run_path(tmp_path / "deep.py")["deep"]).text()
    assert facade.read_portable(text).text() == text


def test_a_fault_is_told_from_a_misuse_whatever_its_message(monkeypatch):
    def index(a):
        a[lw.index()] = 1

    def broken(module, context):
        raise IndexError("index out of range")

    monkeypatch.delenv("LANEWISE_VERIFY")
    with pytest.raises(TypeError, match=r"^index: argument 'a' is a set"):
        portable(index, {1})
    monkeypatch.setattr(pipelines, "PORTABLE", (broken,))
    with pytest.raises(lw.CompileError, match="failed on index, which is a bug in Lanewise"):
        portable(index, np.zeros(4))
