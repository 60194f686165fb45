/* Launches on NVIDIA's GPUs, in a device's primary context and on its legacy default stream. */

#include <dlfcn.h>
#include <unistd.h>

#include "cuda_driver.h"

#define AS_MEMBER(name, ...) CUresult (*name)(__VA_ARGS__);
#define AS_ENUMERATOR(name, value) name = value,

enum { DRIVER_CONSTANTS(AS_ENUMERATOR) };

struct program {
    CUmodule module;
    CUfunction function;
    int max_group, static_shared, allowed_shared;
};

/* What the library holds on one GPU. Each part is made when a call first needs it. */
struct device {
    struct device *next;
    CUdevice handle;
    CUcontext context;
    int level, max_shared;
    struct limits limits;
    CUdeviceptr status, scratch, *tables;
    int64_t scratch_size;
    bool status_is_clear;
    struct program *programs;
};

static struct { DRIVER_FUNCTIONS(AS_MEMBER) } driver;
/* Held for a whole call, since calls share the status memory and the stream. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t user; /* the process that has used the driver */
static bool started, unloaded;
static struct device *devices;

static lw_status driver_failure(const char *function, CUresult code) {
    static const struct lwi_name hints[] = {LWI_CUDA_HINTS, {0, NULL}};
    const struct lwi_name *hint = hints;
    const char *name = NULL;
    while (hint->text && hint->code != code) hint++;
    if (driver.cuGetErrorName(code, &name) || !name) name = "an unknown error";
    return fail(LW_DEVICE_ERROR, "CUDA's %s gave %s (%u)%s%s", function, name, code,
                hint->text ? ": " : "", hint->text ? hint->text : "");
}

#define TRY(step)                                                                                  \
    do {                                                                                           \
        lw_status failure = (step);                                                                \
        if (failure) return failure;                                                               \
    } while (0)

#define CALL(function, ...)                                                                        \
    do {                                                                                           \
        CUresult code = driver.function(__VA_ARGS__);                                              \
        if (code) return driver_failure(#function, code);                                          \
    } while (0)

/* Errors are ignored: they mean that the context has gone, and what it held with it. */
static void close_device(struct device *device) {
    const struct lwi_library *library = &LWI(library);
    CUcontext popped;
    if (!driver.cuCtxPushCurrent_v2(device->context)) {
        for (int k = 0; k < library->variant_count; k++)
            if (device->programs[k].module) driver.cuModuleUnload(device->programs[k].module);
        for (int k = 0; k < library->table_count; k++)
            if (device->tables[k]) driver.cuMemFree_v2(device->tables[k]);
        if (device->status) driver.cuMemFree_v2(device->status);
        if (device->scratch) driver.cuMemFree_v2(device->scratch);
        driver.cuCtxPopCurrent_v2(&popped);
    }
    driver.cuDevicePrimaryCtxRelease_v2(device->handle);
    free(device);
}

/* Runs at exit, or when the library is closed. It never waits for another thread's call. */
static void unload(void) {
    if (user != getpid() || pthread_mutex_trylock(&lock)) return;
    for (struct device *next; devices; devices = next) {
        next = devices->next;
        close_device(devices);
    }
    unloaded = true;
    pthread_mutex_unlock(&lock);
}

/* The driver stays loaded, since it has threads of its own. */
static lw_status start(void) {
    if (unloaded)
        return fail(LW_DEVICE_ERROR, "the GPU code is unloaded, as the process is exiting");
    if (started) return LW_OK;
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(LW_DEVICE_ERROR, "CUDA needs an NVIDIA GPU and its driver: %s", dlerror());
#define FIND(name, ...)                                                                            \
    if (!(*(void **)&driver.name = dlsym(library, #name)))                                         \
        return fail(LW_DEVICE_ERROR, "libcuda lacks %s; update NVIDIA's driver", #name);
    DRIVER_FUNCTIONS(FIND)
    CALL(cuInit, 0);
    /* After cuInit, so that it runs before any handler of the driver's. */
    atexit(unload);
    started = true;
    return LW_OK;
}

static lw_status describe_device(struct device *device) {
    const struct lwi_library *library = &LWI(library);
    CUdevice handle = device->handle;
    int major, minor;
    CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle);
    CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle);
    CALL(cuDeviceGetAttribute, &device->max_shared,
         CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, handle);
    CALL(cuDeviceGetAttribute, &device->limits.units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
         handle);
    int *groups = device->limits.groups, *group = device->limits.group;
    for (unsigned k = 0; k < 3; k++) {
        CALL(cuDeviceGetAttribute, &groups[k], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + k, handle);
        CALL(cuDeviceGetAttribute, &group[k], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + k, handle);
    }
    for (device->level = 0; device->level < library->level_count; device->level++) {
        const struct lwi_level *level = &library->levels[device->level];
        if (level->least <= 10 * major + minor && 10 * major + minor <= level->most) return LW_OK;
    }
    return fail(LW_DEVICE_ERROR, "the library has no code for this GPU, which is sm_%d%d; export "
                "it for that architecture", major, minor);
}

/* The thread's current device, which is the first if it has no context. */
static lw_status find_device(struct device **found) {
    const struct lwi_library *library = &LWI(library);
    struct device made = {.next = devices};
    CUcontext current;
    CALL(cuCtxGetCurrent, &current);
    if (current)
        CALL(cuCtxGetDevice, &made.handle);
    else
        CALL(cuDeviceGet, &made.handle, 0);
    for (*found = devices; *found; *found = (*found)->next)
        if ((*found)->handle == made.handle) return LW_OK;
    TRY(describe_device(&made));
    CALL(cuDevicePrimaryCtxRetain, &made.context, made.handle);
    *found = calloc(1, sizeof made + (size_t)library->variant_count * sizeof *made.programs
                           + (size_t)library->table_count * sizeof *made.tables);
    if (!*found) {
        driver.cuDevicePrimaryCtxRelease_v2(made.handle);
        return fail(LW_DEVICE_ERROR, "the host is out of memory");
    }
    made.programs = (struct program *)(*found + 1);
    made.tables = (CUdeviceptr *)(made.programs + library->variant_count);
    *(devices = *found) = made;
    return LW_OK;
}

static lw_status upload_table(CUdeviceptr *place, const struct lwi_table *table) {
    CUdeviceptr memory;
    CALL(cuMemAlloc_v2, &memory, table->size);
    CUresult code = driver.cuMemcpyHtoD_v2(memory, table->data, table->size);
    if (code) {
        driver.cuMemFree_v2(memory);
        return driver_failure("cuMemcpyHtoD_v2", code);
    }
    *place = memory;
    return LW_OK;
}

/* A pointer that the GPU cannot follow would spoil the context for the whole process. */
static lw_status place_array(const struct lwi_kernel *kernel, const struct lwi_input *input,
                             struct device *device, int64_t *words) {
    if (input->table) {
        CUdeviceptr *place = &device->tables[input->table - LWI(library).tables];
        if (!*place) TRY(upload_table(place, input->table));
        *words += (int64_t)*place;
    } else if (!is_empty(words + 1, input->rank)) {
        CUdeviceptr reached;
        CUresult code = driver.cuPointerGetAttribute(&reached, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                                     (CUdeviceptr)*words);
        if (code == CUDA_ERROR_INVALID_VALUE)
            return REFUSE("argument '%s' is not in memory that the current GPU can reach",
                          input->name);
        if (code) return driver_failure("cuPointerGetAttribute", code);
        *words = (int64_t)reached;
    }
    return LW_OK;
}

static lw_status load_program(struct program *program, const struct lwi_variant *variant) {
    CUmodule module;
    CUfunction function;
    if (!program->module) {
        CALL(cuModuleLoadData, &module, variant->image);
        program->module = module;
    }
    CALL(cuModuleGetFunction, &function, program->module, variant->symbol);
    CALL(cuFuncGetAttribute, &program->max_group, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
         function);
    CALL(cuFuncGetAttribute, &program->static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
         function);
    program->allowed_shared = LWI_SHARED_WITHOUT_OPT_IN - program->static_shared;
    program->function = function;
    return LW_OK;
}

static lw_status allow_shared(const struct lwi_kernel *kernel, const struct device *device,
                              struct program *program, int64_t size) {
    int room = device->max_shared - program->static_shared;
    if (size <= program->allowed_shared) return LW_OK;
    if (size > room)
        return REFUSE("its shared arrays take at least %" PRId64 " bytes, but the device has %d",
                      size + program->static_shared, device->max_shared);
    CALL(cuFuncSetAttribute, program->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
         room);
    program->allowed_shared = room;
    return LW_OK;
}

static lw_status check_group(const struct lwi_kernel *kernel, const struct device *device,
                             const struct program *program, const int64_t *group) {
    const int *widest = device->limits.group;
    if (group[0] * group[1] * group[2] > program->max_group)
        return fail(LW_DEVICE_ERROR, "%s needs so many registers that a group can have only %d "
                    "threads. Use a smaller group", kernel->name, program->max_group);
    if (group[0] > widest[0] || group[1] > widest[1] || group[2] > widest[2])
        return fail(LW_DEVICE_ERROR, "%s has a group that exceeds the GPU's (%d, %d, %d) in x, y "
                    "and z. Use a smaller group", kernel->name, widest[0], widest[1], widest[2]);
    return LW_OK;
}

static lw_status clear_status(struct device *device) {
    if (!device->status) {
        CUdeviceptr memory;
        CALL(cuMemAlloc_v2, &memory, 8 * LWI_STATUS_SIZE);
        device->status = memory;
    }
    if (!device->status_is_clear) CALL(cuMemsetD8_v2, device->status, 0, 8 * LWI_STATUS_LOG);
    device->status_is_clear = false;
    return LW_OK;
}

/* A kernel without checks may have written anywhere, so a record is not taken on trust. */
static const struct lwi_site *site_of(const struct lwi_variant *variant, const int64_t *record) {
    uint64_t number = (uint64_t)record[LWI_REPORT_SITE];
    return number < variant->site_count ? &variant->sites[number] : NULL;
}

static lw_status write_log(const struct device *device, const struct lwi_variant *variant,
                           int64_t asked) {
    int64_t length = least(asked, LWI_STATUS_LOG_WORDS), *log = malloc(8 * (size_t)length);
    if (!log) return fail(LW_DEVICE_ERROR, "the host is out of memory");
    CUresult code =
        driver.cuMemcpyDtoH_v2(log, device->status + 8 * LWI_STATUS_LOG, 8 * (size_t)length);
    const struct lwi_site *site;
    for (int64_t at = 0, end; !code && at < length && (site = site_of(variant, log + at)); at = end)
        if ((end = at + LWI_REPORT_VALUES + site->values) <= length) print_record(site, log + at);
    free(log);
    if (asked > length)
        fputs("lanewise: some prints did not fit in the log, and are lost. Print from fewer "
              "threads.\n", stderr);
    return code ? driver_failure("cuMemcpyDtoH_v2", code) : LW_OK;
}

static lw_status read_status(const struct lwi_kernel *kernel, struct device *device,
                             const struct lwi_variant *variant) {
    int64_t head[LWI_STATUS_LOG];
    CALL(cuMemcpyDtoH_v2, head, device->status, sizeof head);
    uint32_t failed = (uint32_t)head[LWI_STATUS_FAILED];
    uint32_t printed = (uint32_t)head[LWI_STATUS_PRINTED];
    device->status_is_clear = !failed && !printed;
    if (printed) TRY(write_log(device, variant, printed));
    if (!failed) return LW_OK;
    const struct lwi_site *site = site_of(variant, head + LWI_STATUS_RECORD);
    if (!site || !site->status)
        return fail(LW_DEVICE_ERROR, "a kernel wrote out of bounds; export it with checks=True");
    return report_failure(kernel, site, head + LWI_STATUS_RECORD);
}

/* Lays out the launch for the largest budget that the device has room for. */
static lw_status take_scratch(const struct lwi_kernel *kernel, const struct lwi_variant *variant,
                              struct device *device, int64_t *words, struct grid *grid) {
    int max_group = device->programs[variant->number].max_group;
    for (int64_t budget = LWI_BUDGET;; budget /= LWI_BUDGET_STEP) {
        int64_t size =
            plan_scratch(grid, kernel, variant, words, &device->limits, max_group, budget);
        if (size <= device->scratch_size) break;
        CUdeviceptr memory = device->scratch;
        device->scratch = 0, device->scratch_size = 0;
        if (memory) CALL(cuMemFree_v2, memory);
        CUresult code = driver.cuMemAlloc_v2(&memory, (size_t)size);
        if (!code) {
            device->scratch = memory, device->scratch_size = size;
            break;
        }
        if (code != CUDA_ERROR_OUT_OF_MEMORY) return driver_failure("cuMemAlloc_v2", code);
        if (budget <= LWI_LEAST_BUDGET)
            return fail(LW_DEVICE_ERROR, "the GPU has no room for the arrays that the threads of "
                        "one group of %s make, which take %" PRId64 " bytes", kernel->name, size);
    }
    words[kernel->scratch_word + LWI_SCRATCH_POINTER] = (int64_t)device->scratch;
    return LW_OK;
}

/* `counter` is the heap's, if there is one. */
static lw_status queue_pieces(const struct program *program, const struct grid *grid, bool grouped,
                              int64_t shared, CUdeviceptr counter, int64_t *words) {
    const int64_t *group = grid->group;
    int64_t at[3];
    unsigned size[3];
    for (at[2] = 0; at[2] < grid->groups[2]; at[2] += grid->piece[2])
        for (at[1] = 0; at[1] < grid->groups[1]; at[1] += grid->piece[1])
            for (at[0] = 0; at[0] < grid->groups[0]; at[0] += grid->piece[0]) {
                for (int k = 0; k < 3; k++) {
                    words[LWI_HEADER_FIRST + k] = grouped ? at[k] : at[k] * group[k];
                    size[k] = (unsigned)least(grid->piece[k], grid->groups[k] - at[k]);
                }
                if (counter) CALL(cuMemsetD8_v2, counter, 0, sizeof(uint32_t));
                CALL(cuLaunchKernel, program->function, size[0], size[1], size[2],
                     (unsigned)group[0], (unsigned)group[1], (unsigned)group[2], (unsigned)shared,
                     NULL, (void *[]){words}, NULL);
            }
    return LW_OK;
}

static void round_to_single(int64_t *word) {
    union { float value; uint32_t bits; } both = {(float)read_float(word, LWI_F64)};
    *word = both.bits;
}

static lw_status run(const struct lwi_kernel *kernel, struct device *device, int64_t *words) {
    for (int k = 0; k < kernel->input_count; k++)
        if (kernel->inputs[k].kind == LWI_ARRAY)
            TRY(place_array(kernel, &kernel->inputs[k], device, words + kernel->inputs[k].word));
    int sharing;
    TRY(test_hazards(kernel, words, &sharing));
    const struct lwi_variant *variant = choose_variant(kernel, words, device->level, sharing);
    if (!variant) return REFUSE("%s", "its arrays must be aligned, for the sake of atomics");
    struct program *program = &device->programs[variant->number];
    if (!program->function) TRY(load_program(program, variant));
    if (variant->grouped) TRY(check_group(kernel, device, program, variant->group));
    for (int axis = kernel->rank; axis < LWI_MAX_RANK; axis++) words[LWI_HEADER_SHAPE + axis] = 1;
    int64_t shared = variant->shared ? variant->shared(words) : 0;
    TRY(allow_shared(kernel, device, program, shared));
    for (const int *single = variant->singles; *single; single++) round_to_single(&words[*single]);
    if (variant->reports) TRY(clear_status(device));
    words[LWI_HEADER_STATUS] = (int64_t)device->status;
    struct grid grid = plan_grid(variant, words + LWI_HEADER_SHAPE, kernel->rank, &device->limits,
                                 program->max_group);
    if (variant->share) TRY(take_scratch(kernel, variant, device, words, &grid));
    bool has_heap = variant->share && words[kernel->scratch_word + LWI_SCRATCH_HEAP];
    lw_status status = queue_pieces(program, &grid, variant->grouped, shared,
                                    has_heap ? device->scratch : 0, words);
    /* Earlier pieces run even if one was refused. */
    CUresult code = driver.cuStreamSynchronize(NULL);
    if (status) return status;
    if (code) return driver_failure("cuStreamSynchronize", code);
    return variant->reports ? read_status(kernel, device, variant) : LW_OK;
}

static lw_status run_in_context(const struct lwi_kernel *kernel, int64_t *words) {
    struct device *device = NULL;
    CUcontext popped;
    TRY(start());
    TRY(find_device(&device));
    CALL(cuCtxPushCurrent_v2, device->context);
    lw_status status = run(kernel, device, words);
    driver.cuCtxPopCurrent_v2(&popped);
    return status;
}

lw_status LWI(launch)(const struct lwi_kernel *kernel, int64_t *words) {
    lw_status status = check_call(kernel, words);
    if (status || is_empty(words + LWI_HEADER_SHAPE, kernel->rank)) return status;
    /* A fork must not reach the lock, which a thread of its parent may have held. */
    pid_t self = getpid(), first = 0;
    if (!__atomic_compare_exchange_n(&user, &first, self, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
        && first != self)
        return fail(LW_DEVICE_ERROR, "CUDA does not work in a fork of a process that has used it");
    pthread_mutex_lock(&lock);
    status = run_in_context(kernel, words);
    pthread_mutex_unlock(&lock);
    return status;
}
