/* Loops that GCC turns into calls of glibc's libmvec. Built by mathlib.py. */
#include <math.h>

#define LOOP(name, T, expression)                                                  \
    void name(T *restrict out, const T *restrict x, const T *restrict y, long n) { \
        for (long i = 0; i < n; i++) out[i] = expression;                          \
    }
#define UNARY(F) LOOP(F##_float32, float, F##f(x[i])) LOOP(F##_float64, double, F(x[i]))

UNARY(exp)
UNARY(log)
UNARY(sin)
UNARY(cos)
UNARY(tanh)
LOOP(pow_float32, float, powf(x[i], y[i]))
LOOP(pow_float64, double, pow(x[i], y[i]))
