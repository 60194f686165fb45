"""Kernels with array operations are specialised on small extents, and no others are."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import as_strided

import lanewise as lw
from lanewise.abi import extents
from lanewise.abi.facts import array_facts, implies
from lanewise.abi.host_layout import Plan
from lanewise.capture.guards import Guard, expect
from lanewise.compiler.artefact import Artefact
from lanewise.devices.gpu import layouts
from lanewise.launch import variants
from lanewise.launch.native import NativeLauncher, load
from lanewise.launch.plans import PlanWriter


def random_arrays(count):
    rng = np.random.default_rng(5)
    for _ in range(count):
        size, rank = int(rng.choice([1, 4, 8])), rng.integers(0, extents.AXES + 2)
        shape = rng.choice([0, 1, 1, 2, 3, 3, 8, extents.MAX_EXTENT, extents.MAX_EXTENT + 1], rank)
        strides = [size * int(np.prod(shape[axis + 1 :])) for axis in range(rank)]
        strides = [s if rng.random() < 0.85 else int(rng.choice([0, -s, 2 * s])) for s in strides]
        yield as_strided(np.zeros(1, f"u{size}"), shape.tolist(), strides)


def launcher_accepts(data, facts, mask):
    """Run a plan for these facts on an empty shape, so the array's memory is never touched."""
    path = (("argument", 0),)
    guards = (Guard(path, expect(data, dynamic=True), True),)
    artefact = Artefact(*[None] * len(Artefact._fields))._replace(
        guards=guards, facts=(facts,), written=(False,), extent_masks=(mask,)
    )
    writer = PlanWriter({path: data}, 1)
    writer.guard_all(artefact)
    assert load()
    (launcher := NativeLauncher()).plans = [writer.finish({Plan.SMALL_GRID: 1}, (1,), None)]
    return launcher.call(0, data) is None


def test_the_native_launcher_finds_the_same_facts_as_python():
    for number, data in enumerate(random_arrays(300)):
        facts, other = (
            array_facts(data) | extents.extent_facts(data),
            extents.at(0, 1) << number % 48,
        )
        assert launcher_accepts(data, facts, extents.EVERY_FACT), (data.shape, data.strides)
        assert not launcher_accepts(data, facts ^ other, extents.EVERY_FACT)
        assert launcher_accepts(data, facts & ~other, extents.EVERY_FACT & ~other)


def test_the_facts_are_true_and_hold_in_a_copy_on_a_gpu():
    for data in random_arrays(300):
        strides = layouts.compact_strides(data)
        for axis, bits in extents.by_axis(extents.extent_facts(data)):
            assert bits & extents.EXTENT == min(data.shape[axis], extents.LONG)
            assert bool(bits & extents.SEVERAL) == (data.shape[axis] > 1)
            if bits & extents.PACKED and data.size:
                later = np.prod(data.shape[data.ndim + axis + 1 :])
                assert data.strides[axis] == strides[axis] == data.itemsize * later


def test_an_extent_implies_only_itself_and_that_it_is_not_broadcast():
    of = {n: extents.extent_facts(np.zeros(n)) for n in (1, 2, 3, 7, 40, 99)}
    assert [n for n in of if implies(of[n], of[3])] == [3]
    assert [n for n in of if implies(of[n], of[99])] == [40, 99]
    assert [n for n in of if implies(of[n], extents.at(0, extents.SEVERAL))] == [2, 3, 7, 40, 99]


def count_variants(function, shapes):
    """Double rows of each shape, and give how many variants there are after each launch."""
    kernel, counts = lw.kernel(function), []
    for shape in shapes:
        a, out = np.arange(np.prod(shape), dtype=float).reshape(shape), np.zeros(shape)
        kernel[shape[0]](a, out)
        assert (out == 2 * a).all(), shape
        counts.append(variants.cache_for(function.__code__).count())
    return counts


def test_only_the_small_extents_that_array_operations_use_make_variants():
    def by_row(a, out):
        out[lw.index()] = 2 * a[lw.index()]

    def by_hand(a, out):
        for k in range(a.shape[1]):
            out[lw.index(), k] = 2 * a[lw.index(), k]

    shapes = [(4, 9), (5, 9), (1, 9), (4, 10), (4, 50), (4, 60), (4, 1)]
    assert count_variants(by_row, shapes) == [1, 1, 1, 2, 3, 3, 4]
    assert count_variants(by_hand, shapes) == [1] * len(shapes)


def test_ever_changing_shapes_stop_being_compiled_for(monkeypatch):
    def by_matrix(a, out):
        out[lw.index()] = 2 * a[lw.index()]

    monkeypatch.setattr(variants, "EXACT_VARIANTS", 2)
    monkeypatch.setattr(variants, "BROADCASTING_VARIANTS", 1)
    shapes = [(3, m, n) for m in (2, 3, 1) for n in (2, 3, 4, 9, 40, 1)]
    assert count_variants(by_matrix, shapes)[:7] == [1, 2, 3, 3, 3, 4, 4]
    assert set(count_variants(by_matrix, shapes)) == {4}


def test_variants_for_extents_do_not_count_towards_the_warning(monkeypatch):
    @lw.kernel
    def total(a, out, times: lw.Const[int]):
        out[0] = times * a.sum()

    monkeypatch.setattr(variants, "RECOMPILE_LIMIT", 2)
    out = np.zeros(1)
    with warnings.catch_warnings(action="error"):
        for length, times in (2, 1), (3, 1), (3, 2):
            total[1](np.ones(length), out, times)
            assert out[0] == length * times


def test_a_signature_of_types_is_for_long_rows():
    @lw.kernel
    def scale(a: lw.Array2[lw.f32], w: lw.Array1[lw.f32], out: lw.Array2[lw.f32]):
        out[lw.index()] = a[lw.index()] * w

    facts = scale.compile()._compilation.facts.inputs
    assert [dict(extents.by_axis(known)) for known in facts] == [
        {-1: extents.SEVERAL | extents.LONG}
    ] * 3
