import re

import pytest

import lanewise as lw
from tests.passes.support import (
    AVX2,
    F1,
    F2,
    I1,
    compiled,
    explained,
    in_lanes,
    leaves_alone,
    run,
    text,
    when,
)

PASS = "choose_lanes"


def copy(element, size):
    return f"""
    %i: i64 = index [0]
    %from: global = address %x, %i, i64({size})
    %to: global = address %y, %i, i64({size})
    %v: {element} = load %from
    store %to, %v
    """


SCATTER = """
%i: i64 = index [0]
%from: global = address %x, %i, i64(8)
%key: i64 = load %from
%to: global = address %y, %key, i64(4)
%old: f32 = atomic ["add"] %to, f32(1)
"""


def chosen(module, target=AVX2, **facts):
    return run(PASS, run("propose_lanes", module, target, **facts), target, **facts)


def lanes(module, target=AVX2, **facts):
    return chosen(module, target, **facts).schedule.lanes


@pytest.mark.parametrize(("element", "size"), [("u8", 1), ("f32", 4), ("f64", 8)])
def test_a_copy_fills_whole_registers_and_keeps_its_operations(element, size):
    after = chosen(copy(element, size))
    assert after.schedule.lanes * size >= 32
    assert text(after) == text(copy(element, size))


def test_a_kernel_that_only_scatters_stays_on_one_lane():
    assert lanes(SCATTER) == 1


def test_lanes_that_are_settled_stay():
    assert leaves_alone(PASS, in_lanes(2, copy("f32", 4)))


def test_local_arrays_limit_the_lanes_to_what_a_stack_holds():
    assert lanes(f"%a: private = local [{64 * 1024}]\nstore %a, %n\n{copy('f32', 4)}") == 4


def test_the_lanes_are_chosen_for_what_the_interior_does():
    inside = "%at: global = address %x, %i, i64(1)\nstore %at, u8(0)"
    edge = "%last: i64 = min %i, %n\n%to: global = address %x, %last, i64(1)\nstore %to, u8(0)"
    body = "%i: i64 = index [0]\n%c: bool = interior i64(0), %n\n" + when("%c", inside, edge)
    assert lanes(body) == 32 and lanes(f"%i: i64 = index [0]\n{edge}") == 1


def ragged_sums(starts: I1, values: F1, out: F1):
    i = lw.index()
    for k in range(starts[i], starts[i + 1]):
        out[i] += values[k]


def first_above(x: F2, out: I1):
    i = lw.index()
    for k in range(x.shape[1]):
        if x[i, k] > 1:
            out[i] = k
            break


def tree_walk(children: I1, weights: F1, out: F1):
    stack, top, total = lw.local(32, lw.i32), 1, 0.0
    stack[0] = lw.index()
    while top:
        top -= 1
        node = stack[top]
        if children[node] < 0:
            total += weights[node]
        else:
            stack[top], stack[top + 1] = children[node], children[node] + 1
            top += 2
    out[lw.index()] = total


def own_histogram(keys: lw.Array2[lw.i32], out: F2):
    i = lw.index()
    for k in range(keys.shape[1]):
        out[i, keys[i, k]] += 1


def halvings(x: F1, out: I1):
    i = lw.index()
    value, count = x[i], 0
    while value > 1 and count < 200:
        value, count = value / 2, count + 1
    out[i] = count


def smooth(x: F2, out: F2):
    i, level = lw.index(), lw.f32(0)
    for t in range(x.shape[1]):
        level += 0.1 * (x[i, t] - level)
        out[i, t] = level


@pytest.mark.parametrize("target", [AVX2, "cpu:avx512", "cpu:neon"])
def test_threads_that_wander_in_memory_get_one_lane_and_arithmetic_gets_vectors(target):
    for function in (ragged_sums, first_above, tree_walk, own_histogram):
        assert ": 1 lane," in explained(function, target=target), function
    for function in (halvings, smooth):
        assert re.match(r"\w+: (8|16|32) lanes", explained(function, target=target)), function


def test_a_narrow_launch_gets_as_few_lanes_as_it_can_fill():
    pricing = compiled(smooth)._compilation.artefact.pricing
    assert [pricing.best_for((n,), 1) for n in (1, 4, 8)] == [1, 4, 8]
    assert pricing.best_for((8,), 8) == 1 and pricing.best_for((10**6,), 8) == pricing.usual


def test_explain_gives_the_estimates_and_the_costliest_line():
    def tally(keys: I1, x: F1, sums: F1):
        value = x[lw.index()] * 2
        for k in range(4):
            lw.atomic.add(sums, keys[lw.index()] * k, value)

    said = explained(tally, checks=False)
    assert re.search(r"each number of lanes: 1: [\d.]+, 4: [\d.]+, 8: .* 32: [\d.]+\.", said)
    line = tally.__code__.co_firstlineno + 3
    assert re.search(rf"Line {line} takes about \d+% of the time, mostly in atomics", said)
    assert "8 lanes" in (said := explained(tally, lanes=8)) and "the option says so" in said
