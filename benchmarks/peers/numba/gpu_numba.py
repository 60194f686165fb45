"""The kernels of kernels.cu in numba-cuda, with the same arguments.

Every literal is cast, since Numba would widen float32 and 32-bit integers to 64 bits.
"""

import math

from numba import cuda
from numba import float32 as f32
from numba import int32 as i32
from numba import uint32 as u32

TILE = 32


@cuda.jit
def saxpy(a, x, y, out, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = a * x[i] + y[i]


@cuda.jit
def mandelbrot(_, step, limit, out, n):
    col, row = cuda.grid(2)
    if col < n and row < n:
        cr, ci = f32(-2) + f32(col) * step, f32(-1.25) + f32(row) * step
        zr, zi, count = f32(0), f32(0), i32(0)
        while count < limit and zr * zr + zi * zi <= f32(4):
            zr, zi = zr * zr - zi * zi + cr, f32(2) * zr * zi + ci
            count = i32(count + 1)
        out[row, col] = count


@cuda.jit(device=True, fastmath=True)
def cnd(x):
    k = f32(1) / (f32(1) + f32(0.2316419) * abs(x))
    poly = f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429))
    poly = k * (f32(0.31938153) + k * (f32(-0.356563782) + k * poly))
    tail = f32(0.39894228) * math.exp(f32(-0.5) * x * x) * poly
    return f32(1) - tail if x > f32(0) else tail


@cuda.jit(fastmath=True)
def black_scholes(spot, strike, years, rate, vol, out, n):
    i = cuda.grid(1)
    if i < n:
        s, k, t = spot[i], strike[i], years[i]
        spread = vol * math.sqrt(t)
        d1 = (math.log(s / k) + (rate + f32(0.5) * vol * vol) * t) / spread
        out[i] = s * cnd(d1) - k * math.exp(-rate * t) * cnd(d1 - spread)


@cuda.jit(fastmath=True)
def nbody(x, y, z, mass, out, n):
    i = cuda.grid(1)
    if i < n:
        px, py, pz = x[i], y[i], z[i]
        ax = ay = az = f32(0)
        for j in range(n):
            dx, dy, dz = x[j] - px, y[j] - py, z[j] - pz
            inverse = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            pull = mass[j] * inverse * inverse * inverse
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[0, i], out[1, i], out[2, i] = ax, ay, az


@cuda.jit
def stencil2d(grid, out, n):
    j, i = cuda.grid(2)
    if j < n and i < n:
        total = f32(-4) * grid[i, j]
        if i > 0:
            total += grid[i - 1, j]
        if i < n - 1:
            total += grid[i + 1, j]
        if j > 0:
            total += grid[i, j - 1]
        if j < n - 1:
            total += grid[i, j + 1]
        out[i, j] = total


@cuda.jit
def matmul_tiled(a, b, out, n):
    left, right = cuda.shared.array((TILE, TILE), f32), cuda.shared.array((TILE, TILE), f32)
    col, row = cuda.grid(2)
    x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, f32(0)
    for start in range(0, n, TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, col]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    out[row, col] = total


@cuda.jit
def reduce_sum(x, out, n):
    i = cuda.grid(1)
    if i < n:
        cuda.atomic.add(out, 0, x[i])


@cuda.jit
def histogram(x, out, n):
    i = cuda.grid(1)
    if i < n:
        cuda.atomic.add(out, x[i], i32(1))


@cuda.jit(fastmath=True)
def spmv_csr(indptr, indices, values, x, out, n):
    row = cuda.grid(1)
    if row < n:
        total = f32(0)
        for k in range(indptr[row], indptr[row + 1]):
            total += values[k] * x[indices[k]]
        out[row] = total


@cuda.jit(device=True, fastmath=True)
def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@cuda.jit(device=True, fastmath=True)
def moved(a, s, b):
    return a[0] + s * b[0], a[1] + s * b[1], a[2] + s * b[2]


@cuda.jit(device=True, fastmath=True)
def nearest(spheres, count, origin, ray):
    best, index = f32(1e30), i32(-1)
    for i in range(count):
        offset = moved((spheres[i, 0], spheres[i, 1], spheres[i, 2]), f32(-1), origin)
        b = dot(offset, ray)
        disc = b * b - dot(offset, offset) + spheres[i, 3] * spheres[i, 3]
        if disc > f32(0):
            t = b - math.sqrt(disc)
            if f32(0) < t < best:
                best, index = t, i32(i)
    return best, index


@cuda.jit(fastmath=True)
def raytrace(spheres, _, out, n, count):
    col, row = cuda.grid(2)
    if col >= n or row >= n:
        return
    half, one, light = f32(0.5), f32(1), (f32(0.48), f32(0.64), f32(-0.6))
    zero = origin = colour = (f32(0), f32(0), f32(0))
    ray = ((f32(col) + half) / f32(n) - half, half - (f32(row) + half) / f32(n), one)
    ray, weight = moved(zero, one / math.sqrt(dot(ray, ray)), ray), one
    for _bounce in range(3):
        t, index = nearest(spheres, count, origin, ray)
        if index < 0:
            colour = moved(colour, weight, (half, f32(0.7), one))
            break
        s = spheres[index]
        point, mirror = moved(origin, t, ray), s[7]
        normal = moved(zero, one / s[3], moved(point, -one, (s[0], s[1], s[2])))
        origin, diffuse = moved(point, f32(0.01), normal), max(dot(normal, light), f32(0))
        if diffuse > f32(0) and nearest(spheres, count, origin, light)[1] >= 0:
            diffuse = f32(0)
        colour = moved(colour, weight * (one - mirror) * (f32(0.1) + diffuse), (s[4], s[5], s[6]))
        if mirror == f32(0):
            break
        weight *= mirror
        ray = moved(ray, f32(-2) * dot(ray, normal), normal)
    out[row, col, 0], out[row, col, 1], out[row, col, 2] = colour


@cuda.jit(device=True)
def draw(state):
    state = u32(state * u32(747796405) + u32(2891336453))
    word = u32((u32(state >> u32((state >> u32(28)) + u32(4))) ^ state) * u32(277803737))
    return state, f32(u32(u32((word >> u32(22)) ^ word) >> u32(8))) * f32(2**-24)


@cuda.jit
def monte_carlo(_, samples, out, n):
    i = cuda.grid(1)
    if i < n:
        state, hits = u32(u32(i) * u32(2654435769)), i32(0)
        for _sample in range(samples):
            state, x = draw(state)
            state, y = draw(state)
            if x * x + y * y < f32(1):
                hits = i32(hits + 1)
        out[i] = hits
