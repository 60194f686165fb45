import numpy as np
import pytest

import lanewise as lw
from tests.passes.support import check_bounds, counted, find, leaves_alone, lowered, run

PASS = "unroll_picks"


def picking(count, work=1, stop=None, key="%k"):
    """A loop that picks among so many loaded items, and adds the item `work` times."""
    loads = "\n".join(
        f"%at{j}: global = address %x, i64({j}), i64(4)\n%item{j}: f32 = load %at{j}"
        for j in range(count)
    )
    lines = [check_bounds(key, f"i64({count})")]
    for j in range(1, count):
        earlier = f"%picked{j - 1}" if j > 1 else "%item0"
        lines.append(f"%is{j}: bool = eq {key}, i64({j})")
        lines.append(f"%picked{j}: f32 = select %is{j}, %item{j}, {earlier}")
    totals = ["%total", *(f"%part{j}" for j in range(1, work)), "%next"]
    lines += (f"{totals[j + 1]}: f32 = add {totals[j]}, %picked{count - 1}" for j in range(work))
    loop = counted("i64(0)", stop or f"i64({count})", "\n".join(lines), "f32(1.0)")
    return f"{loads}\n{loop}\nstore %y, %sum"


def test_the_rounds_take_the_items_in_order():
    after = run(PASS, picking(12))
    assert not find(after, "loop") + find(after, "select") + find(after, "check")
    loads = find(after, "load")
    assert [next(v for v in op.operands if v in loads) for op in find(after, "add")] == loads


@pytest.mark.parametrize(
    "body",
    [picking(4), picking(12, work=20), picking(12, stop="%n"), picking(12, key="%n")],
    ids=["few items", "much other work", "unknown rounds", "not by the counter"],
)
def test_any_other_loop_stays(body):
    assert leaves_alone(PASS, body)


def weighted(a, out):
    i = lw.index()
    rows = tuple(tuple(a[i, r, c] for c in range(6)) for r in range(6))
    total = 0.0
    for r in range(6):
        for c in range(6):
            if rows[r][c] < 0:
                break
            total += rows[r][c] * rows[c][r]
    out[i] = total


def test_a_nest_over_nested_tuples_has_no_picks_left():
    def trace(a, out):
        rows = tuple(tuple(a[r, c] for c in range(6)) for r in range(6))
        out[0] = sum(rows[r][c] * rows[c][r] for r in range(6) for c in range(6))

    after = lowered(trace, lw.Array2[lw.f64], lw.Array1[lw.f64])
    assert not find(after, "loop") + find(after, "select")


@pytest.mark.devices("cpu")
def test_a_loop_that_breaks_keeps_its_meaning(device):
    a, out = np.random.default_rng(0).integers(-1, 9, (37, 6, 6)).astype(float), np.zeros(37)
    lw.kernel(weighted, device=device)[len(a)](a, out)
    kept = np.minimum.accumulate(a >= 0, axis=2)
    np.testing.assert_array_equal(out, (a * a.transpose(0, 2, 1) * kept).sum(axis=(1, 2)))
