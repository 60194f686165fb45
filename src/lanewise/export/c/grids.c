/* Lays a launch's shape over a GPU's grid, as devices/gpu/grids.py does. */

struct limits {
    int groups[3], group[3];
};

struct grid {
    int64_t groups[3], group[3], piece[3]; /* `piece` is the most groups of one launch */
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
        grid.piece[k] = most(least(limits->groups[k], LWI_MAX_PIECE / grid.group[k]), 1);
    }
    return grid;
}
