// The wide set. One workload is compiled at a time, chosen by a macro. Each exports `run`, whose
// last parameters are the lengths of the first input array and, if it needs it, of the second.
// Images and grids are square.

#include "common.isph"

#ifdef SEPIA
static inline void tint(int &r, int &g, int &b) {
    const int red = r, green = g, blue = b;
    r = min((101 * red + 197 * green + 48 * blue) >> 8, 255);
    g = min((89 * red + 176 * green + 43 * blue) >> 8, 255);
    b = min((70 * red + 137 * green + 34 * blue) >> 8, 255);
}
task void part(uniform uint8 image[], uniform uint8 out[], uniform int pixels) {
#ifdef PACKED  // each lane takes four pixels as three words, so nothing is gathered
#define BYTE(k) ((words[(k) / 4] >> 8 * ((k) % 4)) & 255)
#define PUT(k, value) made[(k) / 4] |= (value) << 8 * ((k) % 4)
#define PIXEL(k) \
    { int r = BYTE(k), g = BYTE(k + 1), b = BYTE(k + 2); \
      tint(r, g, b); PUT(k, r); PUT(k + 1, g); PUT(k + 2, b); }
    const uniform int blocks = pixels / (4 * programCount);
    const uniform int end = END(blocks);
    for (uniform int block = BEGIN(blocks); block < end; block++) {
        const uniform int at = 3 * programCount * block;
        int words[3], made[3] = {0, 0, 0};
        aos_to_soa3((uniform int *uniform)image + at, &words[0], &words[1], &words[2]);
        PIXEL(0) PIXEL(3) PIXEL(6) PIXEL(9)
        soa_to_aos3(made[0], made[1], made[2], (uniform int *uniform)out + at);
    }
#else
    foreach (i = BEGIN(pixels) ... END(pixels)) {
        int r = image[3 * i], g = image[3 * i + 1], b = image[3 * i + 2];
        tint(r, g, b);
        out[3 * i] = r;
        out[3 * i + 1] = g;
        out[3 * i + 2] = b;
    }
#endif
}
export void run(uniform uint8 image[], uniform uint8 out[], uniform int n) {
    launch[TASKS] part(image, out, n * n);
}
#endif

#ifdef BOX_BLUR
// A clamped column would be a gather, so the edges are apart.
#define COLUMN(x) ((uint32)up[x] + mid[x] + down[x])
task void part(uniform uint16 image[], uniform uint16 out[], uniform int n) {
    for (uniform int y = BEGIN(n); y < END(n); y++) {
        uniform uint16 *uniform mid = image + y * n, *uniform row = out + y * n;
        uniform uint16 *uniform up = y > 0 ? mid - n : mid;
        uniform uint16 *uniform down = y < n - 1 ? mid + n : mid;
        foreach (x = 1 ... n - 1)
            row[x] = (COLUMN(x - 1) + COLUMN(x) + COLUMN(x + 1)) / 9u;
        row[0] = (2 * COLUMN(0) + COLUMN(1)) / 9;
        row[n - 1] = (COLUMN(n - 2) + 2 * COLUMN(n - 1)) / 9;
    }
}
export void run(uniform uint16 image[], uniform uint16 out[], uniform int n) {
    launch[TASKS] part(image, out, n);
}
#endif

#ifdef LIFE
// AVX2 has no masked load of bytes, so the edges are apart.
#define COLUMN(x) (up[x] + mid[x] + down[x])
#define NEXT(neighbours, cell) \
    (((neighbours) == (uint8)3) | ((neighbours) == (uint8)2) & ((cell) == (uint8)1))
typedef uniform uint8 *uniform Cells;
task void part(Cells board, Cells outside, Cells out, uniform int n) {
    for (uniform int y = BEGIN(n); y < END(n); y++) {
        Cells mid = board + y * n;
        Cells row = out + y * n;
        Cells up = y > 0 ? mid - n : outside;
        Cells down = y < n - 1 ? mid + n : outside;
        foreach (x = 1 ... n - 1) {
            const uint8 neighbours = COLUMN(x - 1) + up[x] + down[x] + COLUMN(x + 1);
            row[x] = NEXT(neighbours, mid[x]);
        }
        row[0] = NEXT(up[0] + down[0] + COLUMN(1), mid[0]);
        row[n - 1] = NEXT(up[n - 1] + down[n - 1] + COLUMN(n - 2), mid[n - 1]);
    }
}
export void run(Cells board, Cells out, uniform int n) {
    Cells outside = uniform new uniform uint8[n];
    memset(outside, 0, n);
    launch[TASKS] part(board, outside, out, n);
    sync;
    delete[] outside;
}
#endif

#ifdef PARTICLES
struct Particle { float x, y, z, inverse_mass, vx, vy, vz, age; };
task void part(uniform Particle swarm[], uniform float wind, uniform float dt, uniform int n) {
#ifdef SCALAR  // AVX2 has no scatter
#define EACH uniform
    const uniform int end = END(n);
    for (uniform int i = BEGIN(n); i < end; i++) {
#else
#define EACH varying
    foreach (i = BEGIN(n) ... END(n)) {
#endif
        EACH float vx = swarm[i].vx + wind * swarm[i].inverse_mass * dt;
        EACH float vy = swarm[i].vy - 9.8f * dt;
        EACH float y = swarm[i].y + vy * dt;
        if (y < 0) {
            y = -y;
            vy = -vy;
        }
        swarm[i].x += vx * dt;
        swarm[i].y = y;
        swarm[i].z += swarm[i].vz * dt;
        swarm[i].vx = vx;
        swarm[i].vy = vy;
        swarm[i].age += dt;
    }
}
export void run(uniform Particle swarm[], uniform float wind, uniform float dt, uniform int n) {
    launch[TASKS] part(swarm, wind, dt, n);
}
#endif

#ifdef HEAT3D
task void part(uniform double grid[], uniform double rate, uniform double out[], uniform int n) {
    for (uniform int i = BEGIN(n); i < END(n); i++)
        for (uniform int j = 0; j < n; j++) {
            const uniform int at = (i * n + j) * n, plane = n * n;
            uniform double *uniform u = grid + at, *uniform row = out + at;
            if (0 < i && i < n - 1 && 0 < j && j < n - 1) {
                foreach (k = 1 ... n - 1) {
                    double around = u[k - plane] + u[k + plane] + u[k - n] + u[k + n];
                    around += u[k - 1] + u[k + 1];
                    row[k] = u[k] + rate * (around - 6 * u[k]);
                }
                row[0] = u[0];
                row[n - 1] = u[n - 1];
            } else {
                foreach (k = 0 ... n) row[k] = u[k];
            }
        }
}
export void run(uniform double grid[], uniform double rate, uniform double out[], uniform int n) {
    launch[n / 8] part(grid, rate, out, n);
}
#endif

#ifdef TONE_MAP
task void part(uniform uint16 image[], uniform uint8 curve[], uniform uint8 out[],
               uniform int pixels) {
#ifdef SCALAR
    const uniform int end = END(pixels);
#pragma unroll 4
    for (uniform int i = BEGIN(pixels); i < end; i++) out[i] = curve[image[i]];
#else
    foreach (i = BEGIN(pixels) ... END(pixels)) out[i] = curve[(int)image[i]];
#endif
}
export void run(uniform uint16 image[], uniform uint8 curve[], uniform uint8 out[], uniform int n) {
    launch[TASKS] part(image, curve, out, n * n);
}
#endif

#ifdef BINARY_SEARCH
task void part(Ints keys, Ints table, uniform int out[], uniform int n, uniform int entries) {
    foreach (i = BEGIN(n) ... END(n)) {
        int key = keys[i], low = 0, high = entries;
        while (low < high) {
            const int middle = (low + high) >> 1;
            const bool below = table[middle] < key;
            low = below ? middle + 1 : low;
            high = below ? high : middle;
        }
        out[i] = low;
    }
}
export void run(Ints keys, Ints table, uniform int out[], uniform int n, uniform int entries) {
    launch[TASKS] part(keys, table, out, n, entries);
}
#endif

#ifdef NEAREST_CENTRE
task void part(Floats points, Floats centres, uniform int out[], uniform int n, uniform int k) {
    foreach (i = BEGIN(n) ... END(n)) {
        float x = points[3 * i], y = points[3 * i + 1], z = points[3 * i + 2], best = 1e30f;
        int nearest = 0;
        for (uniform int c = 0; c < k; c++) {
            Floats centre = centres + 3 * c;
            float dx = x - centre[0], dy = y - centre[1], dz = z - centre[2];
            float distance = dx * dx + dy * dy + dz * dz;
            nearest = distance < best ? c : nearest;
            best = min(distance, best);
        }
        out[i] = nearest;
    }
}
export void run(Floats points, Floats centres, uniform int out[], uniform int n, uniform int k) {
    launch[TASKS] part(points, centres, out, n, k);
}
#endif

#ifdef HASH64
task void part(uniform uint64 keys[], uniform uint64 buckets, uniform uint64 out[], uniform int n) {
#ifdef SCALAR  // AVX2 neither multiplies nor divides 64-bit lanes
    const uniform int end = END(n);
    for (uniform int i = BEGIN(n); i < end; i++) {
        uniform uint64 h = keys[i];
#else
    foreach (i = BEGIN(n) ... END(n)) {
        uint64 h = keys[i];
#endif
        h = (h ^ (h >> 30)) * 0xBF58476D1CE4E5B9ull;
        h = (h ^ (h >> 27)) * 0x94D049BB133111EBull;
        out[i] = (h ^ (h >> 31)) % buckets;
    }
}
export void run(uniform uint64 keys[], uniform int buckets, uniform uint64 out[], uniform int n) {
    launch[TASKS] part(keys, buckets, out, n);
}
#endif

#ifdef TRANSPOSE
#define BLOCK 32
task void part(Floats a, uniform float out[], uniform int n) {
    const uniform int top = taskIndex * BLOCK;
    const uniform int bottom = min(top + BLOCK, n);
#ifdef BLOCKED
    const uniform int step = BLOCK;
#else
    const uniform int step = n;
#endif
    for (uniform int left = 0; left < n; left += step)
        for (uniform int i = top; i < bottom; i++)
            foreach (j = left ... min(left + step, n)) out[i * n + j] = a[j * n + i];
}
export void run(Floats a, uniform float out[], uniform int n) {
    launch[(n + BLOCK - 1) / BLOCK] part(a, out, n);
}
#endif

#ifdef STANDARDISE
task void part(Floats table, Floats mean, Floats scale, uniform float out[], uniform int rows,
               uniform int columns) {
#ifdef FLAT  // REPEAT rows at a time, against the columns' values repeated as often
#define REPEAT 64
    const uniform int span = REPEAT * columns, end = END(rows) * columns;
    uniform float *uniform means = uniform new uniform float[2 * span];
    uniform float *uniform scales = means + span;
    for (uniform int i = 0; i < span; i++) {
        means[i] = mean[i % columns];
        scales[i] = scale[i % columns];
    }
    for (uniform int at = BEGIN(rows) * columns; at < end; at += span)
        foreach (i = 0 ... min(span, end - at))
            out[at + i] = (table[at + i] - means[i]) * scales[i];
    delete[] means;
#else
    const uniform int end = END(rows) * columns;
    for (uniform int at = BEGIN(rows) * columns; at < end; at += columns)
        foreach (col = 0 ... columns) out[at + col] = (table[at + col] - mean[col]) * scale[col];
#endif
}
export void run(Floats table, Floats mean, Floats scale, uniform float out[], uniform int rows,
                uniform int columns) {
    launch[TASKS] part(table, mean, scale, out, rows, columns);
}
#endif

#ifdef TREE_SUM
#define GROUP 256
task void part(Floats x, uniform float out[], uniform int trees) {
    uniform float sums[GROUP];
    const uniform int end = END(trees);
    for (uniform int tree = BEGIN(trees); tree < end; tree++) {
        foreach (t = 0 ... GROUP) sums[t] = x[tree * GROUP + t];
        for (uniform int reach = GROUP / 2; reach >= programCount; reach /= 2)
            foreach (t = 0 ... reach) sums[t] += sums[t + reach];
        float total = sums[programIndex];  // the last levels stay in a register
        for (uniform int reach = programCount / 2; reach > 0; reach /= 2)
            total += rotate(total, reach);
        out[tree] = extract(total, 0);
    }
}
export void run(Floats x, uniform float out[], uniform int n) {
    launch[TASKS] part(x, out, n / GROUP);
}
#endif
