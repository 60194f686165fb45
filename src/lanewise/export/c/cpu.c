/* Launches on the CPU. The pool is the one that Python uses, on POSIX threads and locks. */

#include <semaphore.h>
#include <signal.h>
#include <time.h>

/* As Linux gives a main thread, since some C libraries give other threads far less. */
#define WORKER_STACK (8 << 20)

#pragma GCC visibility push(hidden)

/* From launcher/standalone.py. */
int64_t LWI(run_job)(int64_t *pool, int64_t *job, int64_t is_brief);

static _Alignas(64) int64_t pool[LWI_POOL_SIZE];
static pthread_t workers[LWI_MAX_THREADS];
static sem_t locks[1 + LWI_MAX_THREADS];
static bool closing;

/* Only the pool's owner makes locks and threads: first the nap's lock, then each worker's. */
sem_t *LWI(lock_new)(void) {
    sem_t *lock = &locks[pool[LWI_POOL_NAP] ? 1 + pool[LWI_POOL_STARTED] : 0];
    return sem_init(lock, 0, 1) ? NULL : lock;
}

int LWI(lock_wait)(sem_t *lock, int64_t microseconds, int64_t unused) {
    (void)unused;
    if (microseconds > 0) {
        struct timespec nap = {microseconds / 1000000, microseconds % 1000000 * 1000};
        nanosleep(&nap, NULL);
    }
    if (microseconds >= 0) return !sem_trywait(lock);
    while (sem_wait(lock) && errno == EINTR) continue;
    return !__atomic_load_n(&closing, __ATOMIC_SEQ_CST);
}

void LWI(lock_release)(sem_t *lock) { sem_post(lock); }

/* Workers leave the program's signals to the program's threads. */
int64_t LWI(thread_start)(void *(*function)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    pthread_attr_t attributes;
    sigset_t blocked, before;
    if (pthread_attr_init(&attributes)) return -1;
    pthread_attr_setstacksize(&attributes, WORKER_STACK);
    sigfillset(&blocked);
    for (size_t k = 0; k < sizeof faults / sizeof *faults; k++) sigdelset(&blocked, faults[k]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failed = pthread_create(&workers[pool[LWI_POOL_STARTED]], &attributes, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failed ? -1 : 0;
}

/* No thread is a job's listener, so the pool never looks for signals. */
int64_t LWI(thread_id)(void) { return -1; }

int LWI(clock)(struct timespec *time, int64_t base) { return timespec_get(time, (int)base); }

#pragma GCC visibility pop

static void forget_workers(void) {
    pool[LWI_POOL_STARTED] = pool[LWI_POOL_NAP] = pool[LWI_POOL_STATE] = 0;
    pool[LWI_POOL_OWNED] = closing;
}

/* Workers must have ended before the library's code is unmapped. The pool is never given back, so
 * later calls run on their callers. If a launch has it, the process must be exiting. */
__attribute__((destructor)) static void close_pool(void) {
    if (__atomic_exchange_n(&pool[LWI_POOL_OWNED], 1, __ATOMIC_SEQ_CST)) return;
    __atomic_store_n(&closing, true, __ATOMIC_SEQ_CST);
    for (int64_t k = 0; k < pool[LWI_POOL_STARTED]; k++) sem_post(&locks[1 + k]);
    for (int64_t k = 0; k < pool[LWI_POOL_STARTED]; k++) pthread_join(workers[k], NULL);
}

static pthread_once_t configured = PTHREAD_ONCE_INIT;
static int chosen_level = -1;
static char level_complaint[160], threads_complaint[160];

static void choose_level(void) {
    const struct lwi_library *library = &LWI(library);
    const char *wanted = getenv("LANEWISE_CPU");
    if (wanted && !*wanted) wanted = NULL;
    for (int k = 0; k < library->level_count && chosen_level < 0; k++) {
        const char *name = library->levels[k].name;
        if ((!wanted || !strcmp(wanted, name)) && can_run(name)) chosen_level = k;
    }
    if (wanted)
        snprintf(level_complaint, sizeof level_complaint,
                 "LANEWISE_CPU is %.40s, which this processor or this library lacks", wanted);
    else
        snprintf(level_complaint, sizeof level_complaint,
                 "the library needs %s, which this processor lacks",
                 library->levels[library->level_count - 1].name);
}

static void choose_threads(void) {
    const char *text = getenv("LANEWISE_THREADS"), *blank = " \t\r\n";
    if (!text || !text[strspn(text, blank)]) {
        pool[LWI_POOL_THREADS] = default_threads();
        return;
    }
    char *end;
    long count = strtol(text, &end, 10);
    if (!end[strspn(end, blank)] && count >= 1 && count <= LWI_MAX_THREADS)
        pool[LWI_POOL_THREADS] = count;
    snprintf(threads_complaint, sizeof threads_complaint,
             "LANEWISE_THREADS must be a whole number from 1 to %d, not '%.40s'",
             (int)LWI_MAX_THREADS, text);
}

static void configure(void) {
    choose_level();
    choose_threads();
    pthread_atfork(NULL, NULL, forget_workers);
}

lw_status LWI(set_threads)(int count) {
    if (count < 1 || count > LWI_MAX_THREADS)
        return fail(LW_BAD_ARGUMENT, "the number of threads must be from 1 to %d, not %d",
                    (int)LWI_MAX_THREADS, count);
    pthread_once(&configured, configure);
    __atomic_store_n(&pool[LWI_POOL_THREADS], count, __ATOMIC_RELAXED);
    return LW_OK;
}

static int64_t print_for_job(int64_t *job, const int64_t *record) {
    if (__atomic_load_n(&job[LWI_JOB_STOP], __ATOMIC_SEQ_CST)) return 1;
    const struct lwi_site *sites = (const struct lwi_site *)job[LWI_JOB_HANDLER];
    print_record(&sites[record[LWI_REPORT_SITE]], record);
    return 0;
}

/* As NumPy does, give even an array without elements an address. */
static void place_arrays(const struct lwi_kernel *kernel, int64_t *words) {
    static _Alignas(64) char nothing[64];
    for (int k = 0; k < kernel->input_count; k++) {
        const struct lwi_input *input = &kernel->inputs[k];
        if (input->table)
            words[input->word] += (intptr_t)input->table->data;
        else if (input->kind == LWI_ARRAY && !words[input->word])
            words[input->word] = (intptr_t)nothing;
    }
}

lw_status LWI(launch)(const struct lwi_kernel *kernel, int64_t *words) {
    const int64_t *shape = words + LWI_HEADER_SHAPE;
    lw_status status = check_call(kernel, words);
    if (status || is_empty(shape, kernel->rank)) return status;
    pthread_once(&configured, configure);
    if (chosen_level < 0) return fail(LW_DEVICE_ERROR, "%s", level_complaint);
    if (!__atomic_load_n(&pool[LWI_POOL_THREADS], __ATOMIC_RELAXED))
        return fail(LW_DEVICE_ERROR, "%s", threads_complaint);
    place_arrays(kernel, words);
    int sharing;
    if ((status = test_hazards(kernel, words, &sharing))) return status;
    const struct lwi_variant *variant = choose_variant(kernel, words, chosen_level, sharing);

    _Alignas(64) int64_t job[LWI_JOB_SIZE];
    int64_t threads = 1, units = 1;
    memset(job, 0, LWI_JOB_RECORD * sizeof *job);
    for (int axis = 0; axis < kernel->rank; axis++) {
        job[LWI_JOB_SHAPE + axis] = shape[axis];
        threads *= shape[axis];
        units *= divide_up(shape[axis], variant->tile[axis]);
    }
    job[LWI_JOB_UNITS] = units;
    job[LWI_JOB_ENTRY] = (intptr_t)variant->entry;
    job[LWI_JOB_ARGUMENTS] = (intptr_t)(words + LWI_HEADER_INPUTS);
    job[LWI_JOB_PRINT] = (intptr_t)print_for_job;
    job[LWI_JOB_HANDLER] = (intptr_t)variant->sites;
    LWI(run_job)(pool, job, threads < variant->shared_from);
    if (!job[LWI_JOB_FAILED]) return LW_OK;
    const int64_t *record = job + LWI_JOB_RECORD;
    return report_failure(kernel, &variant->sites[record[LWI_REPORT_SITE]], record);
}
