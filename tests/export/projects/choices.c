/* Says which code each call runs. The linker puts these functions in the place of saxpy's. */
#include <stdio.h>

#include "sample.h"

#define SPY(level, number, text)                                                                   \
    void __wrap_lwi_sample_saxpy_##level##_##number##__sample(void) { puts(#level " " text); }
#define SPIES(level) SPY(level, 0, "fast") SPY(level, 1, "general")

SPIES(baseline)
SPIES(avx2)
SPIES(avx2_amd)
SPIES(avx512)

int main(void) {
    static float x[16], y[8];
    lw_const_array1_f32 arrays[] = {{x, {8}, {4}}, {x, {8}, {8}}, {x, {1 << 30}, {4}}};
    for (int k = 0; k < 3; k++)
        if (sample_saxpy(8, 1, arrays[k], lw_array1_f32_of(y, 8))) puts(sample_last_error());
    return 0;
}
