"""What `explain()` prints is what the passes and the back end said as they worked."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler import facade
from lanewise.ir import remarks
from tests.compiler.test_portable import CPU, portable
from tests.passes.support import F1, F2, I1, compiled, explained


def notes(text, line):
    """Those under the line of source that has this text."""
    return text.partition(line)[2].splitlines()[1].strip("^ ")


def window_total(a, n: int, out):
    i = lw.index()
    total = lw.f32(0)
    for k in range(n):
        total += a[k]
    out[i] = total


def count(keys, totals):
    totals[keys[lw.index()]] += 1


def first_channel(a, out):
    i = lw.index()
    out[i] = a[i, 0]


def test_a_check_that_leaves_its_loop_says_so():
    text = explained(window_total, F1, 5, F1)
    assert notes(text, "total += a[k]") == "check moved before its loop, scalar load"
    assert notes(text, "for k in range(n)") == "uniform loop"


def test_a_check_that_stays_in_the_loop_is_not_hidden_by_one_that_leaves():
    def picked(a, columns, n: int, out):
        total = lw.f32(0)
        for k in range(n):
            column = columns[k]
            total += a[k, column]
        out[lw.index()] = total

    text = explained(picked, np.zeros((9, 9), np.float32), I1, 5, F1)
    assert notes(text, "total += a[k, column]").startswith(
        "check moved before its loop, check kept (IndexError)"
    )


def test_a_check_of_a_total_that_follows_its_loop_says_only_that():
    def remainder(a, start: int, out):
        total = start
        for k in range(len(a)):
            item = int(a[k])
            total -= item
        out[lw.index()] = total

    text = explained(remainder, np.zeros(9, np.uint8), 2**62, np.zeros(9, np.int64))
    assert notes(text, "total -= item") == "check moved after its loop"


def test_the_heading_says_why_there_are_so_many_lanes():
    *heading, prices, alone = explained(count, I1, I1, math="exact").splitlines()[:4]
    assert prices.startswith("Its estimates of the time, for each number of lanes: 1: 1.00, 4: ")
    assert [*heading, alone] == [
        "count: 1 lane, math='exact'",
        "That many, because the cost model finds it the cheapest.",
        "Threads run one at a time, and LLVM vectorises the loops that it can.",
    ]


@pytest.mark.parametrize(("channels", "expected"), [(3, "strided load"), (6, "gather")])
def test_an_access_is_named_as_the_back_end_wrote_it(channels, expected):
    made = compiled(first_channel, np.zeros((9, channels), np.float32), F1)
    found = notes(made.explain(), "out[i] = a[i, 0]")
    assert found.startswith(f"{expected} (faster with an array for each field)")


def test_an_edge_adds_no_notes():
    def shift(a, out):
        i, j = lw.index2()
        out[i, j] = a[i, j + 1]

    assert notes(explained(shift, F2, F2), "out[i, j] =") == (
        "vector load, vector store, check removed"
    )


def test_an_ordinary_compile_makes_no_remarks(monkeypatch):
    monkeypatch.setattr(remarks, "Remark", None)
    made = portable(window_total, F1, 5, F1)
    assert not facade.lower(made, made.facts(CPU), CPU).remarks
