// The kernels of impl_lanewise.py in CUDA C, with the same work in each thread.

typedef const float *__restrict__ Floats;
typedef const int *__restrict__ Ints;
#define KERNEL extern "C" __global__ void
#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define Y int(blockIdx.y * blockDim.y + threadIdx.y)

// Each takes its workload's inputs, then the result, then the extent of the launch.

KERNEL saxpy(float a, Floats x, Floats y, float *__restrict__ out, int n) {
    int i = X;
    if (i < n) out[i] = a * x[i] + y[i];
}

KERNEL mandelbrot(int, float step, int limit, int *__restrict__ out, int n) {
    int col = X, row = Y, count = 0;
    if (col >= n || row >= n) return;
    float cr = -2.0f + col * step, ci = -1.25f + row * step, zr = 0, zi = 0;
    while (count < limit && zr * zr + zi * zi <= 4.0f) {
        float re = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = re;
        count++;
    }
    out[row * n + col] = count;
}

__device__ inline float cnd(float x) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(x));
    float poly = 1.781477937f + k * (-1.821255978f + k * 1.330274429f);
    poly = k * (0.31938153f + k * (-0.356563782f + k * poly));
    float tail = 0.39894228f * expf(-0.5f * x * x) * poly;
    return x > 0 ? 1.0f - tail : tail;
}

KERNEL black_scholes(Floats spot, Floats strike, Floats years, float rate, float vol,
                     float *__restrict__ out, int n) {
    int i = X;
    if (i >= n) return;
    float s = spot[i], k = strike[i], t = years[i], spread = vol * sqrtf(t);
    float d1 = (logf(s / k) + (rate + 0.5f * vol * vol) * t) / spread;
    out[i] = s * cnd(d1) - k * expf(-rate * t) * cnd(d1 - spread);
}

KERNEL nbody(Floats x, Floats y, Floats z, Floats mass, float *__restrict__ out, int n) {
    int i = X;
    if (i >= n) return;
    float px = x[i], py = y[i], pz = z[i], ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
        float dx = x[j] - px, dy = y[j] - py, dz = z[j] - pz;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float pull = mass[j] * inverse * inverse * inverse;
        ax += dx * pull;
        ay += dy * pull;
        az += dz * pull;
    }
    out[i] = ax;
    out[n + i] = ay;
    out[2 * n + i] = az;
}

KERNEL stencil2d(Floats grid, float *__restrict__ out, int n) {
    int j = X, i = Y, at = i * n + j;
    if (j >= n || i >= n) return;
    float total = -4.0f * grid[at];
    if (i > 0) total += grid[at - n];
    if (i < n - 1) total += grid[at + n];
    if (j > 0) total += grid[at - 1];
    if (j < n - 1) total += grid[at + 1];
    out[at] = total;
}

const int TILE = 32;

KERNEL __launch_bounds__(TILE * TILE) matmul_tiled(Floats a, Floats b, float *__restrict__ out,
                                                   int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int col = X, row = Y, x = threadIdx.x, y = threadIdx.y;
    float total = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + col];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++) total += left[y][k] * right[k][x];
        __syncthreads();
    }
    out[row * n + col] = total;
}

KERNEL reduce_sum(Floats x, float *__restrict__ out, int n) {
    int i = X;
    if (i < n) atomicAdd(out, x[i]);
}

KERNEL histogram(const unsigned char *__restrict__ x, int *__restrict__ out, int n) {
    int i = X;
    if (i < n) atomicAdd(&out[x[i]], 1);
}

KERNEL spmv_csr(Ints indptr, Ints indices, Floats values, Floats x, float *__restrict__ out, int n) {
    int row = X;
    if (row >= n) return;
    float total = 0;
    for (int k = indptr[row], end = indptr[row + 1]; k < end; k++)
        total += values[k] * x[indices[k]];
    out[row] = total;
}

struct Vec { float x, y, z; };
struct alignas(16) Sphere { Vec centre; float radius; Vec colour; float mirror; };
__device__ inline float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ inline Vec operator*(float s, Vec a) { return {s * a.x, s * a.y, s * a.z}; }
__device__ inline Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }

__device__ inline int nearest(const Sphere *__restrict__ spheres, int count, Vec origin, Vec ray,
                              float &best) {
    int index = -1;
    best = 1e30f;
    for (int i = 0; i < count; i++) {
        Vec offset = spheres[i].centre - origin;
        float b = dot(offset, ray);
        float disc = b * b - dot(offset, offset) + spheres[i].radius * spheres[i].radius;
        if (disc > 0) {
            float t = b - sqrtf(disc);
            if (t > 0 && t < best) {
                best = t;
                index = i;
            }
        }
    }
    return index;
}

KERNEL raytrace(const Sphere *__restrict__ spheres, int, float *__restrict__ out, int n, int count) {
    int col = X, row = Y;
    if (col >= n || row >= n) return;
    Vec light = {0.48f, 0.64f, -0.6f}, origin = {0, 0, 0}, colour = {0, 0, 0};
    Vec ray = {(col + 0.5f) / n - 0.5f, 0.5f - (row + 0.5f) / n, 1};
    ray = rsqrtf(dot(ray, ray)) * ray;
    float weight = 1, t;
    for (int bounce = 0; bounce < 3; bounce++) {
        int index = nearest(spheres, count, origin, ray, t);
        if (index < 0) {
            colour = colour + weight * Vec{0.5f, 0.7f, 1};
            break;
        }
        Sphere s = spheres[index];
        Vec point = origin + t * ray, normal = (1 / s.radius) * (point - s.centre);
        origin = point + 0.01f * normal;
        float diffuse = fmaxf(dot(normal, light), 0);
        if (diffuse > 0 && nearest(spheres, count, origin, light, t) >= 0) diffuse = 0;
        colour = colour + weight * (1 - s.mirror) * (0.1f + diffuse) * s.colour;
        if (s.mirror == 0) break;
        weight *= s.mirror;
        ray = ray - 2 * dot(ray, normal) * normal;
    }
    out += 3 * (row * n + col);
    out[0] = colour.x;
    out[1] = colour.y;
    out[2] = colour.z;
}

__device__ inline float draw(unsigned &state) {
    state = state * 747796405u + 2891336453u;
    unsigned word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737u;
    return (((word >> 22) ^ word) >> 8) * (1.0f / (1 << 24));
}

KERNEL monte_carlo(int, int samples, int *__restrict__ out, int n) {
    int i = X, hits = 0;
    if (i >= n) return;
    unsigned state = i * 2654435769u;
    for (int s = 0; s < samples; s++) {
        float x = draw(state), y = draw(state);
        hits += x * x + y * y < 1.0f;
    }
    out[i] = hits;
}
