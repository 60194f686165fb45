"""Dictionaries, sets and queues that a kernel makes, against plain Python."""

import bisect
import collections
import heapq

import pytest

import lanewise as lw
from tests.frontend.heap.support import agree, cases, in_kernel, translate


def case_dictionary(a, log):
    counts = {}
    for k, x in enumerate(a):
        counts[x * k % 23] = counts.get(x * k % 23, 0) + 0.5
        if x < -5:
            log(counts.pop(k % 23, -1))
    for key, value in counts.items():
        log(key, value)
    log(len(counts), 4.0 in counts, 4.5 in counts, isinstance(counts, dict))
    named = {"rows": a, "scale": 2, **dict(shift=1)}
    for x in named["rows"]:
        named["scale"] += x
    del named["rows"]
    log(*named.values(), "rows" in named)


def case_groups(a, log):
    groups = collections.defaultdict(list)
    for k, x in enumerate(a):
        groups[x % 2, x > 0].append(k)
    for rows in groups.values():
        log.all(rows)


def case_keys_that_are_partly_constant(a, log):
    seen = {(x % 3, x % 2, k % 2) for k, x in enumerate(a)}
    log((1, 1, 0) in seen, (2, len(a) % 2, 1) in seen, (len(a) % 3, 1, 1) in seen)
    counts = {}
    for x in a:
        counts[1, x % 2] = counts.get((1, x % 2), 0) + 1
    log.all(counts.values())


def case_set(a, log):
    seen = {x // 2 for x in a}
    seen -= {0, len(a)}
    log(len(seen), max(seen, default=9), seen <= set(a))
    log.all(sorted(seen))


def case_views(a, log):
    last = {x: k for k, x in enumerate(a[:3])}
    keys = last.keys()
    log(bool(keys), len(last.values()), sum(keys))
    last[50] = 1
    log(50 in keys, *reversed({"a": 1, "b": 2}.values()))
    log.all(reversed(last))
    queue = collections.deque(a)
    log.all(reversed(queue))
    match queue:
        case [x, y]:
            log(x - y)


def case_queues(a, log):
    queue, heap, ordered = collections.deque(maxlen=20), [], []
    for k, x in enumerate(a):
        if x > 0:
            queue.appendleft(x)
        else:
            queue.append(x)
        heapq.heappush(heap, (x, k))
        bisect.insort(ordered, x)
        if x % 5 == 0:
            log(queue[-1], queue.popleft(), *heapq.heappop(heap), bisect.bisect_left(ordered, x))
    log.all(queue)
    heap.reverse()
    heapq.heapify(heap)
    log.all(k for _, k in heap)


@pytest.mark.parametrize("case", cases(globals(), "case_"))
def test_tables_agree_with_python(case):
    agree(case)


def test_a_missing_key_is_named():
    def case(a, log):
        log({k: 1 for k in range(len(a) + 1)}[3])

    with pytest.raises(KeyError, match="3"):
        in_kernel(case)


def refused_order(a, log):
    r"""Python's order; write sorted\("""
    log.all(set(a))


def refused_strings(a, log):
    """which strings a list or a dictionary holds must be known"""
    named = {"first": 1}
    if len(a):
        named["second"] = 2
    log(named["first"])


def refused_method(a, log):
    r"""do not support \.rotate of a deque"""
    collections.deque(a).rotate()


def refused_comparison(a, log):
    """cannot compare a dict's keys"""
    log({1: 2}.keys() == {1: 3}.keys())


def refused_key(a, log):
    """a key must be a real number"""
    log(len({a: 1}))


@pytest.mark.parametrize("case", cases(globals(), "refused_"))
def test_what_cannot_be_compiled_is_refused(case):
    with pytest.raises(lw.CompileError, match=case.__doc__):
        translate(case)
