"""HIP, as hipRTC reads it: CUDA's language with AMD's warps."""

import functools
from dataclasses import replace

from lanewise.abi.targets import GpuTarget
from lanewise.backends.source import cuda
from lanewise.backends.source.dialect import Dialect, each

_RELAXED = "__ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT"
# HIP's vote takes shared memory that the kernel's total would not count, and AMD documents its
# `erf` as 4 ULP from the C library's.
_UNWANTED = ("barrier_any bool", "math erf f32", "math erf f64")
_INTRINSICS = {
    **{key: text for key, text in cuda.COMMON.items() if key not in _UNWANTED},
    "convert f16 f32": "((float)__builtin_bit_cast(_Float16, (u16){0}))",
    "convert f32 f16": "lw_f32_to_f16({0})",
    **each(
        {
            "load streaming <T>": "__builtin_nontemporal_load({0})",
            "store streaming <T>": "__builtin_nontemporal_store({1}, {0})",
        },
        T=["f32", "f64", "i32", "u32", "i64", "u64"],
    ),
    **each(
        {
            "atomic_load <T>": f"__hip_atomic_load((<T>*){{0}}, {_RELAXED})",
            "atomic_store <T>": f"__hip_atomic_store((<T>*){{0}}, {{1}}, {_RELAXED})",
        },
        T=["u32", "u64"],
    ),
    "warp_barrier": "lw_warp_barrier()",
    "ballot bool": "((u64)__ballot({0}))",
    "shuffle u32": "__shfl({0}, (i32){1})",
}
_HELPERS = {
    # Even with contraction off, the compiler would round a product to 16 bits in one step.
    "lw_f32_to_f16": f"""{cuda.FUNCTION} u16 lw_f32_to_f16(float x) {{
#ifdef __AMDGCN__
    asm("" : "+v"(x));
#endif
    return __builtin_bit_cast(u16, (_Float16)x);
}}""",
    "lw_warp_barrier": f"""{cuda.FUNCTION} void lw_warp_barrier() {{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}}""",
}


@functools.cache
def dialect(_: GpuTarget) -> Dialect:
    preamble = ["#pragma clang fp contract(off)"]
    return replace(cuda.LANGUAGE, preamble=preamble, intrinsics=_INTRINSICS, helpers=_HELPERS)
