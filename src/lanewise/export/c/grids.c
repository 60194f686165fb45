/* Lays a launch's shape over a GPU's grid, as devices/gpu/grids.py does. */

struct limits {
    int groups[3], group[3], units;
};

struct grid {
    int64_t groups[3], group[3], piece[3]; /* `piece` is the most groups of one launch */
    int64_t threads[3]; /* without the surplus ones */
};

/* x is the last axis, y the one before, and z all the others. */
static void hardware_axes(int64_t *out, const int64_t *extents, int rank) {
    out[0] = out[1] = out[2] = 1;
    for (int axis = 0; axis < rank; axis++) out[least(rank - 1 - axis, 2)] *= extents[axis];
}

static void usual_group(int64_t *group, const int64_t *extents) {
    int64_t x = least(extents[0], LWI_GPU_ROW);
    group[1] = least(extents[1], LWI_GPU_GROUP / x);
    group[2] = least(extents[2], LWI_GPU_GROUP / (x * group[1]));
    group[0] = least(extents[0], LWI_GPU_GROUP / (x * group[1] * group[2]) * x);
}

/* `room` is how many threads a group of this code may have. */
static struct grid plan_grid(const struct lwi_variant *variant, const int64_t *shape, int rank,
                             const struct limits *limits, int64_t room) {
    struct grid grid;
    int64_t units[LWI_MAX_RANK], extents[3];
    for (int axis = 0; axis < rank; axis++)
        units[axis] = variant->grouped ? shape[axis] / variant->tile[axis] : shape[axis];
    hardware_axes(extents, units, rank);
    memcpy(grid.group, variant->group, sizeof grid.group);
    if (!grid.group[0]) usual_group(grid.group, extents);
    for (int k = 0; k < 3; k++) {
        if (!variant->grouped) {
            grid.group[k] = least(least(grid.group[k], limits->group[k]), room);
            room /= grid.group[k];
        }
        grid.groups[k] = variant->grouped ? extents[k] : divide_up(extents[k], grid.group[k]);
        grid.threads[k] = variant->grouped ? extents[k] * grid.group[k] : extents[k];
        grid.piece[k] = most(least(limits->groups[k], LWI_MAX_PIECE / grid.group[k]), 1);
    }
    return grid;
}

/* Cuts a launch to fit in scratch memory, as devices/gpu/scratch.py does, and fills in its words
 * but for the pointer. Gives the size of the block. */
static int64_t plan_scratch(struct grid *grid, const struct lwi_kernel *kernel,
                            const struct lwi_variant *variant, int64_t *words,
                            const struct limits *limits, int64_t max_group, int64_t budget) {
    int64_t share = variant->share(words), heap = variant->needs_heap(words) ? budget : 0;
    int64_t threads = least((int64_t)limits->units * LWI_THREADS_A_UNIT, budget / most(share, 1));
    threads = most(heap ? least(threads, heap / LWI_HEAP_SHARE) : threads, 1);
    *grid = plan_grid(variant, words + LWI_HEADER_SHAPE, kernel->rank, limits,
                      least(max_group, threads));
    int64_t room = most(threads / (grid->group[0] * grid->group[1] * grid->group[2]), 1), sides[3];
    for (int k = 0; k < 3; k++) {
        grid->piece[k] = least(least(grid->piece[k], grid->groups[k]), room);
        room /= grid->piece[k];
        sides[k] = least(grid->piece[k] * grid->group[k], grid->threads[k]);
    }
    int64_t count = sides[0] * sides[1] * sides[2], width = 32;
    while (width > count) width /= 2;
    int64_t *scratch = words + kernel->scratch_word;
    scratch[LWI_SCRATCH_HEAP] = heap;
    scratch[LWI_SCRATCH_ROW] = sides[0];
    scratch[LWI_SCRATCH_PLANE] = sides[0] * sides[1];
    scratch[LWI_SCRATCH_WIDTH] = width;
    return LWI_GRAIN + heap + divide_up(count, width) * width * share;
}
