"""Arrays as items of lists whose length or indices are known only at run time."""

import heapq

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.heap.support import agree, cases, in_kernel, in_python, translate
from tests.harness import devices


def case_an_item_is_the_array_that_was_appended(a, log):
    last, xs = np.zeros(2), []
    for k in range(len(a)):
        last = np.full(k % 5 + 1, 0.5)
        xs.append(last)
        last[0] += k
        xs[k // 2][-1] += 100
    if xs:
        xs[-1][0] = 7
    log.all(last)
    for row in xs:
        log.all(row)


def case_a_view_outlives_the_growth_of_its_list(a, log):
    xs = [np.arange(6)]
    back = xs[len(a) // 99][::-2]
    for k in range(len(a)):
        xs.append(a[:k] * 2)
        back[k % 3] += xs[-1].sum()
    log.all(xs[0])
    log.all(back)


def case_one_array_in_several_places(a, log):
    shared = lw.local(3, lw.i32)
    xs = [shared] * (len(a) + 2)
    ys = xs[::-1]
    xs[len(a) + 1] = np.ones(2, np.int32)
    for k, row in enumerate(xs):
        row[1] += k
    ys[len(a)][1:] += xs[len(a) // 50][:2]
    log.all(shared)


def case_views_of_arguments_and_new_arrays(a, log):
    parts = [a[k::3] if a[k] % 2 else -a[k:] for k in range(len(a))]
    for part in parts:
        part[0] += 1
    parts.sort(key=len)
    log.all(a)
    log.all(part.sum() for part in parts)


class Node:
    def __init__(self, weights):
        self.weights = weights


def case_arrays_within_other_items(a, log):
    table, nodes = {}, []
    for x in a[:6]:
        grid = np.full((2, abs(x) % 3), x)
        nodes.append((x, Node(grid.T)))
        table[x] = grid
    for x, node in nodes:
        node.weights += x
    log.all(grid.sum() for grid in table.values())


def case_a_list_for_each_round(a, log):
    total = np.zeros(1, np.int64)
    for n in range(len(a) % 7):
        rows = [np.arange(k) + n for k in range(n + 1)]
        total[0] += sum(rows[k].sum() for k in range(n, -1, -2))
    log(total[0])


def case_ragged_arrays_are_joined(a, log):
    parts = [a[k : k + k % 4] for k in range(len(a) + 1)]
    log.all(np.concatenate(parts))
    log.all(np.hstack([part * 0.5 for part in parts]))
    log.all(np.stack([np.array([x, len(a)]) for x in range(len(a) + 1)], 1)[1])


def case_views_that_are_not_aligned(a, log):
    xs = [np.arange(k, k + 12).astype(np.uint8)[k % 4 :][:8].view(np.uint32) for k in range(len(a))]
    log.all(x[1] for x in xs)


def case_a_comparison_stops_before_the_arrays(a, log):
    heap = []
    for k, x in enumerate(a):
        heapq.heappush(heap, (x, k, np.full(k + 2, k)))
    while heap:
        log(heapq.heappop(heap)[2].sum())


@pytest.mark.parametrize("case", cases(globals(), "case_"))
def test_lists_of_arrays_agree_with_python(case):
    agree(case)


def _runs(a, b):
    runs = [a[:2], b[::-1]]
    for k in range(int(a[0]) % 9):
        runs.append(runs[k][1:] if k % 2 else runs[k] * np.float32(2))
    return runs


@pytest.mark.devices(*devices.QUICK, "metal-shim")
def test_a_list_holds_views_of_two_arguments_on_each_device(device):
    def total(a, b):
        return sum(run.sum() for run in _runs(a, b))

    @lw.kernel(device=device)
    def totals(a, b, out):
        out[lw.index()] = total(a[lw.index()], b[lw.index()])

    a, b = np.random.default_rng(0).integers(0, 50, (2, 37, 90)).astype(np.float32)
    out = np.zeros(len(a), np.float32)
    totals[len(a)](a, b, out)
    assert out.tolist() == [*map(total, a, b)]


@pytest.mark.devices("cpu", "cuda-shim")
@pytest.mark.filterwarnings("error::lanewise.KernelWarning")
def test_an_update_of_an_argument_through_a_list_is_atomic(device):
    @lw.kernel(device=device)
    def count(keys, out):
        bins = [out[k, :: k + 1] for k in range(len(out))]
        bins[keys[lw.index()]][1] += 1

    keys, out = np.arange(500) % 3, np.zeros((3, 4), np.int64)
    count[len(keys)](keys, out)
    assert (out[:, 1:] == np.diag(np.bincount(keys))).all()


def test_a_store_through_a_list_reaches_the_field_of_a_record():
    def mark(records, n):
        fields = [records[k]["v"] for k in range(n)]
        for k in range(n):
            fields[k][k] = k + 1

    records = np.zeros(3, [("v", np.float32, (100,))])
    expected = records.copy()
    mark(expected, 3)
    lw.kernel(mark)[1](records, 3)
    assert (records == expected).all()


def failing_ragged(a, log):
    log(np.array([a[:k] for k in range(len(a))]).size)


def failing_size(a, log):
    xs = [np.empty(2**60 - 1 if k else 1) for k in range(len(a))]
    log.all(x[0] * 0 for x in xs)


def failing_search(a, log):
    xs = [np.array([0, k]) for k in range(len(a) + 2)]
    log(xs.index(xs[1]))


def failing_equality(a, log):
    xs = [np.array([0, k]) for k in range(len(a) + 2)]
    log(xs == xs[::-1])


def failing_sort(a, log):
    log(len(sorted(np.array([0, k]) for k in range(len(a)))))


def failing_key(a, log):
    log(len(sorted([np.array([0, k]) for k in range(len(a))], key=bool)))


@pytest.mark.parametrize("case", cases(globals(), "failing_"))
def test_a_failure_raises_pythons_exception(case):
    with pytest.raises((ValueError, MemoryError)) as expected:
        in_python(case)
    with pytest.raises(ValueError if expected.type is ValueError else MemoryError):
        in_kernel(case)


def refused_types(a, log):
    """cannot hold both a 1-D array of int64 and a 1-D array of float64"""
    xs = [a] * len(a)
    xs.append(a / 2)


def refused_ranks(a, log):
    """cannot hold both a 1-D array of int64 and a 2-D array of int64"""
    xs = [a] * len(a)
    xs.append(a[None])


@pytest.mark.parametrize("case", cases(globals(), "refused_"))
def test_what_cannot_be_compiled_is_refused(case):
    with pytest.raises(lw.CompileError, match=case.__doc__):
        translate(case)


def test_a_shared_array_is_refused():
    @lw.kernel(group=4)
    def keep(out):
        rows = [lw.group.shared(4, lw.f32)] * len(out)
        out[0] = rows[lw.index()][0]

    with pytest.raises(lw.CompileError, match="cannot be a shared array"):
        keep.compile(np.zeros(4, np.float32))
