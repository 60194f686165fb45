"""OpenCL C, from version 1.2 on."""

import functools
from collections.abc import Sequence

from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import SYMBOL, Entry, may_regroup_sums
from lanewise.backends.source.dialect import Dialect, Heading, Word, each
from lanewise.ir.types import CONSTANT, GLOBAL, PRIVATE, SHARED

_FUNCTION = "static inline"
_BOTH = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
# Intel's vectoriser has given wrong results for deeper loops. A hint of a vector type turns it off.
_DEEPEST_VECTORISED = 2
_REALS, _WORDS = ["f32", "f64"], ["u32", "u64"]


def _atomics(prefix: str, bits: int) -> dict[str, str]:
    at = "((volatile {space}<T>*){0}"
    unsigned = {
        **each({"atomic <A> <T>": f"{prefix}_<A>{at}, {{1}})"}, A=["add", "and", "or", "xor"]),
        **each({"<A> <T>": f"{prefix}_xchg{at}, {{1}})"}, A=["atomic exchange", "atomic_store"]),
        "compare_exchange <T>": f"{prefix}_cmpxchg{at}, {{1}}, {{2}})",
        "atomic_load <T>": f"{prefix}_or{at}, (<T>)0)",
    }
    ordered = each({"atomic <A> <T>": f"{prefix}_<A>{at}, {{1}})"}, A=["min", "max"])
    return each(unsigned, T=[f"u{bits}"]) | each(ordered, T=[f"i{bits}", f"u{bits}"])


_INTRINSICS = {
    **each({"<F> <T>": "<F>({0})"}, F=["sqrt", "floor", "ceil", "trunc", "rint"], T=_REALS),
    **each(
        {
            "abs <T>": "fabs({0})",
            "fma <T>": "fma({0}, {1}, {2})",
            "fma <T> fused": "lw_contracted_<T>({0}, {1}, {2})",
            "copysign <T>": "copysign({0}, {1})",
            "rsqrt <T> fused": "rsqrt({0})",
            "rsqrt <T> fast": "rsqrt({0})",
        },
        T=_REALS,
    ),
    "rsqrt f32 fast": "native_rsqrt({0})",
    # The specification allows these at most 3 ULP.
    **each({"math <F> <T>": "<F>({0})"}, F=["exp", "exp2", "log", "log2", "log10"], T=_REALS),
    "bitcast f32 u32": "as_uint({0})",
    "bitcast u32 f32": "as_float({0})",
    "bitcast f64 u64": "as_ulong({0})",
    "bitcast u64 f64": "as_double({0})",
    "convert f16 f32": "lw_f16_to_f32({0})",
    "convert f32 f16": "lw_f32_to_f16({0})",
    **each(
        {
            "popcount <T>": "popcount({0})",
            "clz <T>": "clz({0})",
            "ctz <T>": "lw_ctz_<T>({0})",
            "bit_reverse <T>": "lw_reverse_<T>({0})",
        },
        T=_WORDS,
    ),
    **each({"mulhi <T>": "mul_hi({0}, {1})"}, T=["i32", "i64", *_WORDS]),
    **{
        f"hardware {kind}_{axis}": f"get_{name}_id({number})"
        for kind, name in (("thread", "local"), ("group", "group"), ("global", "global"))
        for number, axis in enumerate("xyz")
    },
    "shared_region": "region",
    "barrier": f"barrier({_BOTH})",
    "fence": "lw_fence()",
    **_atomics("atomic", 32),
    **_atomics("atom", 64),
}
_RELAXED = "memory_order_relaxed, memory_scope_device"
_FLOAT_ADD = f"atomic_fetch_add_explicit((volatile {{space}}atomic_<T>*){{0}}, {{1}}, {_RELAXED})"
_SINCE_2_0 = {
    "atomic add f32": _FLOAT_ADD.replace("<T>", "float"),
    "atomic add f64": _FLOAT_ADD.replace("<T>", "double"),
}
_SUB_GROUPS = {
    "warp_barrier": f"sub_group_barrier({_BOTH})",
    "ballot bool": "((u64)sub_group_ballot({0}).x)",
    "shuffle u32": "intel_sub_group_shuffle({0}, (u32){1})",
    **each(
        {
            "warp_reduce <C> <T>": "sub_group_reduce_<C>({0})",
            "warp_scan <C> <T>": "sub_group_scan_inclusive_<C>({0})",
        },
        C=["add", "min", "max"],
        T=["i32", "i64", *_WORDS],
    ),
}
_HELPERS = {
    name: f"{_FUNCTION} {text}"
    for name, text in {
        # Only from 2.0 is there a fence for the whole device, and 3.0 makes it optional.
        "lw_fence": f"""void lw_fence() {{
#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_atomic_scope_device)
    atomic_work_item_fence({_BOTH}, memory_order_acq_rel, memory_scope_device);
#elif defined(__NV_CL_C_VERSION)
    asm volatile("membar.gl;" ::: "memory");
#else
    mem_fence({_BOTH});
#endif
}}""",
        "lw_f16_to_f32": "float lw_f16_to_f32(u16 x) { return vload_half(0, (private half*)&x); }",
        "lw_f32_to_f16": """u16 lw_f32_to_f16(float x) {
    u16 y;
    vstore_half_rte(x, 0, (private half*)&y);
    return y;
}""",
        **each(
            {"lw_ctz_<T>": "<T> lw_ctz_<T>(<T> x) { return popcount(~x & (x - 1)); }"}, T=_WORDS
        ),
        # Intel's CPU compiler makes much better code of this than of a call to `fma`.
        **{
            f"lw_contracted_{name}": f"""{t} lw_contracted_{name}({t} a, {t} b, {t} c) {{
    #pragma OPENCL FP_CONTRACT ON
    return a * b + c;
}}"""
            for name, t in (("f32", "float"), ("f64", "double"))
        },
        "lw_reverse_u32": """u32 lw_reverse_u32(u32 x) {
    x = (x & 0x55555555U) << 1 | (x >> 1 & 0x55555555U);
    x = (x & 0x33333333U) << 2 | (x >> 2 & 0x33333333U);
    x = (x & 0x0f0f0f0fU) << 4 | (x >> 4 & 0x0f0f0f0fU);
    x = (x & 0x00ff00ffU) << 8 | (x >> 8 & 0x00ff00ffU);
    return x << 16 | x >> 16;
}""",
        "lw_reverse_u64": """u64 lw_reverse_u64(u64 x) {
    return (u64)lw_reverse_u32((u32)x) << 32 | lw_reverse_u32((u32)(x >> 32));
}""",
    }.items()
}


def _preamble(target: GpuTarget) -> list[str]:
    wide = ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]
    extensions = ["cl_khr_fp64"] * target.doubles + wide * target.wide_atomics
    enabled = [f"#pragma OPENCL EXTENSION {name} : enable" for name in extensions]
    return ["#pragma OPENCL FP_CONTRACT OFF", *enabled]


def _heading(words: Sequence[Word], entry: Entry, target: GpuTarget) -> Heading:
    layout = entry.layout
    buffers = [words[number] for number in layout.buffers]
    params = [f"{word.type} {word.name}_buffer" for word in buffers]
    for name, type_, is_pointer in (words[number] for number in layout.words):
        params.append(f"i64 {name}_offset" if is_pointer else f"{type_} {name}")
    if layout.shared:  # a driver may align it only as its type asks
        params.append("local uint4* aligned_region")
    before = [f"__attribute__((reqd_work_group_size{layout.group}))"] if layout.group else []
    if entry.uses_warps:
        before.append(f"__attribute__((intel_reqd_sub_group_size({target.warp_size})))")
    elif target.on_cpu and entry.loop_depth > _DEEPEST_VECTORISED:
        before.append("__attribute__((vec_type_hint(float4)))")
    before.append(f"kernel void {SYMBOL}(" + ",".join(f"\n    {param}" for param in params) + ")")
    first = [f"{type_} const {name} = {name}_buffer + {name}_offset;" for name, type_, _ in buffers]
    if layout.shared:
        first.append("local u8* const region = (local u8*)aligned_region;")
    return before, first


@functools.cache
def dialect(target: GpuTarget) -> Dialect:
    later = _SINCE_2_0 if target.standard >= "CL2.0" else {}
    if target.on_cpu:  # not standard, but those compilers are clang
        later = {**later, "rare": "__builtin_expect({0}, 0)"}
    return Dialect(
        preamble=_preamble(target),
        heading=_heading,
        long="long",
        function=_FUNCTION,
        spaces={GLOBAL: "global ", SHARED: "local ", PRIVATE: "private ", CONSTANT: "constant "},
        storage={
            PRIVATE: "u8 {name}[{size}] __attribute__((aligned(16)))",
            SHARED: "local u8 {name}[{size}] __attribute__((aligned(16)))",
            CONSTANT: "static constant {type} {name}[{size}] __attribute__((aligned(16)))",
        },
        intrinsics={**_INTRINSICS, **later, **(_SUB_GROUPS if target.shuffles else {})},
        helpers=_HELPERS,
        in_order="#pragma clang loop vectorize(disable)" if may_regroup_sums(target) else "",
    )
