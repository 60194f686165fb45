"""The operations on lists that need a loop. No index here is checked, or counts from the end."""

from typing import Any

from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__
from lanewise.library.items import holds, is_less, is_same, key_of

# A sort first orders runs of this many items by insertion.
_RUN = 8


def truncate(xs: list[Any], length: int) -> None:
    """Keep the first items. The compiler provides this."""
    del xs[length:]


def _bound(given: Any, length: int, low: int, default: int) -> int:
    if given is None:
        return default
    return max(int(given) + length, low) if given < 0 else min(int(given), length + low)


def _indices(length: int, start: Any, stop: Any, step: Any) -> range:
    if step is None:
        step = 1
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if step > 0:
        return range(_bound(start, length, 0, 0), _bound(stop, length, 0, length), step)
    return range(_bound(start, length, -1, length - 1), _bound(stop, length, -1, -1), step)


def sliced(xs: list[Any], start: Any, stop: Any, step: Any) -> list[Any]:
    return [xs[k] for k in _indices(len(xs), start, stop, step)]


def assign_slice(xs: list[Any], values: list[Any], start: Any, stop: Any, step: Any) -> None:
    chosen = _indices(len(xs), start, stop, step)
    if chosen.step == 1:
        tail = xs[chosen.start + len(chosen) :]
        truncate(xs, chosen.start)
        xs.extend(values)
        xs.extend(tail)
        return
    if len(values) != len(chosen):
        raise ValueError(
            f"attempt to assign sequence of size {len(values)} "
            f"to extended slice of size {len(chosen)}"
        )
    for k in range(len(chosen)):
        xs[chosen.start + k * chosen.step] = values[k]


def delete_slice(xs: list[Any], start: Any, stop: Any, step: Any) -> None:
    chosen = _indices(len(xs), start, stop, step)
    left, stride = len(chosen), abs(chosen.step)
    if left:
        kept = gone = min(chosen.start, chosen.start + (left - 1) * chosen.step)
        for k in range(gone, len(xs)):
            if left and k == gone:
                left, gone = left - 1, gone + stride
            else:
                xs[kept] = xs[k]
                kept += 1
        truncate(xs, kept)


def delete(xs: list[Any], position: int) -> None:
    for k in range(position + 1, len(xs)):
        xs[k - 1] = xs[k]
    truncate(xs, len(xs) - 1)


def insert(xs: list[Any], position: int, item: Any) -> None:
    position = _bound(position, len(xs), 0, 0)
    xs.append(item)
    for k in range(len(xs) - 1, position, -1):
        xs[k] = xs[k - 1]
    xs[position] = item


def extend(xs: list[Any], others: list[Any]) -> None:
    for k in range(len(others)):  # they may be the same list
        xs.append(others[k])


def reverse(xs: list[Any]) -> None:
    last = len(xs) - 1
    for k in range(len(xs) // 2):
        xs[k], xs[last - k] = xs[last - k], xs[k]


def index(xs: list[Any], item: Any, start: Any, stop: Any) -> int:
    chosen = _indices(len(xs), start, stop, None)
    for k, x in enumerate(xs):
        if k in chosen and is_same(item, x):
            return k
    raise ValueError("the item is not in the list")


def count(xs: list[Any], item: Any) -> int:
    return sum(is_same(item, x) for x in xs)


def compare(a: list[Any], b: list[Any], test: Any) -> bool:
    for k in range(min(len(a), len(b))):
        if not is_same(a[k], b[k]):
            return holds(test, a[k], b[k])
    return bool(test(len(a), len(b)))


def sort(xs: list[Any], key: Any, descending: Any) -> None:
    if key is None:
        _merge_sort(xs, lambda a, b: is_less(b, a) if descending else is_less(a, b))
        return
    pairs = [(key_of(key, x), x) for x in xs]
    if len(pairs) != len(xs):
        raise ValueError("list modified during sort")
    _merge_sort(pairs, lambda a, b: is_less(b[0], a[0]) if descending else is_less(a[0], b[0]))
    for k in range(len(pairs)):
        xs[k] = pairs[k][1]


def _merge_sort(xs: list[Any], precedes: Any) -> None:
    """Sort stably, in O(n log n) steps whatever the order."""
    n = len(xs)
    for k in range(1, n):
        item, hole = xs[k], k
        while hole % _RUN and precedes(item, xs[hole - 1]):
            xs[hole] = xs[hole - 1]
            hole -= 1
        xs[hole] = item
    width = _RUN
    while width < n:
        old = xs.copy()
        for start in range(0, n - width, 2 * width):
            left, right = start, start + width
            middle, end = right, min(right + width, n)
            for k in range(start, end):
                takes_right = right < end and (left == middle or precedes(old[right], old[left]))
                xs[k] = old[right if takes_right else left]
                left, right = (left, right + 1) if takes_right else (left + 1, right)
        width *= 2


# A pool of lists has their items end to end in `data`, and the start, the length and the capacity
# of each in `heads`.


def add_row(heads: list[Any], data: list[Any], items: list[Any]) -> None:
    heads.append((len(data), len(items), len(items)))
    data.extend(items)


def add_rows(heads: list[Any], data: list[Any], more_heads: list[Any], more: list[Any]) -> None:
    for start, length, capacity in more_heads:
        heads.append((start + len(data), length, capacity))
    data.extend(more)


def append_to_row(heads: list[Any], data: list[Any], slot: int, item: Any) -> None:
    start, length, capacity = heads[slot]
    if length == capacity:
        moved, capacity = len(data), 2 * length + 2
        for k in range(capacity):
            data.append(item)
            if k < length:
                data[moved + k] = data[start + k]
        start = moved
    data[start + length] = item
    heads[slot] = (start, length + 1, capacity)
