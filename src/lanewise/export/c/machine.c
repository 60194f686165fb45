/* What the processor can run, and how many threads the process may use. */

#include <sched.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(uint64_t found, uint64_t wanted) { return (found & wanted) == wanted; }

/* The levels above the baseline are x86-64-v3 and v4, whose registers the system must also save. */
static bool can_run(const char *level) {
    const unsigned lahf = 1u << 0, lzcnt = 1u << 5, ymm_state = 0x06, zmm_state = 0xE6;
    unsigned a, b, c, d, state;
    if (!strcmp(level, "baseline")) return true;
    if (!strcmp(level, "avx2_amd"))
        return __get_cpuid(0, &a, &b, &c, &d) && b == signature_AMD_ebx && can_run("avx2");
    if (!__get_cpuid(1, &a, &b, &c, &d)
        || !has_all(c, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B
                           | bit_FMA | bit_MOVBE | bit_OSXSAVE | bit_AVX | bit_F16C))
        return false;
    if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !has_all(c, lahf | lzcnt)) return false;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_BMI | bit_BMI2 | bit_AVX2))
        return false;
    __asm__ volatile("xgetbv" : "=a"(state), "=d"(d) : "c"(0));
    if (!strcmp(level, "avx2")) return has_all(state, ymm_state);
    return has_all(state, zmm_state)
           && has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
}
#else
static bool can_run(const char *level) { return !strcmp(level, "neon"); }
#endif

#define PATH_ROOM 4096
#ifndef CGROUP_ROOT
#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_MEMBERSHIP "/proc/self/cgroup"
#endif

static int read_numbers(const char *pattern, const char *group, int64_t *first, int64_t *second) {
    char path[PATH_ROOM + 64];
    snprintf(path, sizeof path, pattern, CGROUP_ROOT, group);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    int count = fscanf(file, "%" SCNd64 " %" SCNd64, first, second);
    fclose(file);
    return count;
}

/* The processors' worth of time that a cgroup allows. No limit reads "max" or -1. */
static int64_t quota_of(const char *group) {
    int64_t quota = 0, period = 0, unused;
    if (read_numbers("%s%s/cpu.max", group, &quota, &period) < 2) {
        read_numbers("%s/cpu%s/cpu.cfs_quota_us", group, &quota, &unused);
        read_numbers("%s/cpu%s/cpu.cfs_period_us", group, &period, &unused);
    }
    return quota > 0 && period > 0 ? divide_up(quota, period) : INT64_MAX;
}

/* Each line of the membership is `number:controllers:path`. */
static int64_t tightest_quota(void) {
    int64_t tightest = quota_of("");
    FILE *file = fopen(CGROUP_MEMBERSHIP, "re");
    char line[PATH_ROOM], listed[PATH_ROOM + 2];
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = 0;
        char *controllers = strchr(line, ':'), *group;
        if (!controllers || !(group = strchr(++controllers, ':'))) continue;
        *group++ = 0;
        snprintf(listed, sizeof listed, ",%s,", controllers);
        if (*controllers && !strstr(listed, ",cpu,")) continue;
        for (char *slash; (slash = strrchr(group, '/')); *slash = 0)
            tightest = least(tightest, quota_of(group));
    }
    if (file) fclose(file);
    return tightest;
}

static int64_t default_threads(void) {
    cpu_set_t allowed;
    int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                   : CPU_COUNT(&allowed);
    return most(least(least(count, tightest_quota()), LWI_MAX_THREADS), 1);
}
