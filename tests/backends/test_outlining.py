"""A kernel with very many loops is written as several functions, and means the same."""

import re

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.cpu import outlining


@pytest.fixture
def _every_loop_is_a_part(monkeypatch):
    monkeypatch.setattr(outlining, "MANY_LOOPS", 0)
    monkeypatch.setattr(outlining, "PART_LOOPS", 1)


def jumps(table, n):
    """Its parts nest, hand values on to later ones, and leave for each construct around them."""
    total, odd = 0, n % 2 == 1
    for a in range(n % 7):
        twice = 2 * a + n
        for b in range(a):
            while twice % 3 == 0 and twice > 0:
                twice //= 3
            if twice == 4:
                return -total
            if b == 3:
                break
            total += twice
        if twice % 5 == 0:
            continue
        while twice > 9 and odd:
            twice -= 7
        total += twice
    return total


def grows(table, n):
    items = [n]
    for k in range(n):
        items.append(items[-1] + table[k])
    total = 0
    for item in items:
        total += item
    return total


def kernel_of(function, lanes=None):
    @lw.kernel(lanes=lanes)
    def each(table, out):
        i = lw.index()
        out[i] = function(table, i)

    return each


@pytest.mark.usefixtures("_every_loop_is_a_part")
@pytest.mark.parametrize(("function", "has_vectors"), [(jumps, True), (grows, False)])
def test_parts_give_what_python_gives(function, has_vectors):
    table, out = np.arange(70) ** 2, np.zeros(70, np.int64)
    kernel = kernel_of(function, 8 if has_vectors else 1)
    source = kernel.compile(table, out, target="cpu").source
    assert "@part2(" in source
    assert (" x i64>" in source) == has_vectors
    kernel[70](table, out)
    assert out.tolist() == [function(table, i) for i in range(70)]


@pytest.mark.usefixtures("_every_loop_is_a_part")
def test_a_check_fails_from_inside_a_part():
    with pytest.raises(IndexError, match="index 40 is out of bounds for axis 0 with size 40"):
        kernel_of(grows)[70](np.arange(40), np.zeros(70, np.int64))


@pytest.mark.usefixtures("_every_loop_is_a_part")
@pytest.mark.parametrize("target", ["cpu:avx2", "cpu:neon"])
def test_other_processors_can_pass_a_part_its_vectors_and_masks(target):
    compiled = kernel_of(jumps).compile(np.arange(9), np.arange(9), target=target)
    assert "part2:" in compiled._assembly()


@lw.kernel
def halved(a, steps):
    i = lw.index()
    x = a[i]
    for step in steps:
        while x > step:
            x /= 2
    a[i] = x


def loops_by_function(count):
    source = halved.compile(np.zeros(9), (1.0,) * count, target="cpu:avx2").source
    return [len(re.findall(r"(?m)^head\d+:", text)) for text in source.split("\ndefine ")[1:]]


def test_only_a_kernel_with_very_many_loops_is_cut_up(monkeypatch):
    monkeypatch.setattr(outlining, "MANY_LOOPS", 20)
    monkeypatch.setattr(outlining, "PART_LOOPS", 4)
    assert len(loops_by_function(8)) == 1
    assert max(loops_by_function(25)) == 4
