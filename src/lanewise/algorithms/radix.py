"""The steps of a radix sort that one core takes, in the kernel language.

A `pair` is keys and their values, or None for those. A `digit` is a function of a key.
"""

from functools import partial
from typing import Any

import numpy as np

from lanewise.algorithms.operators import Function
from lanewise.algorithms.ranks import Ranking, digit_of, rank_of
from lanewise.language.bits import clz, ctz
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.storage import local, sizeof

# Rounds of a loop that are written out, since a processor then predicts better which counts clash.
BATCH = 8
# The counts of a wider digit than this no longer fit in the nearest cache.
MAX_WIDTH = 12
# The most items of a part, whose counts have 32 bits so that they leave room in that cache.
MAX_PART = 2**32 - 1
# Up to this many keys are sorted by insertion alone.
FEW = 24


def _unrolled_loop(start: int, stop: int, step: Function) -> None:
    batches = (stop - start) // BATCH
    for batch in range(batches):
        for k in range(BATCH):
            step(start + batch * BATCH + k)
    for k in range(start + batches * BATCH, stop):
        step(k)


def count_digits(keys: Any, start: int, stop: int, digit: Function, counts: Any) -> None:
    def count(k: int) -> None:
        counts[digit(keys[k])] += 1

    _unrolled_loop(start, stop, count)


def scatter(source: Any, target: Any, start: int, stop: int, digit: Function, free: Any) -> None:
    """Move each item to the next free slot for its digit."""
    (keys, values), (sorted_keys, sorted_values) = source, target

    def move(k: int) -> None:
        key = keys[k]
        slot = free[digit(key)]
        free[digit(key)] = slot + 1
        sorted_keys[slot] = key
        if values is not None:
            sorted_values[slot] = values[k]

    _unrolled_loop(start, stop, move)


def copy(source: Any, target: Any, start: int, stop: int) -> None:
    for k in range(start, stop):
        target[0][k] = source[0][k]
        if source[1] is not None:
            target[1][k] = source[1][k]


def _insertion_sort(pair: Any, start: int, stop: int, ranking: Ranking, budget: int) -> bool:
    """Sort by insertion, unless that takes more moves than the budget. Ties keep their order."""
    keys, values = pair
    highest = rank_of(keys[start], ranking)
    for k in range(start + 1, stop):
        key = keys[k]
        rank = rank_of(key, ranking)
        if rank >= highest:
            highest = rank
            continue
        value, slot = None if values is None else values[k], k
        while slot > start and rank_of(keys[slot - 1], ranking) > rank:
            keys[slot] = keys[slot - 1]
            if values is not None:
                values[slot] = values[slot - 1]
            slot -= 1
        keys[slot] = key
        if values is not None:
            values[slot] = value
        budget -= k - slot
        if budget < 0:
            return False
    return True


def _varying_bits(keys: Any, start: int, stop: int, ranking: Ranking) -> tuple[int, int]:
    """Find the range of the bits in which the ranks differ."""
    first = rank_of(keys[start], ranking)
    differing = first ^ first
    for k in range(start, stop):
        differing |= rank_of(keys[k], ranking) ^ first
    return int(ctz(differing)), 8 * sizeof(type(first)) - int(clz(differing))


def _pass(source: Any, target: Any, start: int, stop: int, digit: Function, free: Any) -> None:
    for k in range(len(free)):
        free[k] = 0
    count_digits(source[0], start, stop, digit, free)
    total = np.uint32(0)
    for k in range(len(free)):
        free[k], total = total, total + free[k]
    scatter(source, _from(target, start), start, stop, digit, free)


def _from(pair: Any, start: int) -> Any:
    keys, values = pair
    return keys[start:], None if values is None else values[start:]


def _by_bits(
    home: Any, spare: Any, start: int, stop: int, low: int, high: int, widest: int, ranking: Ranking
) -> None:
    """Sort by the bits from `low` to `high`, in the fewest digits of equal width."""
    free, passes = local(1 << MAX_WIDTH, np.uint32), (high - low + widest - 1) // widest
    width = (high - low + passes - 1) // passes
    for number in range(passes):
        digit = partial(digit_of, ranking=ranking, shift=low + number * width, width=width)
        if number % 2:
            _pass(spare, home, start, stop, digit, free[: 1 << width])
        else:
            _pass(home, spare, start, stop, digit, free[: 1 << width])
    if passes % 2:
        copy(spare, home, start, stop)


def sort_part(home: Any, spare: Any, start: int, stop: int, bits: int, ranking: Ranking) -> None:
    """Sort items at home whose ranks differ only in the lowest `bits`.

    Two digits from the top usually tell nearly all keys apart, and insertion settles the rest.
    Where that proves slow, a second attempt goes through every digit.
    """
    length = stop - start
    low, high, widest = 0, bits, min(63 - clz(length), MAX_WIDTH)
    if high > 2 * widest:
        low, high = _varying_bits(home[0], start, stop, ranking)
    lowest = high if length <= FEW else max(low, high - 2 * widest)
    while low < high:
        if lowest < high:
            _by_bits(home, spare, start, stop, lowest, high, widest, ranking)
        if lowest == low or _insertion_sort(home, start, stop, ranking, max(length, FEW * FEW)):
            return
        lowest = low
