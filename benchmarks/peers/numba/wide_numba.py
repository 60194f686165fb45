"""The wide set in Numba, with the options of impl_numba.py.

Indices are unsigned, or counted from zero, where that spares Numba's test for wraparound.
"""

from functools import partial

import numpy as np
from numba import float32 as f32
from numba import int32 as i32
from numba import prange
from numba import uint8 as u8
from numba import uint32 as u32
from numba import uint64 as u64

from peers.numba.impl_numba import device, kernel
from workloads import Inputs, Prepare, Prepared
from workloads.wide import GROUP, arguments, prepared

FIELDS = ["x", "y", "z", "inverse_mass", "vx", "vy", "vz", "age"]
PARTICLE = np.dtype([(name, "f4") for name in FIELDS])
BLOCK = 32  # the side of a tile of the transpose
TREES = 64  # trees that share one scratch array


@device
def tinted(r, g, b):
    r, g, b = i32(r), i32(g), i32(b)
    return (
        min(i32((101 * r + 197 * g + 48 * b) >> 8), i32(255)),
        min(i32((89 * r + 176 * g + 43 * b) >> 8), i32(255)),
        min(i32((70 * r + 137 * g + 34 * b) >> 8), i32(255)),
    )


@kernel
def sepia(image, out):
    for y in prange(image.shape[0]):
        for x in range(image.shape[1]):
            r, g, b = tinted(image[y, x, 0], image[y, x, 1], image[y, x, 2])
            out[y, x, 0], out[y, x, 1], out[y, x, 2] = r, g, b


@kernel
def sepia_flat(image, out):
    """With the stride of 3 as a constant, which lets LLVM vectorise."""
    for y in prange(image.shape[0]):
        row, target = image[y].reshape(-1), out[y].reshape(-1)
        for x in range(image.shape[1]):
            r, g, b = tinted(row[3 * x], row[3 * x + 1], row[3 * x + 2])
            target[3 * x], target[3 * x + 1], target[3 * x + 2] = r, g, b


@device
def blurred(image, y, x):
    height, width = image.shape
    total = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            total += image[min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)]
    return total // 9


@kernel
def box_blur(image, out):
    for y in prange(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = blurred(image, np.int64(y), x)


@device
def three(row, x):
    return row[x] + row[x + 1] + row[x + 2]


@kernel
def box_blur_split(image, out):
    """Edges apart, so that the inner loop has no clamps."""
    height, width = image.shape
    for row in prange(height):
        y = np.int64(row)
        up, mid, down = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)]
        for x in range(width - 2):
            out[y, x + 1] = u32(three(up, x) + three(mid, x) + three(down, x)) // u32(9)
        out[y, 0], out[y, -1] = blurred(image, y, 0), blurred(image, y, width - 1)


@device
def next_cell(board, y, x):
    height, width = board.shape
    neighbours = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if (dy != 0 or dx != 0) and 0 <= y + dy < height and 0 <= x + dx < width:
                neighbours += board[y + dy, x + dx]
    return neighbours == 3 or (neighbours == 2 and board[y, x] == 1)


@kernel
def life(board, out):
    for y in prange(board.shape[0]):
        for x in range(board.shape[1]):
            out[y, x] = next_cell(board, np.int64(y), x)


@kernel
def life_split(board, out):
    """Edges apart, so that the inner loop has no conditions."""
    height, width = board.shape
    outside = np.zeros(width, np.uint8)
    for row in prange(height):
        y = np.int64(row)
        up = board[y - 1] if y > 0 else outside
        down = board[y + 1] if y < height - 1 else outside
        mid = board[y]
        for x in range(width - 2):
            neighbours = u8(three(up, x) + three(down, x) + mid[x] + mid[x + 2])
            out[y, x + 1] = (neighbours == 3) | (neighbours == 2) & (mid[x + 1] == 1)
        out[y, 0], out[y, -1] = next_cell(board, y, 0), next_cell(board, y, width - 1)


@kernel
def particles(swarm, wind, dt):
    for i in prange(swarm.size):
        p = swarm[i]
        vx, vy = p.vx + wind * p.inverse_mass * dt, p.vy - f32(9.8) * dt
        y = p.y + vy * dt
        if y < 0:
            y, vy = -y, -vy
        p["x"], p["y"], p["z"] = p.x + vx * dt, y, p.z + p.vz * dt
        p["vx"], p["vy"], p["age"] = vx, vy, p.age + dt


@kernel
def heat3d(u, rate, out):
    ni, nj, nk = u.shape
    for plane in prange(ni):
        i = np.int64(plane)
        for j in range(nj):
            if 0 < i < ni - 1 and 0 < j < nj - 1:
                a, b, c, d, mid = u[i - 1, j], u[i + 1, j], u[i, j - 1], u[i, j + 1], u[i, j]
                for k in range(nk - 2):
                    around = a[k + 1] + b[k + 1] + c[k + 1] + d[k + 1] + (mid[k] + mid[k + 2])
                    out[i, j, k + 1] = mid[k + 1] + rate * (around - 6 * mid[k + 1])
                out[i, j, 0], out[i, j, -1] = mid[0], mid[-1]
            else:
                for k in range(nk):
                    out[i, j, k] = u[i, j, k]


@kernel
def tone_map(image, curve, out):
    for y in prange(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = curve[image[y, x]]


@kernel
def binary_search(keys, table, out):
    for i in prange(keys.size):
        key, low, high = keys[i], u64(0), u64(table.size)
        while low < high:
            middle = (low + high) >> u64(1)
            if table[middle] < key:
                low = middle + u64(1)
            else:
                high = middle
        out[i] = low


@kernel
def nearest_centre(points, centres, out):
    for i in prange(out.size):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        best, nearest = f32(1e30), 0
        for c in range(centres.shape[0]):
            dx, dy, dz = x - centres[c, 0], y - centres[c, 1], z - centres[c, 2]
            distance = dx * dx + dy * dy + dz * dz
            if distance < best:
                best, nearest = distance, c
        out[i] = nearest


@kernel
def hash64(keys, buckets, out):
    for i in prange(keys.size):
        h = keys[i]
        h = (h ^ (h >> u64(30))) * u64(0xBF58476D1CE4E5B9)
        h = (h ^ (h >> u64(27))) * u64(0x94D049BB133111EB)
        out[i] = (h ^ (h >> u64(31))) % u64(buckets)


@kernel
def transpose(a, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = a[j, i]


@kernel
def transpose_blocked(a, out):
    rows, columns = out.shape
    for band in prange((rows + BLOCK - 1) // BLOCK):
        top = np.int64(band) * BLOCK
        for left in range(0, columns, BLOCK):
            for i in range(u32(top), u32(min(top + BLOCK, rows))):
                for j in range(u32(left), u32(min(left + BLOCK, columns))):
                    out[i, j] = a[j, i]


@kernel
def standardise(table, mean, scale, out):
    for row in prange(table.shape[0]):
        for col in range(table.shape[1]):
            out[row, col] = (table[row, col] - mean[col]) * scale[col]


@kernel
def tree_sum(x, out):
    for batch in prange((out.size + TREES - 1) // TREES):
        sums, first = np.empty(GROUP, np.float32), np.int64(batch) * TREES
        for tree in range(first, min(first + TREES, out.size)):
            for t in range(GROUP):
                sums[t] = x[u64(tree * GROUP + t)]
            half = GROUP // 2
            while half > 0:
                for t in range(half):
                    sums[t] += sums[u64(t + half)]
                half //= 2
            out[tree] = sums[0]


def prepare(key: str, function, d: Inputs) -> Prepared:
    name = key.partition(":")[0]
    passed = values = arguments(name, d)
    if name == "particles":
        passed = [values[0].view(PARTICLE).ravel(), *map(np.float32, values[1:])]
    return prepared(name, values, partial(function, *passed))


KERNELS = {
    "sepia:plain": sepia,
    "sepia:flat": sepia_flat,
    "box_blur:clamps": box_blur,
    "box_blur:split": box_blur_split,
    "life:conditions": life,
    "life:split": life_split,
    "particles": particles,
    "heat3d": heat3d,
    "tone_map": tone_map,
    "binary_search": binary_search,
    "nearest_centre": nearest_centre,
    "hash64": hash64,
    "transpose:plain": transpose,
    "transpose:blocked": transpose_blocked,
    "standardise": standardise,
    "tree_sum": tree_sum,
}
IMPLS: dict[str, Prepare] = {key: partial(prepare, key, f) for key, f in KERNELS.items()}
