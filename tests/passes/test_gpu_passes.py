"""What kernels become for a GPU. That it keeps their meaning is for the execution tests."""

import operator

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.launches import Header
from lanewise.analysis.alignment import Alignments
from lanewise.ir import types
from lanewise.ir.nodes import walk
from lanewise.library.doubles import f32_to_f64_bits, f64_bits_to_f32
from tests.compiler.support import find, module, named
from tests.passes.support import CUDA, F1, I1, layout, lowered


def saxpy(a: float, x: F1, y: F1):
    i = lw.index()
    y[i] = a * x[i] + y[i]


def test_a_small_launch_computes_in_32_bits_and_has_no_double():
    body = lowered(saxpy, checks=False)
    computed = [op for op in walk(body) if op.code.name not in ("convert", "address", "hardware")]
    assert {op.type for op in computed} <= {types.I32, types.F32, types.BOOL, types.VOID}
    assert layout(saxpy).singles == (Header.INPUTS,)


def test_alignment_survives_a_loop_that_keeps_it():
    text = """
    loop ^0 i64(0), i64(0) as (%a: i64, %b: i64) {
      %p: global = address %base, %a, i64(1)
      store %p, u8(0)
      %c: i64 = add %a, i64(8)
      %d: i64 = add %b, %n
      continue ^0 %c, %d
    }
    """
    made = module("%base: global, %n: i64", text)
    known = Alignments(made.kernel.body, {named(made, "base"): 16})
    (address,) = find(made.kernel.body, "address")
    assert [known.of(v) for v in (named(made, "a"), named(made, "b"), address)] == [8, 1, 8]


def test_too_many_arguments_are_refused_in_the_users_terms():
    def total(numbers, y):
        y[0] = sum(numbers)

    with pytest.raises(lw.CompileError, match=r"arguments take \d+ bytes, but the cuda device"):
        lw.kernel(total).compile((1,) * 600, np.zeros(1), target=CUDA)


def test_a_double_s_bits_are_worked_out_as_numpy_does():
    rng = np.random.default_rng(0)
    edges = [0, 1, 2, 0x7FFFFF, 0x800000, 0x7F7FFFFF, 0x7F800000, 0x80000000, 0xFF800000]
    words = [*edges, *rng.integers(0, 2**23, 200), *rng.integers(0, 0x7F800000, 200)]
    singles = np.array(words, np.uint32).view(np.float32)
    doubles = singles.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        halfway = (doubles + np.nextafter(singles, np.float32(np.inf))) / 2
        near = [np.nextafter(halfway, way) for way in (0, np.inf)]
        wide = np.concatenate([doubles, halfway, *near, -halfway, [1e-300, 5e-324, 1e39, np.nan]])
        rounded = wide.astype(np.float32)

    @lw.kernel
    def apply(function, x, y):
        y[lw.index()] = function(x[lw.index()])

    bits, back = np.zeros(len(singles), np.uint64), np.zeros_like(rounded)
    apply[len(bits)](f32_to_f64_bits, singles, bits)
    apply[len(back)](f64_bits_to_f32, wide.view(np.uint64), back)
    assert bits.tolist() == doubles.view(np.uint64).tolist()
    assert back.view(np.uint32).tolist() == rounded.view(np.uint32).tolist()


@lw.native(cuda="threadIdx.x & 31")
def own_lane() -> lw.i32:
    return lw.warp.lane()


@lw.native(cuda="(__threadfence(), 0)")
def own_fence() -> lw.i32:
    lw.atomic.fence()
    return 0


def test_a_snippet_may_differ_between_lanes_and_may_order_memory():
    def some(y: I1):
        if own_lane() < 5:
            y[0] = lw.warp.reduce(lw.i32(1), operator.add)

    def again(x: I1):
        before = x[0]
        own_fence()
        x[1] = x[0] - before

    body = lowered(some, group=32, checks=False)
    assert [op in body for op in find(body, "warp_reduce")] == [True]
    assert len(find(lowered(again, checks=False), "load")) == 2


@pytest.mark.parametrize(("n", "whole"), [(4, True), (24, False)])
def test_loops_over_local_arrays_are_unrolled_only_if_those_can_be_registers(n, whole):
    def square(y: F1):
        m, r = lw.local((n, n), lw.f32), lw.local((n, n), lw.f32)
        m[lw.index(), 0] = y[0]
        for i in range(n):
            for j in range(n):
                for k in range(n):
                    r[i, j] += m[i, k] * m[k, j]
        y[1] = r[0, lw.index()]

    source = lw.kernel(square).compile(target=CUDA).source
    assert (source.count("#pragma unroll") == source.count("for (;;)")) == whole
    assert whole or source.count("#pragma unroll") <= 1
