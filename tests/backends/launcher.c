// Runs the CPU kernels in KERNELS in turn. For each, standard input has a header, the job, the
// arguments, which of those are offsets, and the memory; standard output gets the memory back.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef void Kernel(int64_t* arguments, int64_t* job, int64_t begin, int64_t end);
extern Kernel* const KERNELS[];

static void* receive(size_t size) {
    void* data = aligned_alloc(64, size + 64 - size % 64);
    if (fread(data, 1, size, stdin) != size) exit(2);
    return data;
}

static int64_t go_on(void) { return 0; }

static int64_t fail(void) {
    fputs("a check failed\n", stderr);
    exit(1);
}

int main(void) {
    for (Kernel* const* kernel = KERNELS; *kernel; kernel++) {
        struct { int64_t count, size, units; }* header = receive(sizeof *header);
        int64_t* job = receive(8 * JOB_SIZE);
        int64_t* arguments = receive(8 * header->count);
        char* is_offset = receive(header->count);
        char* memory = receive(header->size);
        for (int k = 0; k < header->count; k++)
            if (is_offset[k]) arguments[k] += (int64_t)memory;
        job[JOB_POLL] = job[JOB_PRINT] = job[JOB_CLAIM] = job[JOB_HOLD] = (int64_t)go_on;
        job[JOB_FAIL] = (int64_t)fail;
        // In two chunks, as the pool's threads would share it.
        int64_t half = header->units / 2;
        if (half) (*kernel)(arguments, job, 0, half);
        if (header->units) (*kernel)(arguments, job, half, header->units);
        fwrite(memory, 1, header->size, stdout);
    }
}
