/* What the generated functions tell the runtime about their kernels.
 *
 * The export writes constants.h, which has the constants that Python, the pool and kernels share,
 * and LWI(name), which makes a symbol that no other exported library has.
 */
#ifndef LWI_TABLES_H
#define LWI_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "constants.h"
#include "status.h"

#pragma GCC visibility push(hidden)

enum lwi_number {
    LWI_END,
    LWI_SIGNED,
    LWI_UNSIGNED,
    LWI_F16,
    LWI_BF16,
    LWI_F32,
    LWI_F64,
};

struct lwi_name {
    int64_t code;
    const char *text; /* null ends a list */
};

/* One field of a template, after some literal text. The fields from `fill` on are those of Python's
 * format specification, and are zero where it leaves them out. */
struct lwi_piece {
    const char *before;
    size_t before_length;
    enum lwi_number number; /* LWI_END in the last piece, which has only text */
    int bytes;
    bool is_complex;
    const struct lwi_name *names; /* what to show instead of these integers */
    const char *open, *close;     /* if set, the format applies to the number's `str` in these */
    double scientific_from;       /* where that `str` takes an exponent */
    const char *fill;
    char align, sign, grouping, type;
    bool no_negative_zero, alternate, has_precision;
    int width, precision;
};

/* A check or a print. */
struct lwi_site {
    lw_status status; /* LW_OK for a print */
    int values;
    const struct lwi_piece *pieces;
};

enum lwi_kind {
    LWI_PLAIN, /* a number of which there are no facts */
    LWI_WIDE_SIGNED,
    LWI_WIDE_UNSIGNED,
    LWI_ARRAY,
};

struct lwi_input {
    const char *name;
    enum lwi_kind kind;
    int word;
    int rank;
    int64_t size, widest; /* of an element, and of its widest scalar */
    bool must_be_aligned;
    const struct lwi_table *table; /* for a captured array, whose word is then an offset */
    /* For an enum: its name, and its members or, for flags, the bits that may be set. */
    const char *enumeration;
    const struct lwi_name *members;
    int64_t flags;
};

/* The memory of captured arrays. */
struct lwi_table {
    const void *data;
    size_t size;
};

struct lwi_variant {
    int level;
    bool small_grid;
    int sharing; /* the level of abi/sharing/hazards.py that it serves */
    const int64_t *facts; /* for each input, those that the code relies on */
    const struct lwi_site *sites;
    uint32_t site_count;
    bool grouped;
    int64_t tile[LWI_MAX_RANK];
    /* On the CPU. */
    void (*entry)(void);
    int64_t shared_from;
    /* On a GPU. */
    int number;
    const void *image;
    const char *symbol;
    int64_t group[3]; /* only a wish unless it is `grouped`; zeros if there is none */
    bool reports;
    const int *singles; /* ends with 0 */
    int64_t (*shared)(const int64_t *words);
    int64_t (*share)(const int64_t *words), (*needs_heap)(const int64_t *words); /* of scratch */
};

struct lwi_hazard {
    int sharing;
    bool is_refused;
    const char *text; /* of the refusal or the warning, if there is one */
};

/* The fields of a `Hazards`. */
struct lwi_hazards {
    const int64_t *program, *arrays;
    int64_t length, words, array_count;
    bool always;
    const struct lwi_hazard *found;
    bool *warned;
};

struct lwi_kernel {
    const char *name;
    int rank, input_count, variant_count;
    int scratch_word; /* where a GPU's words for scratch memory begin */
    const struct lwi_input *inputs;
    const struct lwi_hazards *hazards; /* or null */
    /* Within a level, by their sharing, and then the most demanding first. */
    const struct lwi_variant *variants;
};

/* The code for a kind of processor. A GPU's runs on compute capabilities from `least` to `most`. */
struct lwi_level {
    const char *name;
    int least, most;
};

struct lwi_library {
    int level_count, table_count, variant_count;
    const struct lwi_level *levels; /* the best first */
    const struct lwi_table *tables;
};

extern const struct lwi_library LWI(library);

/* `words` is a GPU's header, with the shape filled in, then the inputs. It may be changed. */
lw_status LWI(launch)(const struct lwi_kernel *kernel, int64_t *words);
const char *LWI(last_error)(void);
lw_status LWI(set_threads)(int count);

#pragma GCC visibility pop

static inline int64_t lwi_bits(double value) {
    union { double value; int64_t bits; } both = {value};
    return both.bits;
}

/* A plain conversion would flush a subnormal, if the caller's mode says so. */
static inline double lwi_from_f32(float value) {
    union { float value; uint32_t bits; } both = {value};
    if (both.bits & 0x7F800000) return value;
    double size = (int32_t)(both.bits & 0x7FFFFF) * 0x1p-149;
    return both.bits >> 31 ? -size : size;
}

static inline double lwi_from_bf16(uint16_t bits) {
    union { uint32_t bits; float value; } both = {(uint32_t)bits << 16};
    return lwi_from_f32(both.value);
}

static inline double lwi_from_f16(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? __builtin_nan("") : __builtin_inf())
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

/* For the size of shared memory, which is computed exactly and then wrapped at each step. */
__extension__ typedef __int128 lwi_exact;
__extension__ typedef unsigned __int128 lwi_wrapping;

static inline lwi_exact lwi_floordiv(lwi_exact a, lwi_exact b) {
    return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0;
}

#endif
