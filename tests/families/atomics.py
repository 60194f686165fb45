"""`lw.atomic`: every operation on every type, with outcomes that do not depend on the order."""

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import FLOATS, N, edges, out

INTEGERS = (lw.i32, lw.u32, lw.i64, lw.u64)
BINS = 7


def addable(data, cls, shape=N):
    """Integers wrap, and small whole numbers add up exactly as floats."""
    if cls in INTEGERS:
        return data.any(cls, shape)
    return data.between(1, 99, shape=shape).astype(cls)


def scattering(rows):
    """An array for each operation lets the CPU combine its updates before it applies them."""
    return lambda d, t: (
        d.between(0, BINS),
        addable(d, t),
        *(addable(d, t, BINS + 1) for _ in range(rows)),
    )


def applying(*ufuncs):
    def model(keys, x, *targets):
        for ufunc, target in zip(ufuncs, targets, strict=True):
            ufunc.at(target, keys, x)
            ufunc.at(target, np.full(N, BINS)[keys > 2], x[keys > 2])

    return model


def twice(operation, target, key, value):
    """Once at a scattered place, and under a condition at one that all threads share."""
    operation(target, key, value)
    if key > 2:
        operation(target, BINS, value)


@for_types(
    (*INTEGERS, *FLOATS), scattering(4), model=applying(np.add, np.subtract, np.minimum, np.maximum)
)
def arithmetic(keys, x, sums, differences, least, greatest):
    i = lw.index()
    twice(lw.atomic.add, sums, keys[i], x[i])
    twice(lw.atomic.sub, differences, keys[i], x[i])
    twice(lw.atomic.min, least, keys[i], x[i])
    twice(lw.atomic.max, greatest, keys[i], x[i])


def sparse_bits(data, cls):
    """So few bits are set that a lost update shows."""
    keys, _, *targets = scattering(3)(data, cls)
    bits = cls(1) << data.between(0, 8 * cls().itemsize, cls)
    targets[0][:], targets[1][:] = ~cls(0), 0
    return keys, np.where(data.between(0, 5) == 0, bits, cls(0)), *targets


def bitwise_model(keys, x, every, some, odd):
    applying(np.bitwise_and)(keys, ~x, every)
    applying(np.bitwise_or, np.bitwise_xor)(keys, x, some, odd)


@for_types(INTEGERS, sparse_bits, model=bitwise_model)
def bitwise(keys, x, every, some, odd):
    i = lw.index()
    twice(lw.atomic.and_, every, keys[i], ~x[i])
    twice(lw.atomic.or_, some, keys[i], x[i])
    twice(lw.atomic.xor, odd, keys[i], x[i])


def old_values_model(x, y, cells, olds):
    olds[0], olds[1], olds[2] = cells, cells + x, cells + x - y
    olds[3] = np.minimum(olds[2], x)
    olds[4] = np.maximum(olds[3], y)
    olds[5], olds[6] = x, np.where(x == y, 5, x)
    olds[7] = olds[6] * 3
    cells[:] = y


def old_values_arguments(data, cls):
    x, y = addable(data, cls), addable(data, cls)
    y[::3] = x[::3]
    return x, y, addable(data, cls), out(cls, 8)


@for_types((*INTEGERS, *FLOATS), old_values_arguments, model=old_values_model)
def old_values(x, y, cells, olds):
    i = lw.index()
    olds[0, i] = lw.atomic.add(cells, i, x[i])
    olds[1, i] = lw.atomic.sub(cells, i, y[i])
    olds[2, i] = lw.atomic.min(cells, i, x[i])
    olds[3, i] = lw.atomic.max(cells, i, y[i])
    olds[4, i] = lw.atomic.exchange(cells, i, x[i])
    olds[5, i] = lw.atomic.compare_exchange(cells, i, y[i], 5)
    olds[6, i] = lw.atomic.update(cells, i, lambda old: old * 3)
    lw.atomic.fence()
    olds[7, i] = lw.atomic.load(cells, i)
    lw.atomic.store(cells, i, y[i])


def ranked(values):
    """The numbers from least to greatest, with -0.0 below 0.0. NaN only if there is no number."""
    return sorted(values[values == values], key=lambda v: (v, not np.signbit(v))) or [np.nan]


def float_extremes_model(x, least, greatest, mixed):
    for k in range(len(least)):
        least[k] = mixed[0, k] = ranked(np.append(least[k], x[k]))[0]
        greatest[k] = mixed[1, k] = ranked(np.append(greatest[k], x[k]))[-1]


def edge_pairs(data, cls):
    """Each edge value is in memory when each other arrives, from several threads."""
    old, new = (part[: len(edges(cls)) ** 2] for part in data.pairs(cls))
    return new, old.copy(), old.copy(), np.stack([old, old])


@for_types(FLOATS, edge_pairs, 3 * 256, model=float_extremes_model)
def float_extremes(x, least, greatest, mixed):
    k = lw.index() % len(x)
    lw.atomic.min(least, k, x[k])
    lw.atomic.max(greatest, k, x[k])
    lw.atomic.min(mixed, (0, k), x[k])
    lw.atomic.max(mixed, (1, k), x[k])


def zeros_model(x, bounds, sums):
    bounds[:] = -0.0, -0.0, 0.0, 7


def zeros_arguments(data, cls):
    bounds = np.array([0.0, np.finfo(cls).min, -0.0, 7], cls)
    return np.where(data.any(lw.bool), cls(-0.0), cls(np.nan)), bounds, np.full(1, -0.0, cls)


@for_types(FLOATS, zeros_arguments, model=zeros_model)
def zeros_and_nans_at_one_place(x, bounds, sums):
    value = x[lw.index()]
    lw.atomic.min(bounds, 0, value)
    lw.atomic.max(bounds, 1, value)
    lw.atomic.max(bounds, 2, -value)
    lw.atomic.min(bounds, 3, value * np.inf)
    if value == 0:
        lw.atomic.add(sums, 0, value)
        lw.atomic.sub(sums, 0, -value)


def exchange_bits_model(expected, cells):
    cells[expected.view(lw.u32) == cells.view(lw.u32)] = 42


@case(lambda d: d.pairs(lw.f32), model=exchange_bits_model)
def compare_exchange_compares_bits(expected, cells):
    lw.atomic.compare_exchange(cells, lw.index(), expected[lw.index()], 42)


def tickets_model(keys, counts, seen):
    counts[:] = np.bincount(keys)
    seen += np.arange(N) < counts[:, None]


@case(
    lambda d: (d.between(0, BINS), np.zeros(BINS, lw.i32), np.zeros((BINS, N), lw.u8)),
    model=tickets_model,
)
def tickets_are_distinct(keys, counts, seen):
    key = keys[lw.index()]
    seen[key, lw.atomic.add(counts, key, 1)] += 1


def contended_model(keys, x, products, owners, winners):
    np.multiply.at(products, keys, x)
    owners[:], winners[:] = 1, 2 * BINS


@for_types(
    (lw.u32, lw.u64),
    lambda d, t: (
        d.between(0, BINS),
        d.any(t) | 1,
        np.ones(BINS, t),
        np.zeros((2, BINS), lw.i32),
        np.zeros(1, lw.i32),
    ),
    model=contended_model,
)
def lanes_contend_for_one_element(keys, x, products, owners, winners):
    i = lw.index()
    lw.atomic.update(products, keys[i], lambda old: old * x[i])
    lw.atomic.add(winners, 0, lw.atomic.compare_exchange(owners, (0, keys[i]), 0, 1) == 0)
    lw.atomic.add(winners, 0, lw.atomic.exchange(owners, (1, keys[i]), 1) == 0)


@lw.struct
class Totals:
    count: lw.i32
    weight: lw.f64


@lw.struct
class SmallTotals:
    count: lw.i32
    weight: lw.f32


def components_model(keys, x, sums, corner, records, rows, olds):
    np.add.at(sums, keys, x)
    corner[0] = np.maximum(corner[0], x.max(0))
    np.add.at(records["count"], keys, 1)
    np.add.at(records["weight"], keys, x[:, 0])
    olds[:] = rows
    rows -= x


def components_arguments(data, cls):
    return (
        data.between(0, BINS),
        addable(data, lw.f32, (N, 3)),
        addable(data, lw.f32, (BINS, 3)),
        np.zeros((1, 3), lw.f32),
        np.zeros(BINS, lw.dtype(Totals if cls is lw.f64 else SmallTotals)),
        addable(data, lw.f32, (N, 3)),
        out(lw.f32, shape=(N, 3)),
    )


@for_types(FLOATS, components_arguments, model=components_model)
def by_component(keys, x, sums, corner, records, rows, olds):
    i = lw.index()
    v = lw.vec3(x[i])
    lw.atomic.add(sums, keys[i], v)
    lw.atomic.max(corner, 0, (v.x, v.y, v.z))
    totals = SmallTotals if records["weight"].dtype == lw.f32 else Totals
    lw.atomic.add(records, keys[i], totals(1, v.x))
    olds[i] = lw.atomic.sub(rows, i, v)


def views_model(keys, table, records):
    np.add.at(table[::-2, 1], keys, 1)
    np.add.at(records["count"], keys, 2)


@case(
    lambda d: (
        d.between(0, BINS),
        out(lw.i32, shape=(2 * BINS, 3)),
        d.records(lw.dtype(SmallTotals), BINS),
    ),
    model=views_model,
)
def through_views(keys, table, records):
    lw.atomic.add(table[::-2, 1], keys[lw.index()], 1)
    lw.atomic.add(records["count"], keys[lw.index()], 2)


def shared_model(x, result):
    rows = x.reshape(3, -1)
    result[:] = np.stack([rows.sum(1), rows.min(1), rows.max(1), np.full(3, 37, x.dtype)], 1)


@for_types(
    (lw.i32, lw.u64, lw.f32),
    lambda d, t: (addable(d, t, 111), out(t, shape=(3, 4))),
    111,
    model=shared_model,
    group=37,
)
def on_shared_arrays(x, result):
    cells, t, value = lw.group.shared(4, x.dtype), lw.group.thread(), x[lw.index()]
    if t == 0:
        cells[0], cells[1], cells[2], cells[3] = 0, value, value, 0
    lw.group.barrier()
    lw.atomic.add(cells, 0, value)
    lw.atomic.min(cells, 1, value)
    lw.atomic.max(cells, 2, value)
    lw.atomic.update(cells, 3, lambda old: old + 1)
    lw.group.barrier()
    if t < 4:
        result[lw.group.id(), t] = cells[t]
