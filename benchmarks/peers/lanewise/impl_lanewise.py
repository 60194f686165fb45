"""Lanewise: each kernel as a user would first write it, with checks on and no tuning options."""

import math
import os
from functools import partial

import lanewise as lw
from workloads import Inputs, Prepare, Prepared, arguments

Floats = lw.Array1[lw.f32]
Ints = lw.Array1[lw.i32]
CHECKS = os.environ.get("PEERS_UNCHECKED") != "1"  # run.py --unchecked sets it
OPTIONS = {} if CHECKS else {"checks": False}


@lw.kernel(math="fused")
def saxpy(a: float, x: Floats, y: Floats, out: Floats):
    i = lw.index()
    out[i] = a * x[i] + y[i]


@lw.kernel(math="fused")
def mandelbrot(n: int, step: lw.f32, limit: int, out: lw.Array2[lw.i32]):
    row, col = lw.index2()
    cr, ci = -2.0 + col * step, -1.25 + row * step
    zr = zi = lw.f32(0)
    count = 0
    while count < limit and zr * zr + zi * zi <= 4:
        zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
        count += 1
    out[row, col] = count


def cnd(x):
    k = 1 / (1 + 0.2316419 * abs(x))
    poly = 1.781477937 + k * (-1.821255978 + k * 1.330274429)
    poly = k * (0.31938153 + k * (-0.356563782 + k * poly))
    tail = 0.39894228 * math.exp(-0.5 * x * x) * poly
    return 1 - tail if x > 0 else tail


@lw.kernel(math="fast")
def black_scholes(
    spot: Floats, strike: Floats, years: Floats, rate: float, vol: float, out: Floats
):
    i = lw.index()
    s, k, t = spot[i], strike[i], years[i]
    spread = vol * math.sqrt(t)
    d1 = (math.log(s / k) + (rate + 0.5 * vol * vol) * t) / spread
    out[i] = s * cnd(d1) - k * math.exp(-rate * t) * cnd(d1 - spread)


@lw.kernel(math="fast")
def nbody(x: Floats, y: Floats, z: Floats, mass: Floats, out: lw.Array2[lw.f32]):
    i = lw.index()
    ax = ay = az = lw.f32(0)
    for j in range(len(x)):
        dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
        inverse = lw.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
        pull = mass[j] * inverse * inverse * inverse
        ax += dx * pull
        ay += dy * pull
        az += dz * pull
    out[0, i], out[1, i], out[2, i] = ax, ay, az


@lw.kernel(math="fused")
def stencil2d(grid: lw.Array2[lw.f32], out: lw.Array2[lw.f32]):
    i, j = lw.index2()
    rows, columns = grid.shape
    total = -4 * grid[i, j]
    if i > 0:
        total += grid[i - 1, j]
    if i < rows - 1:
        total += grid[i + 1, j]
    if j > 0:
        total += grid[i, j - 1]
    if j < columns - 1:
        total += grid[i, j + 1]
    out[i, j] = total


@lw.kernel(math="fast")
def spmv_csr(indptr: Ints, indices: Ints, values: Floats, x: Floats, out: Floats):
    row = lw.index()
    total = lw.f32(0)
    for k in range(indptr[row], indptr[row + 1]):
        total += values[k] * x[indices[k]]
    out[row] = total


def draw(state):
    state = state * 747796405 + 2891336453
    word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737
    return state, lw.f32(((word >> 22) ^ word) >> 8) * 2**-24


@lw.kernel(math="fused")
def monte_carlo(n: int, samples: int, out: Ints):
    i = lw.index()
    state, hits = lw.u32(i) * 2654435769, 0
    for _ in range(samples):
        state, x = draw(state)
        state, y = draw(state)
        if x * x + y * y < 1:
            hits += 1
    out[i] = hits


@lw.struct
class Sphere:
    centre: lw.vec3
    radius: lw.f32
    colour: lw.vec3
    mirror: lw.f32

    def distance(self, origin, ray):
        """How far along the ray it is hit, or a negative number."""
        offset = self.centre - origin
        b = offset.dot(ray)
        disc = b * b - offset.dot(offset) + self.radius * self.radius
        return b - math.sqrt(disc) if disc > 0 else -1.0


LIGHT, SKY = lw.vec3(0.48, 0.64, -0.6), lw.vec3(0.5, 0.7, 1.0)


def nearest(spheres, origin, ray):
    best, index = lw.f32(1e30), -1
    for i, sphere in enumerate(spheres):
        t = sphere.distance(origin, ray)
        if 0 < t < best:
            best, index = t, i
    return best, index


def trace(spheres, ray):
    origin = colour = lw.vec3(0.0, 0.0, 0.0)
    weight = lw.f32(1)
    for _ in range(3):
        t, index = nearest(spheres, origin, ray)
        if index < 0:
            return colour + weight * SKY
        sphere = spheres[index]
        point = origin + t * ray
        normal = (point - sphere.centre) / sphere.radius
        origin = point + 0.01 * normal
        diffuse = max(normal.dot(LIGHT), 0.0)
        if diffuse > 0 and nearest(spheres, origin, LIGHT)[1] >= 0:
            diffuse = 0.0
        colour += weight * (1 - sphere.mirror) * (0.1 + diffuse) * sphere.colour
        if sphere.mirror == 0:
            break
        weight *= sphere.mirror
        ray -= 2 * ray.dot(normal) * normal
    return colour


@lw.kernel(math="fast")
def raytrace(spheres: lw.Array1[Sphere], n: int, out: lw.Array3[lw.f32]):
    row, col = lw.index2()
    x, y = (lw.f32(col) + 0.5) / n - 0.5, 0.5 - (lw.f32(row) + 0.5) / n
    out[row, col] = trace(spheres, lw.vec3(x, y, 1.0).normalize())


@lw.kernel(math="fused")
def reduce_sum(x: Floats, out: Floats):
    lw.atomic.add(out, 0, x[lw.index()])


@lw.kernel(math="fused")
def histogram(x: lw.Array1[lw.u8], out: Ints):
    lw.atomic.add(out, x[lw.index()], 1)


TILE = 32


@lw.kernel(group=(TILE, TILE), math="fused")
def matmul_tiled(a: lw.Array2[lw.f32], b: lw.Array2[lw.f32], out: lw.Array2[lw.f32]):
    row, col = lw.index2()
    y, x = lw.group.thread(0), lw.group.thread(1)
    left = lw.group.shared((TILE, TILE), lw.f32)
    right = lw.group.shared((TILE, TILE), lw.f32)
    total = lw.f32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, col]
        lw.group.barrier()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        lw.group.barrier()
    out[row, col] = total


def scan(d: Inputs) -> Prepared:
    (x,), out = arguments("scan", d)
    return lambda: lw.algorithms.scan(x, out=out), lambda: out


def sort(d: Inputs) -> Prepared:
    (keys,), out = arguments("sort", d)

    def run() -> None:
        out[:] = keys
        lw.algorithms.sort(out)

    return run, lambda: out


def configured(kernel):
    return kernel.options(**OPTIONS) if OPTIONS else kernel


def accumulate(name: str, kernel, d: Inputs) -> Prepared:
    (x,), out = arguments(name, d)
    kernel = configured(kernel)

    def run() -> None:
        out.fill(0)
        kernel[len(x)](x, out)

    return run, lambda: out


def prepare(name: str, kernel, d: Inputs) -> Prepared:
    values, out = arguments(name, d)
    kernel = configured(kernel)
    shape = out.shape[-1] if name == "nbody" else out.shape[:2]
    if name == "raytrace":
        values[0] = values[0].view(lw.dtype(Sphere)).ravel()
    return lambda: kernel[shape](*values, out), lambda: out


KERNELS = (saxpy, mandelbrot, black_scholes, nbody, stencil2d, spmv_csr, monte_carlo, raytrace)
IMPLS: dict[str, Prepare] = {k.__name__: partial(prepare, k.__name__, k) for k in KERNELS}
IMPLS |= {k.__name__: partial(accumulate, k.__name__, k) for k in (reduce_sum, histogram)}
IMPLS["matmul_tiled"] = partial(prepare, "matmul_tiled", matmul_tiled)
if CHECKS:  # the library's algorithms have no such option
    IMPLS |= {"scan": scan, "sort": sort}
