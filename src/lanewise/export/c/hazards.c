/* Tests a call for threads that share elements, as the launcher does. */

#pragma GCC visibility push(hidden)
/* From launcher/overlaps.py, and the kernel of launch/inspection.py. */
int64_t LWI(overlaps)(const int64_t *arrays, int64_t count, const int64_t *words,
                      const void *registers, int64_t *spans);
void LWI(inspector)(const int64_t *arguments, int64_t *job, int64_t begin, int64_t end);
#pragma GCC visibility pop

static int64_t never_stop(int64_t *job) { return (void)job, 0; }

/* The position of the hazard that holds, -1 if none does, or -2 without memory to find out. */
static int64_t first_hazard(const struct lwi_hazards *hazards, const int64_t *words) {
    int64_t *scratch = malloc(8 * LWI_INSPECTOR_SCRATCH), job[LWI_JOB_SIZE] = {0};
    if (!scratch) return -2;
    const int64_t arguments[] = {(intptr_t)hazards->program, hazards->length,       8,
                                 (intptr_t)words,            hazards->words,        8,
                                 (intptr_t)scratch,          LWI_INSPECTOR_SCRATCH, 8};
    job[LWI_JOB_SHAPE] = 1;
    job[LWI_JOB_POLL] = (intptr_t)never_stop;
    LWI(inspector)(arguments, job, 0, 1);
    int64_t position = scratch[0];
    free(scratch);
    return position;
}

/* Gives the level of sharing that the call needs, unless it is refused. */
static lw_status test_hazards(const struct lwi_kernel *kernel, const int64_t *given, int *sharing) {
    const struct lwi_hazards *hazards = kernel->hazards;
    *sharing = 0;
    if (!hazards) return LW_OK;
    int64_t words[hazards->words], spans[LWI_SPAN_WORDS * hazards->array_count + 1];
    memcpy(words + LWI_WORD_SHAPE, given + LWI_HEADER_SHAPE, 8 * (hazards->words - LWI_WORD_SHAPE));
    words[LWI_WORD_OVERLAPS] = LWI(overlaps)(hazards->arrays, hazards->array_count, words, 0, spans);
    if (!words[LWI_WORD_OVERLAPS] && !hazards->always) return LW_OK;
    words[LWI_WORD_SEVERAL] = 0;
    for (int axis = 0; axis < kernel->rank; axis++)
        words[LWI_WORD_SEVERAL] |= words[LWI_WORD_SHAPE + axis] > 1;
    int64_t position = first_hazard(hazards, words);
    if (position == -2) return fail(LW_DEVICE_ERROR, "the host is out of memory");
    if (position < 0) return LW_OK;
    const struct lwi_hazard *found = &hazards->found[position];
    if (found->is_refused) return fail(LW_BAD_ARGUMENT, "%s", found->text);
    if (found->text && !__atomic_exchange_n(hazards->warned, true, __ATOMIC_RELAXED))
        fprintf(stderr, "lanewise: %s\n", found->text);
    *sharing = found->sharing;
    return LW_OK;
}
