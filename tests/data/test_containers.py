"""Captured lists, dictionaries and sets, and such arguments. Each launch sees them as they are."""

import collections

import numpy as np
import pytest

import lanewise as lw
from lanewise.launch import variants
from tests.data.support import launch, same_effect, same_results
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]
on_cpu = pytest.mark.devices("cpu")


def compilations(kernel):
    return variants.cache_for(kernel.__wrapped__.__code__).count()


@pytest.mark.parametrize("size", [3, 40])
def test_lists(size, device):
    weights = [0.5 * k for k in range(size)]
    edges = [(k, (k * 7) % size, 1.5 * k) for k in range(size)]
    ragged = [[*range(k % 4)] for k in range(size)]
    hashes = [2**64 - 1 - k for k in range(size)]
    square = [[k, 2 * k] for k in range(size)]

    def f(i):
        a, b, w = edges[i]
        return (
            *(weights[i], weights[-1], weights[i - 2], len(weights), sum(weights), max(weights)),
            *(sum(k * x for k, x in enumerate(reversed(weights))), sum(weights[i::2]), a + b + w),
            *(i in weights, weights.index(0.5), weights.count(i), sum(weights[1:]), bool(weights)),
            *(bool(()), bool((0, 0)), bool([i]), np.bool_((0, i)).sum()),
            *(len(ragged[i]), sum(ragged[i]), square[i][1], sum(x for row in ragged for x in row)),
            *(
                sum([i] + weights),  # noqa: RUF005
                sum(hashes[k] & 255 for k in range(i)),
                sum(2 * weights),
                weights[:2] == [0, i / 2],
            ),
            *(np.sum(weights), np.array(square)[i, 1], np.dot(square[i], square[1])),
        )

    same_results(device, f, np.arange(3))


@pytest.mark.parametrize("size", [3, 40])
def test_dictionaries_and_sets(size, device):
    prices = {(k * 7) % 41: 0.5 * k for k in range(size)}
    links, odd = {(k, k + 1): (k, -k) for k in range(size)}, {2 * k + 1 for k in range(size)}
    options = {"gain": 2.0, "name": "x", "steps": [1, 2]}

    def f(i):
        return (
            *(prices[i % 3 * 7], i in prices, prices.get(i, -1.0), len(prices), i in odd),
            *(sum(k * v for k, v in prices.items()), sum(prices), max(prices.values())),
            *(links.get((i, 2), (0, 0))[1], (i, i + 1) in links, sum(odd), options["steps"][i % 2]),
            *(options.get("gain", 1), options.get("bias", 1), "name" in options, len(options)),
        )

    same_results(device, f, np.arange(9))


def test_lists_and_dictionaries_of_arrays_as_arguments(device):
    def f(i, layers, named, out):
        out[i] = layers[i][1] + sum(a.sum() for a in layers) + named["scale"] * len(layers)
        named["seen"][i] = i

    layers = [np.arange(k + 2.0) for k in range(3)]
    named, out = {"scale": 2, "seen": np.zeros(3)}, np.zeros(3)
    same_effect(device, f, layers, named, out)
    launch(device, f, layers, named, out)
    assert named["seen"].tolist() == [0, 1, 2]


@on_cpu
def test_changes_are_seen_with_few_compilations(device):
    items, table = [1.0, 2.0], {1: 1.0}

    @lw.kernel
    def total(given, key, out):
        out[0] = sum(items) + items[0] + table.get(key, 0.0) + sum(given)

    out = np.zeros(1)
    for k in range(30):
        items[k % 2] += 1
        items += [float(k)] * (k % 3)
        table[k] = 0.5 * k
        total[1](given := [1] * (k % 5 + 1), k // 2, out)
        assert out[0] == sum(items) + items[0] + table[k // 2] + sum(given)
    assert compilations(total) <= 5
    items[0] = 1j
    with pytest.raises(lw.CompileError, match=r"complex|c128"):
        total[1]([], 0, out)


@on_cpu
def test_a_new_list_or_dictionary_needs_no_new_plan(device):
    @lw.kernel
    def scale(factors, options, out):
        out[lw.index()] = factors[lw.index()] * options["gain"]

    out = np.zeros(2)
    scale[2]([1.0, 2.0], {"gain": 1.0}, out)
    (planner,) = scale._declaration.planners.values()
    assert not planner.attempt(2, [3.0, 4.0], {"gain": 2.0}, out)
    assert out.tolist() == [6, 8]


@on_cpu
def test_the_identity_of_lists(device):
    out, first = np.zeros(1), [1]

    def f(i, a, b, out):
        out[0] = a is b

    for second in ([1], first, [1]):
        launch(device, f, first, second, out, threads=1)
        assert out[0] == (first is second)


NUMBERS, TABLE, COUNTS = [1, 2], {1: 2}, collections.defaultdict(int, {1: 2})
NESTED = [{0}, {1}, {2}]


def _store(i):
    NUMBERS[i] = 1


def _extend(i):
    items = NUMBERS
    items += [i]


@on_cpu
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda i: NUMBERS.append(i), lw.CompileError, "cannot change NUMBERS"),
        (_store, lw.CompileError, "cannot change NUMBERS"),
        (_extend, lw.CompileError, "cannot change NUMBERS"),
        (lambda i: TABLE.pop(i), lw.CompileError, "cannot change TABLE"),
        (lambda i: COUNTS[i], lw.CompileError, r"\.get"),
        (lambda i: 0 in NESTED[i], lw.CompileError, "cannot choose a set"),
        (lambda i: TABLE.keys() == {i}, lw.CompileError, r"Compare set\(\)"),
        (lambda i: NUMBERS[i], IndexError, "index 2 is out of range"),
        (lambda i: NUMBERS[5], IndexError, "out of range"),
        (lambda i: TABLE[i + 1], KeyError, "[23]"),
    ],
)
def test_errors(function, error, message, device):
    with pytest.raises(error, match=message):
        launch(device, function)
