"""The field set: twenty kernels from real jobs, most of which are awkward to run in SIMD lanes.

As in core.py, each reference is the specification, and sizes are run-time values.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from workloads.core import Array, Inputs, Prepared, Workload, f32, uniform, within, zeros

STACK = 32  # entries in the stack of a tree walk
LONGEST_WORD = 24  # in edit_distance
LEAF = 4  # the most triangles or points in a leaf


@dataclass(frozen=True)
class FieldWorkload(Workload):
    """A workload that makes its own zeroed outputs. Several are checked as one stacked array."""

    outputs: Callable[[Inputs], list[Array]] = field(kw_only=True)


# Scatter into large arrays


def particle_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """Particles in no order, clear of the faces of the unit cube."""
    return {
        "position": uniform(rng, 0.1, 0.9, n, 3),
        "velocity": uniform(rng, -1, 1, n, 3),
        "mass": uniform(rng, 0.5, 1.5, n),
        "cells": 64,
    }


def particle_to_grid(d: Inputs) -> Array:
    """Momentum (3) and mass at each node, with quadratic B-spline weights over 27 nodes."""
    n = d["cells"]
    scaled = d["position"].astype(np.float64) * n
    base = (scaled - 0.5).astype(int)
    f = scaled - base
    w = [0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2]
    carried = np.column_stack([d["velocity"] * d["mass"][:, None], d["mass"]])
    grid = np.zeros((4, n**3))
    for i, j, k in itertools.product(range(3), repeat=3):
        node = np.ravel_multi_index(np.add(base, (i, j, k)).T, (n, n, n))
        for c in range(4):
            grid[c] += np.bincount(node, w[i][:, 0] * w[j][:, 1] * w[k][:, 2] * carried[:, c], n**3)
    return grid.T.reshape(n, n, n, 4).astype(f32)


def square_mesh(n: int) -> tuple[Array, Array]:
    """An n x n lattice on the unit square, and its triangles, anticlockwise."""
    points = np.indices((n, n)).reshape(2, -1).T / (n - 1)
    corner = np.arange(n * n).reshape(n, n)[:-1, :-1].reshape(-1, 1, 1)
    triangles = corner + np.array([[0, n, n + 1], [0, n + 1, 1]])
    return np.ascontiguousarray(points), triangles.reshape(-1, 3).astype(np.int32)


def entry_keys(triangles: Array, nodes: int) -> Array:
    """row * nodes + column, for the nine entries of each triangle's matrix."""
    return (triangles[:, :, None].astype(np.int64) * nodes + triangles[:, None, :]).ravel()


def fem_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """A jittered mesh, and the CSR pattern of its matrix."""
    points, triangles = square_mesh(n)
    rows, columns = np.divmod(np.unique(entry_keys(triangles, n * n)), n * n)
    return {
        "points": points + rng.uniform(-0.2, 0.2, points.shape) / n,
        "triangles": triangles,
        "indptr": np.searchsorted(rows, np.arange(n * n + 1)).astype(np.int32),
        "indices": columns.astype(np.int32),
    }


def fem_assembly(d: Inputs) -> Array:
    """The values of the Laplacian's stiffness matrix, for linear triangles."""
    corners = d["points"][d["triangles"]]
    edges = np.roll(corners, -1, 1) - np.roll(corners, 1, 1)
    twice_area = np.abs(edges[:, 0, 0] * edges[:, 1, 1] - edges[:, 1, 0] * edges[:, 0, 1])
    local = np.einsum("eak,ebk->eab", edges, edges) / (2 * twice_area[:, None, None])
    _, place = np.unique(entry_keys(d["triangles"], len(d["points"])), return_inverse=True)
    return np.bincount(place, local.ravel())


def with_gaps(rng: np.random.Generator, values: Array, share: float) -> Array:
    values[rng.random(values.shape) < share] = np.nan
    return values


def group_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """Twenty rows to a group on average, with the low keys commonest."""
    keys = (rng.random(n) ** 2 * (n // 20)).astype(np.int64)
    return {"keys": keys, "values": with_gaps(rng, rng.random(n), 0.02)}


def group_outputs(d: Inputs) -> list[Array]:
    groups = int(d["keys"].max()) + 1
    return [zeros(groups, np.float64), zeros(groups, np.int64)]


def group_by(d: Inputs) -> Array:
    """Each group's sum and count, skipping NaNs."""
    present = ~np.isnan(d["values"])
    return np.stack([np.bincount(d["keys"], w) for w in (np.nan_to_num(d["values"]), present)])


def histogram_inputs(rng: np.random.Generator, n: int) -> Inputs:
    x, y = rng.standard_normal((2, n))
    return {"x": x, "y": y, "low": -3.0, "high": 3.0, "bins": 1024}


def histogram2d(d: Inputs) -> Array:
    """Counts in square bins; points outside the range are dropped."""
    edges = [(d["low"], d["high"])] * 2
    return np.histogram2d(d["x"], d["y"], d["bins"], edges)[0].astype(np.int32)


# Tree walks


def median_tree(centres: Array) -> tuple[Array, Array, Array, Array]:
    """Halve the items along their widest axis until at most LEAF are left.

    Returns the items' order, and for each node its range in that order, its first child (the second
    follows it, and a leaf has -1) and its axis. The second child starts with the median.
    """
    order, spans, children, axes = np.arange(len(centres)), [(0, len(centres))], [], []
    for start, stop in spans:  # grows as nodes are split
        items = order[start:stop]
        axis = np.ptp(centres[items], axis=0).argmax()
        axes.append(axis)
        children.append(len(spans) if len(items) > LEAF else -1)
        if len(items) > LEAF:
            items[:] = items[centres[items, axis].argsort()]
            spans += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
    return order, *(np.array(column, np.int32) for column in (spans, children, axes))


def bvh_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """A hilly terrain, and a camera's n x n rays, some of which miss it."""
    ground, faces = square_mesh(96)
    height = 0.1 * np.sin(11 * ground[:, 0]) * np.cos(7 * ground[:, 1])
    triangles = np.column_stack([ground, height + 0.01 * rng.random(len(ground))])[faces]
    order, spans, children, _ = median_tree(triangles.mean(1))
    triangles = triangles[order].astype(f32)
    boxes = [(triangles[a:b].min((0, 1)), triangles[a:b].max((0, 1))) for a, b in spans]
    down, across = (np.indices((n, n)).reshape(2, -1) + rng.random((2, n * n))) / n
    directions = np.column_stack([across - 0.5, np.ones(n * n), -0.25 - down])
    return {
        "boxes": np.array(boxes),
        "children": children,
        "spans": spans,
        "triangles": triangles,
        "origins": np.tile(f32([0.5, -0.3, 0.5]), (n * n, 1)),
        "directions": (directions / np.linalg.norm(directions, axis=1)[:, None]).astype(f32),
        "far": 10.0,
    }


def bvh_rays(d: Inputs) -> Array:
    """The distance to each ray's first hit, or `far`. It tests every leaf that the ray meets."""
    origins, directions = (d[key].astype(np.float64) for key in ("origins", "directions"))
    nearest = np.full(len(origins), d["far"])
    ray, node = np.arange(len(origins)), np.zeros(len(origins), int)
    while len(ray):
        slabs = (d["boxes"][node] - origins[ray, None]) / directions[ray, None]
        met = np.maximum(slabs.min(1).max(1), 0) <= slabs.max(1).min(1)
        ray, node = ray[met], node[met]
        child, (start, stop) = d["children"][node], d["spans"][node].T
        for k in range(LEAF):
            tested = (child < 0) & (start + k < stop)
            r, (a, b, c) = ray[tested], d["triangles"][start[tested] + k].swapaxes(0, 1)
            system = np.stack([b - a, c - a, -directions[r]], 2)
            u, v, t = np.linalg.solve(system, (origins[r] - a)[..., None])[..., 0].T
            hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0)
            np.minimum.at(nearest, r[hit], t[hit])
        ray, child = ray[child >= 0], child[child >= 0]
        ray, node = np.tile(ray, 2), np.concatenate([child, child + 1])
    return nearest.astype(f32)


def kd_inputs(rng: np.random.Generator, n: int) -> Inputs:
    points = rng.random((20_000, 3))
    order, spans, children, axes = median_tree(points)
    points = points[order]
    splits = [points[(a + b) // 2 : b, k].min() for (a, b), k in zip(spans, axes, strict=True)]
    tree = {"children": children, "spans": spans, "axes": axes, "splits": np.array(splits)}
    return {**tree, "points": points, "queries": rng.random((n, 3))}


def kd_nearest(d: Inputs) -> Array:
    """The index of the point nearest to each query, by brute force."""
    points, queries = d["points"], d["queries"]
    halves = (points**2).sum(1) / 2
    batches = (queries[i : i + 16] for i in range(0, len(queries), 16))
    return np.concatenate([(halves - q @ points.T).argmin(1) for q in batches]).astype(np.int32)


def forest_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """Thirty-two uneven trees in scikit-learn's arrays, where a leaf's `left` is -1."""
    roots, left = [], []
    for _ in range(32):
        root, depths = len(left), [0]
        roots.append(root)
        for depth in depths:  # grows as nodes are split
            splits = depth < 3 or (depth < 12 and rng.random() < 0.8)
            left.append(root + len(depths) if splits else -1)
            depths += [depth + 1] * 2 * splits
    first = np.array(left, np.int32)
    return {
        "roots": np.array(roots, np.int32),
        "left": first,
        "right": np.where(first < 0, first, first + 1),
        "feature": rng.integers(0, 20, len(left), np.int32),
        "threshold": uniform(rng, 0.2, 0.8, len(left)),
        "value": uniform(rng, 0, 1, len(left)),
        "samples": uniform(rng, 0, 1, n, 20),
    }


def decision_forest(d: Inputs) -> Array:
    """The mean over the trees of the leaf that each sample reaches."""
    node = np.tile(d["roots"], (len(d["samples"]), 1))
    while (inner := d["left"][node] >= 0).any():
        low = np.take_along_axis(d["samples"], d["feature"][node], 1) <= d["threshold"][node]
        node = np.where(inner, np.where(low, d["left"][node], d["right"][node]), node)
    return np.asarray(d["value"][node].mean(1))


# A thread along its own row


def rolling_mean(d: Inputs) -> Array:
    """The mean of the values present in a trailing window, or 0 if there are none."""
    totals = np.stack([np.nan_to_num(d["series"]), ~np.isnan(d["series"])]).cumsum(2)
    totals[..., d["window"] :] -= totals[..., : -d["window"]].copy()
    return np.asarray(totals[0] / np.maximum(totals[1], 1))


def crossing_inputs(rng: np.random.Generator, n: int) -> Inputs:
    return {"paths": rng.standard_normal((n, 1000), f32).cumsum(1), "level": 20.0}


def first_crossing(d: Inputs) -> Array:
    """The first step at which each random walk is above the level, or -1."""
    above = d["paths"] > d["level"]
    return np.where(above.any(1), above.argmax(1), -1).astype(np.int32)


def word_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """Pairs of similar words, in padded rows with their lengths."""
    a, typos = rng.integers(ord("a"), ord("z") + 1, (2, n, LONGEST_WORD), np.uint8)
    a_length, b_length = rng.integers(6, LONGEST_WORD + 1, (2, n), np.int32)
    b = np.where(rng.random(a.shape) < 0.3, typos, a)
    return {"a": a, "a_length": a_length, "b": b, "b_length": b_length}


def edit_distance(d: Inputs) -> Array:
    """The Levenshtein distance of each pair."""
    a, b, side = d["a"].T, d["b"].T, np.arange(LONGEST_WORD + 1)
    table = np.empty((len(side), len(side), len(d["a"])), np.int8)
    table[0] = table[:, 0] = side[:, None]
    for i, j in itertools.product(range(LONGEST_WORD), repeat=2):
        gap = np.minimum(table[i, j + 1], table[i + 1, j]) + 1
        table[i + 1, j + 1] = np.minimum(gap, table[i, j] + (a[i] != b[j]))
    return table[d["a_length"], d["b_length"], np.arange(len(d["a"]))].astype(np.int32)


def run_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """Rows of labels, in runs of eight on average."""
    return {"labels": (rng.random((n, 2000)) < 1 / 8).cumsum(1, np.int32) % 5}


def run_lengths(d: Inputs) -> Array:
    """Each row's run-length code: the runs' labels, and their lengths, padded with zeros."""
    code = np.zeros((2, *d["labels"].shape), np.int32)
    for i, row in enumerate(d["labels"]):
        starts = np.flatnonzero(np.diff(row, prepend=-1))
        code[:, i, : len(starts)] = row[starts], np.diff(starts, append=len(row))
    return code


# Narrow and serial launches, and stencils


def iir_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """Four channels, and a Butterworth low-pass at a tenth of the sampling rate."""
    b, a = f32([0.06745527, 0.13491055, 0.06745527]), f32([1, -1.1429805, 0.4128016])
    return {"b": b, "a": a, "signal": uniform(rng, -1, 1, 4, n)}


def iir_filter(d: Inputs) -> Array:
    """A biquad along each channel, as scipy.signal.lfilter. Its response is below 1e-20 by 128."""
    (_, a1, a2), response = d["a"].tolist(), [0.0, 0.0]
    for forcing in d["b"].tolist() + [0.0] * 125:
        response.append(forcing - a1 * response[-1] - a2 * response[-2])
    return np.array([np.convolve(x, response[2:])[: len(x)] for x in d["signal"]], f32)


def wave_inputs(rng: np.random.Generator, n: int) -> Inputs:
    previous, current = uniform(rng, 0, 1, 2, n, 128, 128)
    return {"previous": previous, "current": current, "courant2": 0.25}


def wave_interior(d: Inputs) -> Array:
    """A leapfrog step of the wave equation inside a grid, so in rows of 126. The faces stay 0."""
    u, inside = d["current"], (slice(1, -1),) * 3
    laplacian = sum(np.roll(u, step, axis) for step in (-1, 1) for axis in range(3)) - 6 * u
    return np.pad((2 * u - d["previous"] + d["courant2"] * laplacian)[inside], 1)


def gray_scott_inputs(rng: np.random.Generator, n: int) -> Inputs:
    return {
        "u": uniform(rng, 0, 1, n, n),
        "v": uniform(rng, 0, 1, n, n),
        "feed": 0.04,
        "kill": 0.06,
    }


def gray_scott(d: Inputs) -> Array:
    """A step of reaction and diffusion on a torus."""

    def laplacian(x: Array) -> Array:
        return np.asarray(
            sum(np.roll(x, step, axis) for step in (-1, 1) for axis in (0, 1)) - 4 * x
        )

    u, v, feed, kill = d.values()
    new_u = u + 0.16 * laplacian(u) - u * v * v + feed * (1 - u)
    return np.stack([new_u, v + 0.08 * laplacian(v) + u * v * v - (feed + kill) * v])


def union_find(d: Inputs) -> Array:
    """The least node of each node's connected component, by spreading labels along the edges."""
    (a, b), labels = d["edges"].T, np.arange(d["nodes"], dtype=np.int32)
    while (labels[a] != labels[b]).any():
        np.minimum.at(labels, a, labels[b])
        np.minimum.at(labels, b, labels[a])
        labels = labels[labels]
    return labels


# Fortran-order arguments


def price_table(rng: np.random.Generator, n: int) -> Array:
    """Forty columns of prices, each contiguous, as DataFrame.to_numpy() gives them."""
    return np.asarray(100 * np.exp(1e-3 * rng.standard_normal((40, n)).cumsum(1)).T)


def frame_drawdown(d: Inputs) -> Array:
    """How far each price is below the peak of its column so far, as a share of that peak."""
    return np.asarray(1 - d["prices"] / np.maximum.accumulate(d["prices"]))


def zscore_inputs(rng: np.random.Generator, n: int) -> Inputs:
    prices = price_table(rng, n)
    return {"prices": prices, "mean": prices.mean(0), "deviation": prices.std(0)}


def like_prices(d: Inputs) -> list[Array]:
    """In Fortran order too, as from np.zeros_like."""
    return [zeros(d["prices"].shape[::-1], np.float64).T]


# Dense arithmetic


def pairwise_distances(d: Inputs) -> Array:
    """The Euclidean distance from each row of x to each row of y."""
    return np.array([np.linalg.norm(d["y"] - row, axis=1) for row in d["x"]])


def lorenz_rk4(d: Inputs) -> Array:
    """Classical Runge-Kutta steps of the Lorenz system, from each starting point."""

    def slope(state: Array) -> Array:
        x, y, z = state
        return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    state, dt = d["start"].T, d["dt"]
    for _ in range(d["steps"]):
        k1 = slope(state)
        k2 = slope(state + dt / 2 * k1)
        k3 = slope(state + dt / 2 * k2)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + slope(state + dt * k3))
    return np.asarray(state.T)


def like(key: str, count: int = 1) -> Callable[[Inputs], list[Array]]:
    """Outputs with the shape and the type of an input."""
    return lambda d: [zeros(d[key].shape, d[key].dtype) for _ in range(count)]


def per_row(key: str, dtype: type) -> Callable[[Inputs], list[Array]]:
    """An output with an element for each row of an input."""
    return lambda d: [zeros(len(d[key]), dtype)]


FIELD: dict[str, FieldWorkload] = {
    w.name: w
    for w in (
        FieldWorkload(
            "particle_to_grid",
            particle_inputs,
            100_000,
            particle_to_grid,
            within(1e-4),
            outputs=lambda d: [zeros((*[d["cells"]] * 3, 4))],
        ),
        FieldWorkload(
            "fem_assembly",
            fem_inputs,
            400,
            fem_assembly,
            within(1e-10),
            outputs=per_row("indices", np.float64),
        ),
        FieldWorkload(
            "group_by", group_inputs, 4_000_000, group_by, within(1e-12), outputs=group_outputs
        ),
        FieldWorkload(
            "histogram2d",
            histogram_inputs,
            3_000_000,
            histogram2d,
            within(),
            outputs=lambda d: [zeros((d["bins"], d["bins"]), np.int32)],
        ),
        FieldWorkload(
            "bvh_rays",
            bvh_inputs,
            160,
            bvh_rays,
            within(1e-4, outliers=2e-4),  # rays that graze an edge
            outputs=per_row("origins", f32),
        ),
        FieldWorkload(
            "kd_nearest",
            kd_inputs,
            30_000,
            kd_nearest,
            within(),
            outputs=per_row("queries", np.int32),
        ),
        FieldWorkload(
            "decision_forest",
            forest_inputs,
            10_000,
            decision_forest,
            within(1e-6),
            outputs=per_row("samples", f32),
        ),
        FieldWorkload(
            "rolling_mean",
            lambda rng, n: {"series": with_gaps(rng, rng.random((n, 2500)), 0.05), "window": 20},
            1000,
            rolling_mean,
            within(1e-10),
            outputs=like("series"),
        ),
        FieldWorkload(
            "first_crossing",
            crossing_inputs,
            16_000,
            first_crossing,
            within(),
            outputs=per_row("paths", np.int32),
        ),
        FieldWorkload(
            "edit_distance",
            word_inputs,
            30_000,
            edit_distance,
            within(),
            outputs=per_row("a", np.int32),
        ),
        FieldWorkload(
            "run_lengths", run_inputs, 1500, run_lengths, within(), outputs=like("labels", 2)
        ),
        FieldWorkload(
            "iir_filter", iir_inputs, 720_000, iir_filter, within(1e-5), outputs=like("signal")
        ),
        FieldWorkload(
            "wave_interior", wave_inputs, 512, wave_interior, within(1e-5), outputs=like("current")
        ),
        FieldWorkload(
            "gray_scott", gray_scott_inputs, 1500, gray_scott, within(1e-5), outputs=like("u", 2)
        ),
        FieldWorkload(
            "union_find",
            lambda rng, n: {"edges": rng.integers(0, n, (n, 2), np.int32), "nodes": n},
            400_000,
            union_find,
            within(),
            outputs=lambda d: [zeros(d["nodes"], np.int32)],
        ),
        FieldWorkload(
            "frame_drawdown",
            lambda rng, n: {"prices": price_table(rng, n)},
            100_000,
            frame_drawdown,
            within(1e-12),
            outputs=like_prices,
        ),
        FieldWorkload(
            "frame_zscore",
            zscore_inputs,
            150_000,
            lambda d: (d["prices"] - d["mean"]) / d["deviation"],
            within(1e-12),
            outputs=like_prices,
        ),
        FieldWorkload(
            "matmul_loops",
            lambda rng, n: {"a": uniform(rng, 0, 1, n, n), "b": uniform(rng, 0, 1, n, n)},
            300,
            lambda d: d["a"] @ d["b"],
            within(1e-5),
            outputs=like("a"),
        ),
        FieldWorkload(
            "pairwise_distances",
            lambda rng, n: {"x": rng.random((n, 16)), "y": rng.random((n, 16))},
            1200,
            pairwise_distances,
            within(1e-13),
            outputs=lambda d: [zeros((len(d["x"]), len(d["y"])), np.float64)],
        ),
        FieldWorkload(
            "lorenz_rk4",
            lambda rng, n: {"start": rng.uniform(-10, 10, (n, 3)), "dt": 0.005, "steps": 200},
            4000,
            lorenz_rk4,
            within(1e-9),
            outputs=like("start"),
        ),
    )
}


def prepared(outputs: list[Array], run: Callable[[], object]) -> Prepared:
    """`run`, and the result of a fresh run on cleared outputs, since a scatter adds to them."""

    def result() -> Array:
        for out in outputs:
            out.fill(0)
        run()
        return outputs[0] if len(outputs) == 1 else np.stack(outputs)

    return run, result
