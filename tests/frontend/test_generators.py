"""Generators and `itertools`, against plain Python."""

import itertools
import re

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.heap.support import agree, cases, in_kernel, translate


def _positives(a, log):
    for x in a:
        log(100)
        if x == 9:
            return
        if x > 0:
            yield x
            log(101)
    yield 0.5


def _twice(items):
    for x in items:
        yield x
        yield from (-x, 1)


def _first_above(items, limit):
    for x in items:
        if x > limit:
            return x
    return -1


def case_jumps(a, log):
    total = 0
    for x in _positives(a, log):
        if x == 3:
            continue
        if x == 8:
            break
        total += x
        last = x
    else:
        log(last)
    for x in _twice(_positives(a, log)):
        for y in _twice(range(2)):
            if y > x:
                break
            total += y
        if total > 90:
            break
    log(total, _first_above(_positives(a, log), 5))


def case_consumers(a, log):
    log(sum(_twice(a)), max(_twice(a), default=0), any(x > 7 for x in _positives(a, log)))
    log(4 in _positives(a, log), next(_positives(a, log), 0), *tuple(_twice(range(2))))
    log.all(list(_twice(a[:5])))
    named = _twice(a[:3])
    log.all([x + 1 for x in named if x])
    x, y, z = _twice([len(a)])
    log(x, y, z)
    for k, x in enumerate(_twice(a[:2]), 5):
        log(k, x)
    for x, y, z in zip(range(3), _positives(a, log), a[1:], strict=False):
        log(x, y, z)


def case_expressions(a, log):
    scale = 1
    scaled = (x * scale for x in a if x > 0)
    if len(a) > 2:
        scale = 2
    for x in scaled:
        log(x)
    for x in (x + y for x in a[:3] for y in range(x)):  # noqa: B020
        log(x)
    log(
        _first_above((x * scale for x in a), 10), any((found := x) > 7 for x in (*(1, 8), 2)), found
    )

    def shifted():
        for x in a[:4]:
            yield x + scale

    log.all(shifted())


def case_an_early_exit_keeps_the_functions_variables(a, log):
    x, y = 50, 60
    log(any(x > 7 for x in a), x, next((x + y for x in a for y in range(x)), 0), x, y)
    log(3 in (y for y in a), all(x for x in (1, len(a), 2)), x, y)


def case_made_by_a_nested_function(a, log):
    def make():
        return (lambda: scale), (x * scale for x in a)

    scale = 1
    function, items = make()
    others = [(lambda: lambda: scale)()() for scale in (7, 8)]  # noqa: B023
    scale = len(a)
    log(function(), sum(items), *others)


@lw.struct
class Interval:
    low: int
    high: int

    def __iter__(self):
        k = self.low
        while k < self.high:
            yield k
            k += 2


class Tree:
    """A heap of intervals, with a stack to walk it."""

    def __init__(self, keys):
        self.keys, self.visits = keys, 0

    def above(self, limit):
        stack = [0]
        while stack:
            node = stack.pop()
            if node < len(self.keys) and self.keys[node] > limit:
                yield node
                stack += [2 * node + 2, 2 * node + 1]

    def __iter__(self):
        for node in self.above(-7):
            self.visits += 1
            yield node


CAPTURED = Tree(np.arange(20) % 7)


def case_methods(a, log):
    log.all(Interval(1, len(a)))
    log.all(CAPTURED.above(len(a) % 3 - 1))
    tree, seen = Tree(a), []
    for node in tree:
        seen.append(node + tree.visits)
    log.all(seen)


def case_combinatorics(a, log):
    for i, x, y in itertools.product(range(2), a[:3], _twice(a[:1])):
        a[:3] += 1
        log(i, x, y)
    log.all(4 * i + 2 * j + k for i, j, k in itertools.product((0, 1), repeat=3))
    log.all(x - y + 2 * z for x, y, z in itertools.combinations(a[:5], 3))
    log.all(x - y for x, y in itertools.combinations_with_replacement(a[:3], 2))
    log.all(9 * x + 3 * y + z for x, y, z in itertools.permutations(range(3)))


def case_itertools(a, log):
    log.all(itertools.chain(a[:3], (1.5, 2), _twice(a[:1])))
    log.all(itertools.chain.from_iterable(range(x) for x in a[:3]))
    log.all(y - x for x, y in itertools.pairwise(a))
    log.all(itertools.accumulate(a))
    log.all(itertools.accumulate(a, max, initial=3))
    log.all(map(lambda x, y: x * y, filter(None, a), itertools.count(2, 3)))
    log.all(itertools.islice(itertools.cycle(a[:3]), 1, 9, 2))
    log.all(itertools.takewhile(lambda x: x < len(a), itertools.count(0.5, 7)))
    log.all(itertools.dropwhile(lambda x: x < 5, itertools.filterfalse(lambda x: x % 2, a)))
    log.all(itertools.starmap(min, zip(a, itertools.repeat(2, 3), strict=False)))
    log.all(itertools.compress(a, a > 3))


CASES = cases(globals(), "case_")


@pytest.mark.parametrize("case", CASES)
def test_generators_agree_with_python(case):
    agree(case)


def _neighbours(i, n):
    for j in range(i - 2, i + 3):
        if j >= n:
            return
        if j >= 0 and j != i:
            yield j


def test_a_generator_costs_no_more_than_its_loop():
    @lw.kernel
    def generated(a, out):
        i, total = lw.index(), 0.0
        for j in _neighbours(i, len(a)):
            total += a[j]
        out[i] = total

    @lw.kernel
    def by_hand(a, out):
        i, total = lw.index(), 0.0
        for j in range(i - 2, i + 3):
            if j >= len(a):
                break
            if j >= 0 and j != i:
                total += a[j]
        out[i] = total

    def operations(kernel):
        text = kernel.compile(np.zeros(9), np.zeros(9)).ir("optimised")
        names = re.findall(r"^ *(?:%.* = )?(\w+)", text, re.MULTILINE)
        return [name for name in names if name not in ("block", "exit")]  # which are only labels

    assert operations(generated) == operations(by_hand)


def test_a_failure_in_a_generator_shows_the_loop_that_runs_it():
    def past_the_end(a):
        yield a[len(a)]

    def case(a, log):
        for x in itertools.chain(past_the_end(a)):
            log(x)

    with pytest.raises(IndexError, match=r"(?s)for x in itertools.*yield a\[len"):
        in_kernel(case)


def _endless(n):
    yield n
    if n > 0:
        yield from _endless(n - 1)


def refused_second_use(a, log):
    """only once"""
    items = _twice(a)
    log(next(items), next(items))


def refused_use_in_a_loop(a, log):
    """only once"""
    items = _twice(a)
    for _ in _twice(a):
        log(sum(items))


def refused_recursion(a, log):
    """(?s)runs itself at run time.*list"""
    log.all(_endless(len(a)))


def refused_pair(a, log):
    r"""(?s)one generator at a time.*list\("""
    for x, y in zip(_twice(a), _twice(a), strict=False):
        log(x, y)


def refused_kept_by_a_nested_function(a, log):
    """reads k, which may change"""
    k, kept = 1, []
    (lambda: kept.append(lambda: k))()
    k = 2


def refused_changing_variable(a, log):
    """assigns best, which its generator also reads"""
    best = 0
    for x in (y for y in a if y > best):
        best = x


@pytest.mark.parametrize("case", cases(globals(), "refused_"))
def test_what_cannot_be_compiled_is_refused(case):
    with pytest.raises(lw.CompileError, match=case.__doc__):
        translate(case)
