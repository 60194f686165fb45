"""Lists that a kernel makes, against plain Python."""

import enum
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.heap.support import agree, cases, in_kernel, in_python, translate


class Side(enum.Enum):
    LEFT = 0
    RIGHT = 1


class Span(NamedTuple):
    low: int
    high: int


def case_of_known_length(a, log):
    n = len(a)
    xs = [n, 2.5, (1, 2), a]
    ys = xs
    ys.append(7)
    xs.insert(-1, 3)
    del xs[0]
    xs[1:2] = [4, 5]
    xs.reverse()
    log(len(ys), xs.pop(), xs.pop(0), len(xs[1]), xs[-1], bool(xs), not [], xs is ys)
    first, *rest = n, 1, 2
    log(first, rest == [1, 2], rest < [1, n], rest + [3] != [*rest, 3])  # noqa: RUF005
    log.all([3, 4, 5][k % 3] for k in range(n))
    log.all((rest * 2)[::-1])
    match rest:
        case [x]:
            log(x)
        case [x, y]:
            log(x - y)


def case_growing_and_shrinking(a, log):
    xs = []
    for x in a:
        if x > -5:
            xs.append(x)
        elif xs:
            log(xs.pop())
    log.all(xs)
    xs.insert(len(a) // 3, 50)
    xs.insert(-100, 60)
    xs += (1, 2)
    xs.extend(xs)
    log(xs.pop(len(a) % 3), xs[-1 - len(a) % 4], xs.index(50), xs.count(2), 7 in xs, 60 not in xs)
    xs.remove(2)
    del xs[-2]
    xs.reverse()
    log.all(xs)
    log(sum(xs), min(xs), max(xs), xs == xs[:], xs[1:] < xs, any(xs))
    xs.clear()
    log(len(xs))


def case_slices(a, log):
    n = len(a)
    for step in range(-2, 3):
        xs = list(a)
        part = slice(n // 3 - 4, n - 6, step or 1) if step >= 0 else slice(n - 2, n // 4 - 3, step)
        log.all(xs[part])
        xs[part] = [99] * (len(xs[part]) if step else n % 4)
        log.all(xs)
        del xs[part]
        log.all(xs)


def case_sorting(a, log):
    log.all(sorted(a))
    pairs = [(x % 3, k) for k, x in enumerate(a)]
    pairs.sort(key=lambda pair: pair[0], reverse=len(a) % 2)
    log.all(k for _, k in pairs)


def case_types_widen(a, log):
    totals = [0] * 3
    for k, x in enumerate(a):
        totals[k % 3] += x / 2
    big = [10**12] * (len(a) + 1)
    big[0] = lw.i32(5)
    flags = [False] * len(a)
    for x in a:
        flags[x % len(a)] = True
    log(*totals, big[0], big[-1], sum(flags))
    mixed = [(1, np.timedelta64(1, "m"), Side.LEFT)]
    for x in a:
        mixed.append((lw.c64(x * 1j), np.timedelta64(x, "s"), Side(x % 2)))
    for z, span, side in mixed:
        log(z.imag, span / np.timedelta64(1, "s"), side is Side.LEFT)


def _push_halves(stack, span):
    middle = (span.low + span.high) // 2
    if middle > span.low:
        stack.append(Span(middle, span.high))
        stack.append(Span(span.low, middle))
    return middle == span.low


def _divisors(n):
    if n < 2:
        return []
    return [k for k in range(1, n + 1) if n % k == 0]


def case_helpers(a, log):
    stack = [Span(0, len(a))]
    while stack:
        span = stack.pop()
        if _push_halves(stack, span):
            log(span.low)
    found = _divisors(len(a))
    found.append(0)
    log.all(found)


def case_changed_while_iterated(a, log):
    queue = [1]
    for x in queue:
        if x < len(a):
            queue += [2 * x, 2 * x + 1]
    log.all(queue)
    for k, (x, y) in enumerate(zip(queue, a, strict=False)):
        queue[k] = x + y
        if y > 5:
            queue.pop()
    for x in reversed(queue):
        log(x)
        if x % 5 == 0:
            del queue[-3:]


def case_rebound_and_swapped(a, log):
    previous, current = [0] * 4, [0] * 4
    frontier = [0]
    for x in a:
        for j in range(4):
            current[j] = previous[j - 1] + x
        previous, current = current, previous
        following = []
        for y in frontier[:3]:
            following += [y + x, y - 1]
        frontier = following
    longer = frontier if len(a) > 3 else previous
    log(longer[0], frontier[0], *previous)
    longer.append(1)
    log.all(longer)


def case_tables(a, log):
    n = len(a) % 7 + 1
    table = [[0.0] * (n + 1) for _ in range(n)]
    same = [[0] * n] * (n + 1)
    for i in range(n):
        row = table[i]
        for j in range(n):
            row[j + 1] = table[i - 1][j] + i + 0.5
        table[i], table[0] = table[0], table[i]
        same[i % 2][i] = i
    log(same[0] is same[1], table[0] is table[-1], *np.array(table).shape)
    log.all(np.array(table).ravel())
    log.all(same[0])


def case_ragged(a, log):
    buckets = [[] for _ in range(3)]
    runs, run = [], []
    for x in a:
        buckets[x % 3].append(x)
        run.append(x)
        if x > 3:
            runs.append(run)
            run = []
    for row in sorted(runs, key=len) + buckets:
        log.all(row)
    cube = [[[i + j] * j for j in range(i)] for i in range(len(a) % 5)]
    log.all(x for plane in cube for row in plane for x in row)


def case_with_numpy(a, log):
    n = len(a)
    log.all(np.array([x * 0.5 for x in a if x > 0]))
    log.all(np.array([(x, k) for k, x in enumerate(a)]).ravel())
    log.all((np.array([[1, n], [0, 1]]) @ [2, 3]) + np.zeros([2]))
    log.all(np.concatenate([a[:2] * k for k in range(3)]))
    log.all(a[[k for k in range(n) if k % 3 == 0]])
    a[:2] = [7] * min(n, 2)
    log(np.sum(list(a)), *lw.local([2], lw.i32), np.fromiter((x * x for x in a), np.int8).sum())


def case_scopes(a, log):
    k, x = len(a), 5
    shifted, late = (lambda v: v + k), (v * x for v in a[:2])
    log.all([shifted(k) + sum(map(lambda v: v * k, a)) for k in range(x)])
    log(sum(shifted(k) for k in (1, 2)), *[sum(late) for x in (7,)], k, x)


def case_a_list_that_some_rounds_store_and_some_replace(a, log):
    runs, run = [[0]], [7]
    for x in a:
        run.append(x)
        if x % 2:
            runs.append(run)
        if x == 4:
            break
        if x % 3:
            run = [x]
    log.all([sum(kept) for kept in runs])
    log.all(run)


def _tail(items):
    first, *rest = items
    if first > 3:
        return rest
    return first, 0


def case_starred_targets(a, log):
    window, n = (0, 0), len(a)
    for x in a:
        for _ in range(x % 3):
            _, *window = *window, x
        log(window[x % 2])
    _, *pair = 0, n, 1
    for x in a:
        pair = pair[1], x
    log(*pair, *_tail((n, 1, 2)), *((5, 6), [n, 7])[n % 2])
    _, *functions = 0, lambda: n, zip(a, a, strict=True)
    n += 1
    log(functions[0]())
    low, *middle, high = [1, *a, 2]
    log(low, len(middle), high)
    match middle:
        case [x, *others, y]:
            log(x, sum(others), y)


CASES = cases(globals(), "case_")


@pytest.mark.parametrize("case", CASES)
def test_lists_agree_with_python(case):
    agree(case)


def test_threads_exchange_a_starred_target():
    @lw.kernel(group=4)
    def exchange(rows, out):
        i = lw.index()
        _, *rest = rows[i, 0], rows[i, 1], rows[i, 2]
        lw.atomic.add(out, i, lw.group.broadcast(rest, 3))

    rows, out = np.arange(12).reshape(4, 3), np.zeros((4, 2), np.int64)
    exchange[4](rows, out)
    assert out.tolist() == [[10, 11]] * 4


def failing_index(a, log):
    log([x for x in a if x > 100][0])  # noqa: RUF015


def failing_store(a, log):
    ([0] * len(a))[len(a)] = 1


def failing_pop(a, log):
    list(a).pop()


def failing_search(a, log):
    log(list(a).index(100))


def failing_unpacking(a, log):
    x, y = list(a)
    log(x, y)


def failing_starred_unpacking(a, log):
    x, *rest = list(a)
    log(x, len(rest))


def failing_ragged_array(a, log):
    log(np.array([[0] * k for k in range(len(a))]).size)


def failing_size(a, log):
    log(len([0, 1] * (len(a) << 56)))


@pytest.mark.parametrize("case", cases(globals(), "failing_"))
def test_a_failure_raises_pythons_exception(case):
    with pytest.raises((IndexError, ValueError, MemoryError)) as expected:
        in_python(case)
    with pytest.raises(expected.type):
        in_kernel(case)


def refused_alias(a, log):
    """changed under another name"""
    xs, ys = [1], [2]
    chosen = xs if len(a) else ys
    chosen.append(3)
    log(len(xs))


def refused_identity(a, log):
    """same object depends on the path"""
    xs, ys = [1], [2]
    log((xs if len(a) else ys) is xs)


def refused_comparison_of_either(a, log):
    """a list on one path and a tuple on another"""
    either = [1, 2] if len(a) else (1, 2)
    log((either + either * 2)[:2] == (1, 2))


def refused_index_of_either(a, log):
    """a list on one path and a tuple on another"""
    log(np.eye(2)[[0, 1] if len(a) else (0, 1)].sum())


def refused_mixture(a, log):
    """cannot hold both None and a value"""
    xs = [None] * len(a)
    xs[0] = 1


_TABLES = ({"a": 1}, {"b": 2, "c": 3})


def refused_captured_dicts(a, log):
    """holds a dict and a different one, but which of them is meant"""
    log(len([*_TABLES][len(a) % 2]))


def refused_bytes(a, log):
    """can hold a byte string only if"""
    log(len([b"ab" for _ in a]))


def refused_late_binding(a, log):
    """reads k, which may change"""
    functions = [lambda: k for k in range(3)]  # noqa: B023
    log(functions[0]())


def refused_cycle(a, log):
    """contain themselves"""
    xs = []
    xs.append(xs)
    log(len(xs[len(a)]))


def refused_tuple(a, log):
    """number of items here must be known"""
    log(len(tuple([x for x in a])))


@pytest.mark.parametrize("case", cases(globals(), "refused_"))
def test_what_cannot_be_compiled_is_refused(case):
    with pytest.raises(lw.CompileError, match=case.__doc__):
        translate(case)
