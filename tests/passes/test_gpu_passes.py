"""What kernels become for a GPU. That it keeps their meaning is for the execution tests."""

import operator
import struct

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.launches import Header
from lanewise.analysis.alignment import Alignments
from lanewise.ir import formulas, types
from lanewise.ir.nodes import walk
from lanewise.library.doubles import f32_to_f64_bits, f64_bits_to_f32
from tests.compiler.support import find, module, named, stage

F1, I1 = lw.Array1[lw.f32], lw.Array1[lw.i32]
CUDA = "cuda:sm_90"


def lowered(function, *arguments, target=CUDA, **options):
    return stage(function, *arguments, target=target, **options)


def layout(function, *arguments, target=CUDA, **options):
    compiled = lw.kernel(function, **options).compile(*arguments, target=target)
    return compiled._compilation.artefact.layout


def saxpy(a: float, x: F1, y: F1):
    i = lw.index()
    y[i] = a * x[i] + y[i]


def test_a_small_launch_computes_in_32_bits_and_has_no_double():
    body = lowered(saxpy, checks=False)
    computed = [op for op in walk(body) if op.code.name not in ("convert", "address", "hardware")]
    assert {op.type for op in computed} <= {types.I32, types.F32, types.BOOL, types.VOID}
    assert layout(saxpy).singles == (Header.INPUTS,)


def test_a_float_that_is_needed_whole_stays_a_double():
    def fill(a: float, y: lw.Array1[lw.f64]):
        y[lw.index()] = a

    assert layout(fill).singles == ()


@pytest.mark.parametrize(("math", "fused"), [("exact", 0), ("fused", 1), ("fast", 1)])
def test_a_product_is_fused_only_where_the_mode_allows(math, fused):
    assert len(find(lowered(saxpy, math=math), "fma")) == fused


def tiles(x: F1, y: F1):
    tile, own = lw.group.shared(64, lw.f32), lw.group.thread()
    total = lw.f32(0)
    for start in range(0, len(y), 64):
        tile[own] = x[start + own] + y[start + own]
        lw.group.barrier()
        total += tile[63 - own]
        lw.group.barrier()
    y[lw.index()] = total


def test_checks_before_a_barrier_share_one_vote_that_takes_its_place():
    body = lowered(tiles, group=64)
    assert len(find(body, "call")) >= 3
    assert (len(find(body, "barrier_any")), len(find(body, "barrier"))) == (1, 1)


def test_without_checks_there_is_no_vote():
    body = lowered(tiles, group=64, checks=False)
    assert (len(find(body, "barrier_any")), len(find(body, "barrier"))) == (0, 2)


def test_a_check_that_all_threads_fail_together_needs_no_vote():
    def first(x: F1, y: F1):
        value = x[lw.group.id()]
        lw.group.barrier()
        y[lw.index()] = value

    assert not find(lowered(first, group=64), "barrier_any")


def sums(x: I1, y: I1):
    y[lw.index()] = lw.warp.reduce(x[lw.index()], operator.add)


@pytest.mark.parametrize(
    ("target", "reductions", "shuffles"),
    [(CUDA, 1, 0), ("cuda:sm_75", 0, 5), ("rocm:gfx942", 0, 6)],
)
def test_a_whole_warp_reduces_with_what_the_target_has(target, reductions, shuffles):
    body = lowered(sums, group=64, target=target)
    assert (len(find(body, "warp_reduce")), len(find(body, "shuffle"))) == (reductions, shuffles)
    assert not find(body, "local"), "a failed check must not make the warp run under flags"


def test_a_ballot_before_a_break_is_reached_by_the_whole_warp():
    def rounds(x: I1, y: lw.Array1[lw.u64]):
        i = lw.index()
        for k in range(100):
            if k == x[i]:
                y[i] = lw.warp.active()
                break

    (loop,) = find(lowered(rounds, group=32, checks=False), "loop")
    ballots = find(loop.regions[0], "ballot")
    assert len(ballots) == 2 and all(ballot in loop.regions[0] for ballot in ballots)


def test_a_return_after_the_last_barrier_leaves_the_loop_before_it_alone():
    def trimmed(x: F1, y: F1):
        tiles(x, y)
        if lw.index() >= len(x):
            return
        x[lw.index()] = 0

    assert not find(lowered(trimmed, group=64), "local")


def copy(x, y):
    y[lw.index()] = x[lw.index()]


@pytest.mark.parametrize(("offset", "loads"), [(0, 1), (8, 1), (1, 8)])
def test_only_a_misaligned_access_is_split(offset, loads):
    x = np.zeros(11, np.float64).view(np.uint8)[offset : offset + 80].view(np.float64)
    assert len(find(lowered(copy, x, np.zeros(10)), "load")) == loads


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


@pytest.mark.parametrize("n", [0, 1, 7, 1000, 10**9])
def test_the_host_gives_a_shared_array_the_room_that_its_arguments_ask_for(n):
    def scratch(n: int, y: F1):
        tile = lw.group.shared((n + 1, 3), lw.f32)
        tile[n, lw.group.thread()] = 1
        lw.group.barrier()
        y[lw.index()] = tile[n, 0]

    words = struct.pack(f"{Header.INPUTS + 1}q", *[0] * Header.INPUTS, n)
    wanted = min(-(-(n + 1) * 12 // 16) * 16, 227 * 1024)
    assert formulas.evaluate(layout(scratch, group=3).shared, words) == wanted


def test_a_loop_that_waits_on_memory_watches_for_failures():
    def wait(flags: I1):
        while lw.atomic.load(flags, lw.index()) == 0:
            pass

    def loads_in_each_loop(**options):
        loops = find(lowered(wait, **options), "loop")
        return {len(find(loop.regions[0], "atomic_load")) for loop in loops}

    assert (loads_in_each_loop(), loads_in_each_loop(checks=False)) == ({2}, {1})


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


def test_local_arrays_have_the_same_limit_as_on_the_cpu():
    def large(y: F1):
        a, b = lw.local(50_000, lw.f32), lw.local(50_000, lw.f32)
        y[0] = a[lw.index()] + b[lw.index()]

    with pytest.raises(lw.CompileError, match="a thread may have 262,144"):
        lowered(large)
