// CUDA's own built-ins, and the helpers that are inline PTX for NVIDIA's compilers.
#pragma once

#include "cuda_common.h"

namespace shim {
void yield();
}

inline namespace nvidia {

float atomicAdd(float*, float);
int __float2int_rz(float);
unsigned __float2uint_rz(float);

int __syncthreads_or(int vote, SHIM_SITE);
void __syncwarp(unsigned mask, SHIM_SITE);
unsigned __ballot_sync(unsigned mask, int vote, SHIM_SITE);
unsigned __shfl_sync(unsigned mask, unsigned value, int lane, SHIM_SITE);

#define SHIM_REDUCTIONS(X)                                                           \
    X(add, int) X(min, int) X(max, int) X(add, unsigned) X(min, unsigned)            \
    X(max, unsigned) X(and, unsigned) X(or, unsigned) X(xor, unsigned)
#define SHIM_DECLARE(name, T) T __reduce_##name##_sync(unsigned mask, T value, SHIM_SITE);
SHIM_REDUCTIONS(SHIM_DECLARE)
#undef SHIM_DECLARE

float lw_f16_to_f32(unsigned short);
unsigned short lw_f32_to_f16(float);
float lw_fast_sqrt(float), lw_fast_rsqrt(float), lw_fast_reciprocal(float);

#define SHIM_STREAMED(X)                                                             \
    X(f32, float) X(f64, double) X(i32, int) X(u32, unsigned) X(i64, long long) X(u64, shim::u64)
#define SHIM_DECLARE(name, T) \
    T lw_load_streaming_##name(const void*); void lw_store_streaming_##name(void*, T);
SHIM_STREAMED(SHIM_DECLARE)
#undef SHIM_DECLARE

}  // namespace nvidia
