/* The runtime of an exported library. It is one unit, so that nearly all its names are static. */
#define _GNU_SOURCE

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tables.h"

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

static int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* Each part uses those before it. */
#include "numbers.c"
#include "reports.c"
#include "arguments.c"
#include "hazards.c"

#if LWI_CUDA
#include "grids.c"
#include "cuda.c"
#else
#include "machine.c"
#include "cpu.c"
#endif
