"""That each optimisation happens. That it keeps the meaning is for the execution tests."""

import math
import operator

import numpy as np

import lanewise as lw
from lanewise.abi import cpu_target
from lanewise.backends.cpu import llvm
from lanewise.ir import types
from lanewise.ir.nodes import walk
from lanewise.passes.common.dead_code import eliminate_dead_code
from lanewise.passes.common.simplify import simplify
from tests.compiler.support import find, interior, module, stage

F1, F2, I1 = lw.Array1[lw.f32], lw.Array2[lw.f32], lw.Array1[lw.i32]


def explained(function, *arguments, **options):
    return lw.kernel(function, **options).compile(*arguments, target="cpu:avx2").explain()


def test_a_cheap_branch_becomes_a_select_and_unused_work_goes():
    text = """
    %c: bool = lt %a, i64(0)
    %r: i64, %unused: i64 = if ^0 %c {
      %n: i64 = neg %a
      %m: i64 = mul %a, %a
      exit ^0 %n, %m
    } else {
      exit ^0 %a, %a
    }
    store %p, %r
    """
    body = eliminate_dead_code(simplify(module("%a: i64, %p: global", text))).kernel.body
    assert [op.code.name for op in body] == ["lt", "neg", "select", "store", "return"]


def test_a_loop_that_may_not_end_stays_though_nothing_uses_it():
    made = module("", "loop ^0 {\ncontinue ^0\n}")
    assert find(eliminate_dead_code(simplify(made)).kernel.body, "loop")


def test_a_load_is_forwarded_unless_a_store_may_alias():
    def forwarded(a, b):
        i = lw.index()
        a[i] = 2
        b[i] = a[i] + a[i]

    def aliased(a, b):
        i = lw.index()
        a[i] = 2
        b[i] = 3
        b[i] = a[i]

    assert not find(stage(forwarded, F1, F1, name="optimised"), "load")
    assert len(find(stage(aliased, F1, F1, name="optimised"), "load")) == 1


def test_the_interior_of_a_stencil_has_no_checks_clamps_or_branches():
    def blur(image, out):
        row, col = lw.index2()
        h, w = image.shape
        total = lw.f32(0)
        for dy in (-1, 0, 1):
            if 0 <= row + dy < h:
                total += image[row + dy, min(max(col + dy, 0), w - 1)]
        out[row, col] = total

    inside = interior(stage(blur, F2, F2))
    assert not any(find(inside, name) for name in ("check", "min", "max", "if"))
    assert "gather" not in explained(blur, F2, F2)


def test_a_counted_loop_checks_its_indices_before_it_starts():
    def window(x, out, n: int):
        i = lw.index()
        total = lw.f32(0)
        for k in range(n):
            total += x[i + k]
        out[i] = total

    (loop,) = find(stage(window, F1, F1, int, name="optimised"), "loop")
    assert not find(loop.regions[0], "check")


def test_a_binary_search_runs_in_32_bits():
    def search(keys, wanted, out):
        i = lw.index()
        low, high = 0, len(keys)
        while low < high:
            middle = (low + high) // 2
            if keys[middle] < wanted[i]:
                low = middle + 1
            else:
                high = middle
        out[i] = low

    loops = find(stage(search, F1, F1, I1), "loop")
    assert {param.type for loop in loops for param in loop.params} == {types.I32}


def test_ragged_rows_get_one_lane_and_a_divergent_loop_gets_four_registers():
    def rows(starts, values, out):
        i = lw.index()
        for k in range(starts[i], starts[i + 1]):
            out[i] += values[k]

    def halvings(x, out):
        i = lw.index()
        value, count = x[i], 0
        while value > 1 and count < 200:
            value, count = value / 2, count + 1
        out[i] = count

    assert "rows: 1 lane," in explained(rows, I1, F1, F1)
    assert "halvings: 32 lanes" in explained(halvings, F1, I1)


def test_a_launch_over_channels_runs_a_row_in_each_lane():
    def invert(image):
        at = lw.index3()
        image[at] = 255 - image[at]

    text = explained(invert, np.zeros((9, 9, 3), np.uint8))
    assert "a whole row of 3" in text and "interleaved load" in text and "interleaved store" in text
    assert "invert: 32 lanes" in explained(invert, np.zeros((9, 9, 30), np.uint8))


def test_checks_off_drops_checks_and_assertions_but_not_raise():
    def guarded(x, where):
        i = lw.index()
        assert where[i] != 3
        if x[where[i]] < 0:
            raise ValueError("negative")

    def errors(checks):
        return {op.attr.error for op in find(stage(guarded, F1, I1, checks=checks), "check")}

    assert errors(True) == {"IndexError", "AssertionError", "ValueError"}
    assert errors(False) == {"ValueError"}


def test_a_small_local_array_with_constant_indices_takes_no_memory():
    def sort3(x, out):
        i = lw.index()
        held = lw.local(3, lw.f32)
        for k in range(3):
            held[k] += x[i] * k
        out[i] = held[0] + held[1] * held[2]

    source = lw.kernel(sort3, checks=False).compile(F1, F1).source
    assert " x i8], align 64" in source
    assert "alloca" not in str(llvm._optimise(source, cpu_target.host(), 2))


def test_math_functions_are_inlined_vector_code():
    def wave(x):
        i = lw.index()
        x[i] = math.exp(x[i]) * math.log(x[i]) + math.sin(x[i]) ** x[i]

    compiled = lw.kernel(wave).compile(F1, target="cpu:avx2")
    assert not any(f"{name}f" in compiled._assembly() for name in ("exp", "log", "sin", "pow"))
    assert not any(op.type is types.F64 for op in walk(stage(wave, F1)))


def test_an_operator_is_recognised_however_it_is_spelt():
    def reducing(op):
        def total(x):
            x[lw.index()] = lw.warp.reduce(x[lw.index()], op)

        return [op.attr for op in find(stage(total, I1, group=32), "warp_reduce")]

    assert reducing(operator.add) == reducing(lambda a, b: b + a) == ["add"]
    assert reducing(max) == reducing(lambda a, b: b if a < b else a) == ["max"]
    assert reducing(lambda a, b: a) == []


def test_the_vectors_of_a_tile_share_one_loop():
    def product(a, out):
        y, x = lw.group.thread(0), lw.group.thread(1)
        tile = lw.group.shared((16, 16), lw.f32)
        tile[y, x] = a[y, x]
        lw.group.barrier()
        total = lw.f32(0)
        for k in range(16):
            total += tile[y, k] * tile[k, x]
        out[y, x] = total

    loops = find(stage(product, F2, F2, group=(16, 16)), "loop")
    assert max(sum(p.type is types.F32 for p in loop.params) for loop in loops) == 4
