import re

import pytest

import lanewise as lw
from tests.passes.support import (
    AVX2,
    F1,
    I1,
    counted,
    explained,
    in_lanes,
    kernel,
    leaves_alone,
    run,
    text,
    with_arrays,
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


def lanes(module, target=AVX2):
    return run(PASS, module, target).schedule.lanes


@pytest.mark.parametrize(("element", "size"), [("u8", 1), ("f32", 4), ("f64", 8)])
def test_a_copy_fills_whole_registers_and_keeps_its_operations(element, size):
    after = run(PASS, copy(element, size))
    assert after.schedule.lanes * size in (32, 64)
    assert text(after) == text(copy(element, size))


def test_a_kernel_that_only_scatters_stays_on_one_lane():
    assert lanes(SCATTER) == 1


def test_so_does_a_launch_that_must_run_in_order():
    assert leaves_alone(PASS, in_lanes(1, copy("f32", 4), schedule={"in_order": True}))


@pytest.mark.parametrize(("group", "wanted"), [(64, 32), (5, 8)])
def test_a_warp_is_one_vector(group, wanted):
    body = "%votes: u64 = ballot bool(1)\nstore %x, %votes"
    assert lanes(kernel(body, group=[group])) == wanted


def test_local_arrays_limit_the_lanes_to_what_a_stack_holds():
    assert lanes(f"%a: private = local [{128 * 1024}]\nstore %a, %n\n{copy('f32', 4)}") == 2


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


@pytest.mark.parametrize(
    ("ragged", "others", "is_scalar"), [(48, 24, True), (48, 25, False), (8, 1, False)]
)
def test_very_many_loops_get_one_lane_if_most_are_ragged(ragged, others, is_scalar):
    walk = counted("%i", "%end", "%at: global = address %x, %end, %k\nstore %at, %k")
    loops = [walk] * ragged + [counted("i64(0)", "%n", "store %y, %k")] * others
    own = (re.sub(r"(%k|%more|%at|\^\w+)\b", rf"\1_{k}", loop) for k, loop in enumerate(loops))
    head = "%t: i64 = index [0]\n%i: i64 = mul %t, %t\n%end: i64 = mul %i, %t\n"
    assert (lanes(head + "\n".join(own)) == 1) == is_scalar


@pytest.mark.parametrize(
    ("element", "count", "is_scalar"), [("u8", 8, True), ("u8", 2, False), ("f32", 8, False)]
)
def test_many_scattered_bytes_get_one_lane(element, count, is_scalar):
    moves = (
        f"""
        %from{k}: global = address %x, %i, i64(64), i64({4 * k}), i64(1)
        %to{k}: global = address %y, %i, i64(64), i64({4 * k}), i64(1)
        %v{k}: {element} = load %from{k}
        store %to{k}, %v{k}
        """
        for k in range(count)
    )
    module = with_arrays(f"%i: i64 = index [0]\n{''.join(moves)}")
    assert (lanes(module, "cpu:avx512") == 1) == is_scalar


@pytest.mark.parametrize(
    ("element", "chains", "wanted"), [("f64", 12, 8), ("f64", 2, 16), ("f32", 12, 16)]
)
def test_a_long_loop_with_many_chains_of_doubles_gets_one_register(element, chains, wanted):
    lines = [f"%i: i64 = index [0]\n%at: global = address %x, %i, i64(8)\n%v: {element} = load %at"]
    for k in range(240):
        earlier = f"%v{k - chains}" if k >= chains else f"{element}({k + 2}.0)"
        lines.append(f"%v{k}: {element} = mul {earlier}, %v")
    lines += (f"store %at, %v{k}" for k in range(240 - chains, 240))
    assert lanes(counted("i64(0)", "%n", "\n".join(lines)), "cpu:avx512") == wanted
