"""The field set in Numba: a serial and a parallel twin of each kernel.

PEERS_SERIAL=1 offers the serial twins, and otherwise the parallel ones are offered. A function
written with `prange` is both, since that is `range` without `parallel=True`. One that scatters or
needs scratch arrays has a `_parallel` twin, which calls it on parts of the work.
"""

import math
import os
from collections.abc import Callable
from functools import partial

import numba as nb
import numpy as np
from numba import float32 as f32
from numba import prange

from workloads import Inputs, Prepare, Prepared
from workloads.field import FIELD, LONGEST_WORD, STACK, prepared

# No cache=True, since Numba's cache does not tell the two builds of one function apart.
FASTMATH = os.environ.get("PEERS_FASTMATH") == "1"
serial = nb.njit(fastmath=FASTMATH)
parallel = nb.njit(parallel=True, fastmath=FASTMATH)
inlined = nb.njit(forceinline=True, fastmath=FASTMATH)
PARTS = 64  # of a loop that needs scratch arrays: enough to even out the threads' work


@inlined
def part(index, parts, length):
    return slice(np.int64(index) * length // parts, (np.int64(index) + 1) * length // parts)


@inlined
def cleared(copies, thread):
    copies[thread].fill(0)
    return copies[thread]


@parallel
def merge(copies, out):
    """Add each thread's private copy to `out`."""
    rows, flat = copies.reshape(len(copies), -1), out.reshape(-1)
    for index in prange(PARTS):
        own = part(index, PARTS, len(flat))
        target = flat[own]
        for thread in range(len(rows)):
            source = rows[thread, own]
            for k in range(len(target)):
                target[k] += source[k]


@inlined
def spline_weights(f):
    a, b, c = f32(1.5) - f, f - f32(1), f - f32(0.5)
    return f32(0.5) * a * a, f32(0.75) - b * b, f32(0.5) * c * c


@serial
def particle_to_grid(position, velocity, mass, cells, grid):
    n = f32(cells)
    for p in range(len(mass)):
        x, y, z = position[p, 0] * n, position[p, 1] * n, position[p, 2] * n
        bx, by, bz = int(x - f32(0.5)), int(y - f32(0.5)), int(z - f32(0.5))
        wx, wy = spline_weights(x - f32(bx)), spline_weights(y - f32(by))
        wz = spline_weights(z - f32(bz))
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    share = wx[i] * wy[j] * wz[k] * mass[p]
                    for c in range(3):
                        grid[bx + i, by + j, bz + k, c] += share * velocity[p, c]
                    grid[bx + i, by + j, bz + k, 3] += share


@parallel
def particle_to_grid_parallel(position, velocity, mass, cells, grid, copies):
    for thread in prange(len(copies)):
        own = part(thread, len(copies), len(mass))
        particle_to_grid(position[own], velocity[own], mass[own], cells, cleared(copies, thread))
    merge(copies, grid)


@serial
def fem_assembly(points, triangles, indptr, indices, data):
    for e in range(len(triangles)):
        p, q, r = triangles[e, 0], triangles[e, 1], triangles[e, 2]
        dx = (points[q, 0] - points[r, 0], points[r, 0] - points[p, 0], points[p, 0] - points[q, 0])
        dy = (points[q, 1] - points[r, 1], points[r, 1] - points[p, 1], points[p, 1] - points[q, 1])
        scale = 0.5 / abs(dx[0] * dy[1] - dx[1] * dy[0])
        for a in range(3):
            row = triangles[e, a]
            for b in range(3):
                k = indptr[row]
                while indices[k] != triangles[e, b]:
                    k += 1
                data[k] += scale * (dx[a] * dx[b] + dy[a] * dy[b])


@parallel
def fem_assembly_parallel(points, triangles, indptr, indices, data, copies):
    for thread in prange(len(copies)):
        own = part(thread, len(copies), len(triangles))
        fem_assembly(points, triangles[own], indptr, indices, cleared(copies, thread))
    merge(copies, data)


@nb.njit  # never fastmath, which would drop the test for NaN
def group_by(keys, values, sums, counts):
    for i in range(len(keys)):
        key, value = keys[i], values[i]
        if not math.isnan(value):
            sums[key] += value
            counts[key] += 1


@nb.njit(parallel=True)
def group_by_parallel(keys, values, sums, counts, sum_copies, count_copies):
    for thread in prange(len(sum_copies)):
        own = part(thread, len(sum_copies), len(keys))
        group_by(keys[own], values[own], cleared(sum_copies, thread), cleared(count_copies, thread))
    merge(sum_copies, sums)
    merge(count_copies, counts)


@serial
def histogram2d(x, y, low, high, bins, counts):
    scale = bins / (high - low)
    for i in range(len(x)):
        if low <= x[i] < high and low <= y[i] < high:
            counts[int((x[i] - low) * scale), int((y[i] - low) * scale)] += 1


@parallel
def histogram2d_parallel(x, y, low, high, bins, counts, copies):
    for thread in prange(len(copies)):
        own = part(thread, len(copies), len(x))
        histogram2d(x[own], y[own], low, high, bins, cleared(copies, thread))
    merge(copies, counts)


@inlined
def minus(a, b):
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a, b):
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def corner(items, index, which):
    return items[index, which, 0], items[index, which, 1], items[index, which, 2]


@inlined
def meets_box(low, high, origin, inverse, limit):
    near, far = f32(0), limit
    for k in range(3):
        t0, t1 = (low[k] - origin[k]) * inverse[k], (high[k] - origin[k]) * inverse[k]
        near, far = max(near, min(t0, t1)), min(far, max(t0, t1))
    return near <= far


@inlined
def triangle_distance(a, b, c, origin, direction):
    ab, ac = minus(b, a), minus(c, a)
    p = cross(direction, ac)
    determinant = dot(ab, p)
    if abs(determinant) < f32(1e-12):
        return f32(-1)
    offset = minus(origin, a)
    u = dot(offset, p) / determinant
    if u < f32(0) or u > f32(1):
        return f32(-1)
    q = cross(offset, ab)
    v = dot(direction, q) / determinant
    if v < f32(0) or u + v > f32(1):
        return f32(-1)
    return dot(ac, q) / determinant


@serial
def bvh_rays(boxes, children, spans, triangles, origins, directions, far, out):
    stack = np.empty(STACK, np.int32)
    for ray in range(len(out)):
        origin = origins[ray, 0], origins[ray, 1], origins[ray, 2]
        direction = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        inverse = f32(1) / direction[0], f32(1) / direction[1], f32(1) / direction[2]
        nearest = f32(far)
        stack[0], top = 0, 1
        while top > 0:
            top -= 1
            node = stack[top]
            low, high = corner(boxes, node, 0), corner(boxes, node, 1)
            if not meets_box(low, high, origin, inverse, nearest):
                continue
            if children[node] >= 0:
                stack[top], stack[top + 1] = children[node] + 1, children[node]
                top += 2
            else:
                for k in range(spans[node, 0], spans[node, 1]):
                    a, b = corner(triangles, k, 0), corner(triangles, k, 1)
                    t = triangle_distance(a, b, corner(triangles, k, 2), origin, direction)
                    if f32(0) < t < nearest:
                        nearest = t
        out[ray] = nearest


@parallel
def bvh_rays_parallel(boxes, children, spans, triangles, origins, directions, far, out):
    for index in prange(PARTS):
        own = part(index, PARTS, len(out))
        bvh_rays(boxes, children, spans, triangles, origins[own], directions[own], far, out[own])


@serial
def kd_nearest(children, spans, axes, splits, points, queries, out):
    stack, bounds = np.empty(STACK, np.int32), np.empty(STACK, np.float64)
    for q in range(len(out)):
        best, nearest = 1e300, -1  # finite, for fastmath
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


@parallel
def kd_nearest_parallel(children, spans, axes, splits, points, queries, out):
    for index in prange(PARTS):
        own = part(index, PARTS, len(out))
        kd_nearest(children, spans, axes, splits, points, queries[own], out[own])


@serial
def decision_forest(roots, left, right, feature, threshold, value, samples, out):
    for i in prange(len(out)):
        total = f32(0)
        for root in roots:
            node = root
            while left[node] >= 0:
                node = left[node] if samples[i, feature[node]] <= threshold[node] else right[node]
            total += value[node]
        out[i] = total / f32(len(roots))


@nb.njit  # never fastmath, which would drop the tests for NaN
def rolling_mean(series, window, out):
    for i in prange(len(series)):
        total, count = 0.0, 0
        for t in range(series.shape[1]):
            if not math.isnan(series[i, t]):
                total += series[i, t]
                count += 1
            if t >= window and not math.isnan(series[i, t - window]):
                total -= series[i, t - window]
                count -= 1
            out[i, t] = total / count if count > 0 else 0.0


@serial
def first_crossing(paths, level, out):
    limit = f32(level)
    for i in prange(len(paths)):
        out[i] = -1
        for t in range(paths.shape[1]):
            if paths[i, t] > limit:
                out[i] = t
                break


@serial
def edit_distance(a, a_length, b, b_length, out):
    row = np.empty(LONGEST_WORD + 1, np.int32)
    for pair in range(len(out)):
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


@parallel
def edit_distance_parallel(a, a_length, b, b_length, out):
    for index in prange(PARTS):
        own = part(index, PARTS, len(out))
        edit_distance(a[own], a_length[own], b[own], b_length[own], out[own])


@serial
def run_lengths(labels, values, lengths):
    width = labels.shape[1]
    for i in prange(len(labels)):
        runs, start = 0, 0
        for t in range(1, width + 1):
            if t == width or labels[i, t] != labels[i, start]:
                values[i, runs] = labels[i, start]
                lengths[i, runs] = t - start
                runs += 1
                start = t


@serial
def iir_filter(b, a, signal, out):
    b0, b1, b2, a1, a2 = b[0], b[1], b[2], a[1], a[2]
    for channel in prange(len(signal)):
        z1, z2 = f32(0), f32(0)
        for t in range(signal.shape[1]):
            x = signal[channel, t]
            y = b0 * x + z1
            z1 = b1 * x - a1 * y + z2
            z2 = b2 * x - a2 * y
            out[channel, t] = y


@serial
def wave_interior(previous, u, courant2, out):
    c = f32(courant2)
    for i in prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            for k in range(1, u.shape[2] - 1):
                around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                around += u[i, j, k - 1] + u[i, j, k + 1]
                here = u[i, j, k]
                out[i, j, k] = f32(2) * here - previous[i, j, k] + c * (around - f32(6) * here)


@serial
def gray_scott(u, v, feed, kill, new_u, new_v):
    n, m = u.shape
    supply, decay = f32(feed), f32(feed + kill)
    for i in prange(n):
        up, down = (i - 1) % n, (i + 1) % n
        for j in range(m):
            left, right = (j - 1) % m, (j + 1) % m
            a, b = u[i, j], v[i, j]
            laplacian_u = u[up, j] + u[down, j] + u[i, left] + u[i, right] - f32(4) * a
            laplacian_v = v[up, j] + v[down, j] + v[i, left] + v[i, right] - f32(4) * b
            new_u[i, j] = a + f32(0.16) * laplacian_u - a * b * b + supply * (f32(1) - a)
            new_v[i, j] = b + f32(0.08) * laplacian_v + a * b * b - decay * b


@inlined
def find_root(parent, node):
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@serial
def union_find(edges, nodes, parent):
    for node in range(nodes):
        parent[node] = node
    for e in range(len(edges)):
        a, b = find_root(parent, edges[e, 0]), find_root(parent, edges[e, 1])
        parent[max(a, b)] = min(a, b)
    for node in range(nodes):
        parent[node] = parent[parent[node]]


@serial
def frame_drawdown(prices, out):
    for column in prange(prices.shape[1]):
        peak = prices[0, column]
        for t in range(len(prices)):
            peak = max(peak, prices[t, column])
            out[t, column] = 1 - prices[t, column] / peak


@serial
def frame_zscore(prices, mean, deviation, out):
    """A column at a time, which is the order of memory."""
    for column in prange(prices.shape[1]):
        centre, spread = mean[column], deviation[column]
        for row in range(len(prices)):
            out[row, column] = (prices[row, column] - centre) / spread


@serial
def matmul_loops(a, b, out):
    for i in prange(len(a)):
        for j in range(b.shape[1]):
            total = f32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@serial
def pairwise_distances(x, y, out):
    for i in prange(len(x)):
        for j in range(len(y)):
            total = 0.0
            for k in range(x.shape[1]):
                total += (x[i, k] - y[j, k]) ** 2
            out[i, j] = math.sqrt(total)


@inlined
def lorenz(x, y, z):
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


@serial
def lorenz_rk4(start, dt, steps, out):
    for i in prange(len(start)):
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


def parallel_twin(name: str) -> Callable[..., None]:
    twin = globals()[name]
    rebuilt = nb.jit(**twin.targetoptions, parallel=True)(twin.py_func)
    return globals().get(f"{name}_parallel", rebuilt)


SCATTERS = ("particle_to_grid", "fem_assembly", "group_by", "histogram2d")
SERIAL = {name: globals()[name] for name in FIELD}
PARALLEL = {name: parallel_twin(name) for name in FIELD} | {"union_find": union_find}


def prepare(name: str, d: Inputs, threaded: bool) -> Prepared:
    outputs = FIELD[name].outputs(d)
    args = [*d.values(), *outputs]
    if threaded and name in SCATTERS:
        args += [np.empty((nb.get_num_threads(), *out.shape), out.dtype) for out in outputs]
    return prepared(outputs, partial((PARALLEL if threaded else SERIAL)[name], *args))


THREADED = os.environ.get("PEERS_SERIAL") != "1"
IMPLS: dict[str, Prepare] = {name: partial(prepare, name, threaded=THREADED) for name in FIELD}
