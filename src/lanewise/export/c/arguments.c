/* Checks a call, and chooses the variant that suits it. */

/* The launcher's own code, from launcher/standalone.py. */
#pragma GCC visibility push(hidden)
int64_t LWI(array_facts)(const int64_t *words, int64_t rank, int64_t size, int64_t widest);
int64_t LWI(implies)(int64_t known, int64_t assumed);
#pragma GCC visibility pop

#define REFUSE(pattern, ...) fail(LW_BAD_ARGUMENT, "%s: " pattern, kernel->name, __VA_ARGS__)

static bool is_empty(const int64_t *extents, int rank) {
    for (int axis = 0; axis < rank; axis++)
        if (!extents[axis]) return true;
    return false;
}

static lw_status check_shape(const struct lwi_kernel *kernel, const int64_t *shape) {
    const struct lwi_variant *any = kernel->variants;
    int64_t threads = 1;
    for (int axis = 0; axis < kernel->rank; axis++) {
        int64_t extent = shape[axis];
        if (extent < 0)
            return REFUSE("a launch's shape cannot be negative, as %" PRId64 " is", extent);
        if (extent >= LWI_EXTENT_LIMIT || __builtin_mul_overflow(threads, most(extent, 1), &threads)
            || threads > LWI_MAX_LAUNCH)
            return REFUSE("a launch with an extent of %" PRId64 " has too many threads", extent);
        if (any->grouped && extent % any->tile[axis])
            return REFUSE("its shape must be whole groups, but %" PRId64 " is not a multiple of %"
                          PRId64 ". Round it up, and guard the accesses", extent, any->tile[axis]);
    }
    return LW_OK;
}

static lw_status check_array(const struct lwi_kernel *kernel, const struct lwi_input *input,
                             const int64_t *words) {
    const int64_t *extents = words + 1, *strides = extents + input->rank;
    int64_t count = 1, bits = words[0];
    for (int axis = 0; axis < input->rank; axis++) {
        if (extents[axis] < 0 || extents[axis] >= LWI_EXTENT_LIMIT)
            return REFUSE("argument '%s' has an extent of %" PRId64, input->name, extents[axis]);
        if (__builtin_mul_overflow(count, most(extents[axis], 1), &count))
            return REFUSE("argument '%s' has too many elements", input->name);
    }
    if (is_empty(extents, input->rank)) return LW_OK;
    if (!words[0]) return REFUSE("argument '%s' has elements, but its data is null", input->name);
    lwi_exact low = (uint64_t)words[0], high = low + input->size;
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t stride = extents[axis] > 1 ? strides[axis] : 0;
        if (stride && stride > -input->size && stride < input->size)
            return REFUSE("argument '%s' has a stride of %" PRId64 ", but strides count bytes and "
                          "an element takes %" PRId64, input->name, stride, input->size);
        *(stride < 0 ? &low : &high) += (lwi_exact)stride * (extents[axis] - 1);
        bits |= stride;
    }
    if (low <= 0 || high > UINT64_MAX || high - low > LWI_EXTENT_LIMIT)
        return REFUSE("argument '%s' has strides that reach outside memory", input->name);
    if (input->must_be_aligned && bits & (input->widest - 1))
        return REFUSE("argument '%s' must be aligned to %" PRId64 " bytes, for the sake of atomics",
                      input->name, input->widest);
    return LW_OK;
}

static lw_status check_member(const struct lwi_kernel *kernel, const struct lwi_input *input,
                              int64_t code) {
    if (!input->members && !(code & ~input->flags)) return LW_OK;
    for (const struct lwi_name *member = input->members; member && member->text; member++)
        if (member->code == code) return LW_OK;
    return REFUSE("argument '%s' is %" PRId64 ", which is not a valid %s", input->name, code,
                  input->enumeration);
}

static lw_status check_call(const struct lwi_kernel *kernel, const int64_t *words) {
    lw_status status = check_shape(kernel, words + LWI_HEADER_SHAPE);
    for (int k = 0; k < kernel->input_count && !status; k++) {
        const struct lwi_input *input = &kernel->inputs[k];
        if (input->enumeration)
            status = check_member(kernel, input, words[input->word]);
        else if (input->kind == LWI_ARRAY && !input->table)
            status = check_array(kernel, input, words + input->word);
    }
    return status;
}

static int64_t facts_of(const struct lwi_input *input, const int64_t *words) {
    switch (input->kind) {
    case LWI_ARRAY:
        return LWI(array_facts)(words, input->rank, input->size, LWI_CUDA ? input->widest : 0);
    case LWI_WIDE_SIGNED:
        return *words > -LWI_SMALL_LIMIT && *words < LWI_SMALL_LIMIT ? LWI_SMALL : 0;
    case LWI_WIDE_UNSIGNED: return (uint64_t)*words < LWI_SMALL_LIMIT ? LWI_SMALL : 0;
    default: return 0;
    }
}

/* Null only on a GPU, for a kernel with atomics and an array that is not aligned. */
static const struct lwi_variant *choose_variant(const struct lwi_kernel *kernel,
                                                const int64_t *words, int level, int sharing) {
    int64_t found[kernel->input_count + 1];
    bool small_grid = true;
    for (int axis = 0; axis < kernel->rank; axis++)
        small_grid &= words[LWI_HEADER_SHAPE + axis] < LWI_SMALL_LIMIT;
    for (int k = 0; k < kernel->input_count; k++)
        found[k] = facts_of(&kernel->inputs[k], words + kernel->inputs[k].word);
    for (int number = 0; number < kernel->variant_count; number++) {
        const struct lwi_variant *variant = &kernel->variants[number];
        bool suits = variant->level == level && (small_grid || !variant->small_grid);
        suits = suits && variant->sharing >= sharing;
        for (int k = 0; suits && k < kernel->input_count; k++)
            suits = LWI(implies)(found[k], variant->facts[k]);
        if (suits) return variant;
    }
    return NULL;
}
