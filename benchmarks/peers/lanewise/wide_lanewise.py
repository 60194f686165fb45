"""The wide set in Lanewise: each kernel as a user would first write it."""

import math
from functools import partial

import lanewise as lw
from peers.lanewise.impl_lanewise import Floats, Ints, configured
from workloads import Inputs, Prepare, Prepared
from workloads.wide import GROUP, WIDE, arguments, prepared


@lw.kernel(math="fused")
def sepia(image: lw.Array3[lw.u8], out: lw.Array3[lw.u8]):
    y, x = lw.index2()
    r, g, b = int(image[y, x, 0]), int(image[y, x, 1]), int(image[y, x, 2])
    out[y, x, 0] = min((101 * r + 197 * g + 48 * b) >> 8, 255)
    out[y, x, 1] = min((89 * r + 176 * g + 43 * b) >> 8, 255)
    out[y, x, 2] = min((70 * r + 137 * g + 34 * b) >> 8, 255)


@lw.kernel(math="fused")
def box_blur(image: lw.Array2[lw.u16], out: lw.Array2[lw.u16]):
    y, x = lw.index2()
    height, width = image.shape
    total = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            row = min(max(y + dy, 0), height - 1)
            col = min(max(x + dx, 0), width - 1)
            total += int(image[row, col])
    out[y, x] = total // 9


@lw.kernel(math="fused")
def life(board: lw.Array2[lw.u8], out: lw.Array2[lw.u8]):
    y, x = lw.index2()
    height, width = board.shape
    neighbours = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if (dy != 0 or dx != 0) and 0 <= y + dy < height and 0 <= x + dx < width:
                neighbours += int(board[y + dy, x + dx])
    out[y, x] = neighbours == 3 or (neighbours == 2 and board[y, x] == 1)


@lw.struct
class Particle:
    position: lw.vec3
    inverse_mass: lw.f32
    velocity: lw.vec3
    age: lw.f32


@lw.kernel(math="fused")
def particles(swarm: lw.Array1[Particle], wind: float, dt: float):
    i = lw.index()
    p = swarm[i]
    velocity = p.velocity + lw.vec3(wind * p.inverse_mass, -9.8, 0.0) * dt
    position = p.position + velocity * dt
    if position.y < 0:
        position = lw.vec3(position.x, -position.y, position.z)
        velocity = lw.vec3(velocity.x, -velocity.y, velocity.z)
    swarm[i] = Particle(position, p.inverse_mass, velocity, p.age + dt)


@lw.kernel(math="fused")
def heat3d(u: lw.Array3[lw.f64], rate: float, out: lw.Array3[lw.f64]):
    i, j, k = lw.index3()
    ni, nj, nk = u.shape
    if 0 < i < ni - 1 and 0 < j < nj - 1 and 0 < k < nk - 1:
        around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
        around += u[i, j, k - 1] + u[i, j, k + 1]
        out[i, j, k] = u[i, j, k] + rate * (around - 6 * u[i, j, k])
    else:
        out[i, j, k] = u[i, j, k]


@lw.kernel(math="fused")
def tone_map(image: lw.Array2[lw.u16], curve: lw.Array1[lw.u8], out: lw.Array2[lw.u8]):
    y, x = lw.index2()
    out[y, x] = curve[image[y, x]]


@lw.kernel(math="fused")
def binary_search(keys: Ints, table: Ints, out: Ints):
    i = lw.index()
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle
    out[i] = low


@lw.kernel(math="fused")
def nearest_centre(points: lw.Array2[lw.f32], centres: lw.Array2[lw.f32], out: Ints):
    i = lw.index()
    best, nearest = math.inf, 0
    for c in range(len(centres)):
        dx = points[i, 0] - centres[c, 0]
        dy = points[i, 1] - centres[c, 1]
        dz = points[i, 2] - centres[c, 2]
        distance = dx * dx + dy * dy + dz * dz
        if distance < best:
            best, nearest = distance, c
    out[i] = nearest


@lw.kernel(math="fused")
def hash64(keys: lw.Array1[lw.u64], buckets: int, out: lw.Array1[lw.u64]):
    i = lw.index()
    h = keys[i]
    h = (h ^ (h >> 30)) * 0xBF58476D1CE4E5B9
    h = (h ^ (h >> 27)) * 0x94D049BB133111EB
    out[i] = (h ^ (h >> 31)) % buckets


@lw.kernel(math="fused")
def transpose(a: lw.Array2[lw.f32], out: lw.Array2[lw.f32]):
    i, j = lw.index2()
    out[i, j] = a[j, i]


@lw.kernel(math="fused")
def standardise(table: lw.Array2[lw.f32], mean: Floats, scale: Floats, out: lw.Array2[lw.f32]):
    row, col = lw.index2()
    out[row, col] = (table[row, col] - mean[col]) * scale[col]


@lw.kernel(group=GROUP, math="fused")
def tree_sum(x: Floats, out: Floats):
    t = lw.group.thread()
    sums = lw.group.shared(GROUP, lw.f32)
    sums[t] = x[lw.index()]
    lw.group.barrier()
    half = GROUP // 2
    while half > 0:
        if t < half:
            sums[t] += sums[t + half]
        lw.group.barrier()
        half //= 2
    if t == 0:
        out[lw.group.id()] = sums[0]


def launch(name: str, values: list) -> tuple[tuple[int, ...], list]:
    """The shape of a workload's launch, and its kernel's arguments."""
    first, *rest = values
    if name == "particles":
        first = first.view(lw.dtype(Particle)).ravel()
    rank = {"sepia": 2, "nearest_centre": 1}.get(name, first.ndim)
    return first.shape[:rank], [first, *rest]


def prepare(name: str, d: Inputs) -> Prepared:
    values = arguments(name, d)
    kernel, (shape, passed) = configured(globals()[name]), launch(name, values)
    return prepared(name, values, lambda: kernel[shape](*passed))


IMPLS: dict[str, Prepare] = {name: partial(prepare, name) for name in WIDE}
