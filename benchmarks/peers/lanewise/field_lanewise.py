"""The field set in Lanewise: each kernel as a user would first write it, with default options."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from peers.lanewise.impl_lanewise import configured
from workloads import Array, Inputs, Prepare, Prepared, aligned
from workloads.field import FIELD, LONGEST_WORD, STACK, prepared


def spline_weights(f):
    return 0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2


@lw.kernel
def particle_to_grid(position, velocity, mass, cells, grid):
    p = lw.index()
    x, y, z = position[p, 0] * cells, position[p, 1] * cells, position[p, 2] * cells
    bx, by, bz = int(x - 0.5), int(y - 0.5), int(z - 0.5)
    wx, wy, wz = spline_weights(x - bx), spline_weights(y - by), spline_weights(z - bz)
    for i in range(3):
        for j in range(3):
            for k in range(3):
                share = wx[i] * wy[j] * wz[k] * mass[p]
                for c in range(3):
                    grid[bx + i, by + j, bz + k, c] += share * velocity[p, c]
                grid[bx + i, by + j, bz + k, 3] += share


@lw.kernel
def fem_assembly(points, triangles, indptr, indices, data):
    e = lw.index()
    p, q, r = points[triangles[e, 0]], points[triangles[e, 1]], points[triangles[e, 2]]
    dx = (q[0] - r[0], r[0] - p[0], p[0] - q[0])
    dy = (q[1] - r[1], r[1] - p[1], p[1] - q[1])
    scale = 0.5 / abs(dx[0] * dy[1] - dx[1] * dy[0])
    for a in range(3):
        row = triangles[e, a]
        for b in range(3):
            k = indptr[row]
            while indices[k] != triangles[e, b]:
                k += 1
            lw.atomic.add(data, k, scale * (dx[a] * dx[b] + dy[a] * dy[b]))


@lw.kernel
def group_by(keys, values, sums, counts):
    i = lw.index()
    if not math.isnan(values[i]):
        sums[keys[i]] += values[i]
        counts[keys[i]] += 1


@lw.kernel
def histogram2d(x, y, low, high, bins, counts):
    i = lw.index()
    if low <= x[i] < high and low <= y[i] < high:
        scale = bins / (high - low)
        lw.atomic.add(counts, (int((x[i] - low) * scale), int((y[i] - low) * scale)), 1)


def meets_box(box, origin, inverse, limit):
    near, far = 0.0, limit
    for k in range(3):
        t0, t1 = (box[0, k] - origin[k]) * inverse[k], (box[1, k] - origin[k]) * inverse[k]
        near, far = max(near, min(t0, t1)), min(far, max(t0, t1))
    return near <= far


def triangle_distance(triangle, origin, direction):
    """By the method of Möller and Trumbore; infinite for a miss."""
    a = lw.vec3(triangle[0])
    ab, ac = lw.vec3(triangle[1]) - a, lw.vec3(triangle[2]) - a
    p = direction.cross(ac)
    determinant = ab.dot(p)
    if abs(determinant) < 1e-12:
        return math.inf
    offset = origin - a
    u = offset.dot(p) / determinant
    if u < 0 or u > 1:
        return math.inf
    q = offset.cross(ab)
    v = direction.dot(q) / determinant
    if v < 0 or u + v > 1:
        return math.inf
    return ac.dot(q) / determinant


@lw.kernel
def bvh_rays(boxes, children, spans, triangles, origins, directions, far, out):
    ray = lw.index()
    origin, direction = lw.vec3(origins[ray]), lw.vec3(directions[ray])
    inverse = 1 / direction
    nearest = lw.f32(far)
    stack = np.empty(STACK, np.int32)
    stack[0], top = 0, 1
    while top > 0:
        top -= 1
        node = stack[top]
        if not meets_box(boxes[node], origin, inverse, nearest):
            continue
        if children[node] >= 0:
            stack[top], stack[top + 1] = children[node] + 1, children[node]
            top += 2
        else:
            for k in range(spans[node, 0], spans[node, 1]):
                t = triangle_distance(triangles[k], origin, direction)
                if 0 < t < nearest:
                    nearest = t
    out[ray] = nearest


@lw.kernel
def kd_nearest(children, spans, axes, splits, points, queries, out):
    q = lw.index()
    best, nearest = math.inf, -1
    stack, bounds = np.empty(STACK, np.int32), np.empty(STACK, np.float64)
    stack[0], bounds[0], top = 0, 0.0, 1
    while top > 0:
        top -= 1
        if bounds[top] >= best:
            continue
        node = stack[top]
        while children[node] >= 0:
            gap = queries[q, axes[node]] - splits[node]
            if gap < 0:
                node, other = children[node], children[node] + 1
            else:
                node, other = children[node] + 1, children[node]
            stack[top], bounds[top] = other, gap * gap
            top += 1
        for k in range(spans[node, 0], spans[node, 1]):
            distance = 0.0
            for c in range(3):
                distance += (points[k, c] - queries[q, c]) ** 2
            if distance < best:
                best, nearest = distance, k
    out[q] = nearest


@lw.kernel
def decision_forest(roots, left, right, feature, threshold, value, samples, out):
    i = lw.index()
    total = 0.0
    for root in roots:
        node = root
        while left[node] >= 0:
            node = left[node] if samples[i, feature[node]] <= threshold[node] else right[node]
        total += value[node]
    out[i] = total / len(roots)


@lw.kernel
def rolling_mean(series, window, out):
    i = lw.index()
    total, count = 0.0, 0
    for t in range(series.shape[1]):
        if not math.isnan(series[i, t]):
            total += series[i, t]
            count += 1
        if t >= window and not math.isnan(series[i, t - window]):
            total -= series[i, t - window]
            count -= 1
        out[i, t] = total / count if count > 0 else 0.0


@lw.kernel
def first_crossing(paths, level, out):
    i = lw.index()
    out[i] = -1
    for t in range(paths.shape[1]):
        if paths[i, t] > level:
            out[i] = t
            break


@lw.kernel
def edit_distance(a, a_length, b, b_length, out):
    pair = lw.index()
    row = np.empty(LONGEST_WORD + 1, np.int32)
    for j in range(b_length[pair] + 1):
        row[j] = j
    for i in range(a_length[pair]):
        diagonal = row[0]
        row[0] = i + 1
        for j in range(b_length[pair]):
            cost = 0 if a[pair, i] == b[pair, j] else 1
            above = row[j + 1]
            row[j + 1] = min(above + 1, row[j] + 1, diagonal + cost)
            diagonal = above
    out[pair] = row[b_length[pair]]


@lw.kernel
def run_lengths(labels, values, lengths):
    i = lw.index()
    width = labels.shape[1]
    runs, start = 0, 0
    for t in range(1, width + 1):
        if t == width or labels[i, t] != labels[i, start]:
            values[i, runs] = labels[i, start]
            lengths[i, runs] = t - start
            runs += 1
            start = t


@lw.kernel
def iir_filter(b, a, signal, out):
    channel = lw.index()
    z1, z2 = 0.0, 0.0
    for t in range(signal.shape[1]):
        x = signal[channel, t]
        y = b[0] * x + z1
        z1 = b[1] * x - a[1] * y + z2
        z2 = b[2] * x - a[2] * y
        out[channel, t] = y


@lw.kernel
def wave_interior(previous, u, courant2, out):
    i, j, k = lw.index3()
    i, j, k = i + 1, j + 1, k + 1
    around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
    around += u[i, j, k - 1] + u[i, j, k + 1]
    out[i, j, k] = 2 * u[i, j, k] - previous[i, j, k] + courant2 * (around - 6 * u[i, j, k])


def periodic_laplacian(x, i, j):
    n, m = x.shape
    around = x[(i - 1) % n, j] + x[(i + 1) % n, j] + x[i, (j - 1) % m] + x[i, (j + 1) % m]
    return around - 4 * x[i, j]


@lw.kernel
def gray_scott(u, v, feed, kill, new_u, new_v):
    i, j = lw.index2()
    reaction = u[i, j] * v[i, j] * v[i, j]
    new_u[i, j] = u[i, j] + 0.16 * periodic_laplacian(u, i, j) - reaction + feed * (1 - u[i, j])
    new_v[i, j] = v[i, j] + 0.08 * periodic_laplacian(v, i, j) + reaction - (feed + kill) * v[i, j]


def find_root(parent, node):
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@lw.kernel
def union_find(edges, nodes, parent):
    for node in range(nodes):
        parent[node] = node
    for e in range(len(edges)):
        a, b = find_root(parent, edges[e, 0]), find_root(parent, edges[e, 1])
        parent[max(a, b)] = min(a, b)
    for node in range(nodes):
        parent[node] = parent[parent[node]]


@lw.kernel
def frame_drawdown(prices, out):
    column = lw.index()
    peak = prices[0, column]
    for t in range(len(prices)):
        peak = max(peak, prices[t, column])
        out[t, column] = 1 - prices[t, column] / peak


@lw.kernel
def frame_zscore(prices, mean, deviation, out):
    row, column = lw.index2()
    out[row, column] = (prices[row, column] - mean[column]) / deviation[column]


@lw.kernel
def matmul_loops(a, b, out):
    i, j = lw.index2()
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    out[i, j] = total


@lw.kernel
def pairwise_distances(x, y, out):
    i, j = lw.index2()
    total = 0.0
    for k in range(x.shape[1]):
        total += (x[i, k] - y[j, k]) ** 2
    out[i, j] = math.sqrt(total)


def lorenz(x, y, z):
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


@lw.kernel
def lorenz_rk4(start, dt, steps, out):
    i = lw.index()
    x, y, z = start[i, 0], start[i, 1], start[i, 2]
    for _ in range(steps):
        x1, y1, z1 = lorenz(x, y, z)
        x2, y2, z2 = lorenz(x + dt / 2 * x1, y + dt / 2 * y1, z + dt / 2 * z1)
        x3, y3, z3 = lorenz(x + dt / 2 * x2, y + dt / 2 * y2, z + dt / 2 * z2)
        x4, y4, z4 = lorenz(x + dt * x3, y + dt * y3, z + dt * z3)
        x += dt / 6 * (x1 + 2 * x2 + 2 * x3 + x4)
        y += dt / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
        z += dt / 6 * (z1 + 2 * z2 + 2 * z3 + z4)
    out[i, 0], out[i, 1], out[i, 2] = x, y, z


SHAPES: dict[str, Callable[[Inputs], tuple[int, ...]]] = {
    "particle_to_grid": lambda d: d["mass"].shape,
    "fem_assembly": lambda d: d["triangles"].shape[:1],
    "group_by": lambda d: d["keys"].shape,
    "histogram2d": lambda d: d["x"].shape,
    "bvh_rays": lambda d: d["origins"].shape[:1],
    "kd_nearest": lambda d: d["queries"].shape[:1],
    "decision_forest": lambda d: d["samples"].shape[:1],
    "rolling_mean": lambda d: d["series"].shape[:1],
    "first_crossing": lambda d: d["paths"].shape[:1],
    "edit_distance": lambda d: d["a_length"].shape,
    "run_lengths": lambda d: d["labels"].shape[:1],
    "iir_filter": lambda d: d["signal"].shape[:1],
    "wave_interior": lambda d: tuple(extent - 2 for extent in d["current"].shape),
    "gray_scott": lambda d: d["u"].shape,
    "union_find": lambda d: (1,),
    "frame_drawdown": lambda d: d["prices"].shape[1:],
    "frame_zscore": lambda d: d["prices"].shape,
    "matmul_loops": lambda d: (len(d["a"]), d["b"].shape[1]),
    "pairwise_distances": lambda d: (len(d["x"]), len(d["y"])),
    "lorenz_rk4": lambda d: d["start"].shape[:1],
}


@dataclass(frozen=True)
class Launch:
    """A workload, ready to run as `kernel[shape](*args)`."""

    kernel: Any
    shape: tuple[int, ...]
    args: list[Any]
    outputs: list[Array]  # the last of `args`

    def prepared(self, **options: Any) -> Prepared:
        """(run, result), with these options for the kernel."""
        kernel = self.kernel.options(**options) if options else self.kernel
        shape, args = self.shape, self.args
        return prepared(self.outputs, lambda: kernel[shape](*args))


def launch(name: str, inputs: Inputs | None = None) -> Launch:
    """A workload's launch on these inputs, or on the benchmark's own."""
    d = inputs or aligned(FIELD[name].build())
    outputs = FIELD[name].outputs(d)
    return Launch(configured(globals()[name]), SHAPES[name](d), [*d.values(), *outputs], outputs)


def prepare(name: str, d: Inputs) -> Prepared:
    return launch(name, d).prepared()


IMPLS: dict[str, Prepare] = {name: partial(prepare, name) for name in FIELD}
