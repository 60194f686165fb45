"""CUDA C++, with no headers. HIP shares most of it."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import SYMBOL, Entry
from lanewise.backends.source.dialect import Dialect, Heading, Word, each, struct_of
from lanewise.ir.types import CONSTANT, GLOBAL, PRIVATE, SHARED

FUNCTION = "static __device__ inline"
_Helpers = dict[str, str]  # definitions, by name

COMMON = {
    **each(
        {"<F> f32": "<F>f({0})", "<F> f64": "<F>({0})"},
        F=["sqrt", "floor", "ceil", "trunc", "rint"],
    ),
    "abs f32": "fabsf({0})",
    "abs f64": "fabs({0})",
    "fma f32": "fmaf({0}, {1}, {2})",
    "fma f64": "fma({0}, {1}, {2})",
    "copysign f32": "copysignf({0}, {1})",
    "copysign f64": "copysign({0}, {1})",
    **each({"rsqrt f32 <MODE>": "rsqrtf({0})"}, MODE=["fused", "fast"]),
    **each({"rsqrt f64 <MODE>": "rsqrt({0})"}, MODE=["fused", "fast"]),
    "bitcast f32 u32": "__float_as_uint({0})",
    "bitcast u32 f32": "__uint_as_float({0})",
    "bitcast f64 u64": "((u64)__double_as_longlong({0}))",
    "bitcast u64 f64": "__longlong_as_double((i64){0})",
    "popcount u32": "__popc({0})",
    "popcount u64": "__popcll({0})",
    "clz u32": "__clz((i32){0})",
    "clz u64": "__clzll((i64){0})",
    "ctz u32": "__clz((i32)__brev({0}))",
    "ctz u64": "__clzll((i64)__brevll({0}))",
    "bit_reverse u32": "__brev({0})",
    "bit_reverse u64": "__brevll({0})",
    "mulhi i32": "__mulhi({0}, {1})",
    "mulhi u32": "__umulhi({0}, {1})",
    "mulhi i64": "__mul64hi({0}, {1})",
    "mulhi u64": "__umul64hi({0}, {1})",
    **each(
        {
            "hardware thread_<A>": "threadIdx.<A>",
            "hardware group_<A>": "blockIdx.<A>",
            "hardware global_<A>": "(blockIdx.<A> * blockDim.<A> + threadIdx.<A>)",
        },
        A="xyz",
    ),
    "rare": "__builtin_expect({0}, 0)",
    "shared_region": "region",
    "barrier": "__syncthreads()",
    "barrier_any bool": "(__syncthreads_or({0}) != 0)",
    "fence": "__threadfence()",
    **{
        f"atomic {name} {type_}": f"atomic{name.title()}(({type_}*){{0}}, {{1}})"
        for name in ("add", "min", "max", "and", "or", "xor")
        for type_ in ("u32", "u64", "i32", "i64")
        if type_[0] == "u" or name in ("min", "max")  # only these see a sign
    },
    **each(
        {
            "atomic exchange <T>": "atomicExch((<T>*){0}, {1})",
            "compare_exchange <T>": "atomicCAS((<T>*){0}, {1}, {2})",
            "atomic_load <T>": "(*(volatile <T>*){0})",
            "atomic_store <T>": "(*(volatile <T>*){0} = {1})",
        },
        T=["u32", "u64"],
    ),
    "atomic add f32": "atomicAdd((float*){0}, {1})",
    "atomic add f64": "atomicAdd((double*){0}, {1})",
    # The vendors' own functions, where they document at most 2 ULP.
    **each(
        {"math <F> f32": "<F>f({0})", "math <F> f64": "<F>({0})"},
        F=["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tanh", "erf"],
    ),
    **each({"math <F> f32 fast": "__<F>f({0})"}, F=["exp", "log", "log2", "log10"]),
}


def _ptx(name: str, signature: str, body: str) -> _Helpers:
    """A helper that only NVIDIA's compilers can read."""
    result, _, params = signature.partition(" ")
    return {name: f"#ifdef __CUDACC__\n{FUNCTION} {result} {name}{params} {{ {body} }}\n#endif"}


def _unary(name: str, instruction: str, result: str = "float", operand: str = "float") -> _Helpers:
    out, in_ = ("f" if type_ == "float" else "h" for type_ in (result, operand))
    body = f'{result} y; asm("{instruction} %0, %1;" : "={out}"(y) : "{in_}"(x)); return y;'
    return _ptx(name, f"{result} ({operand} x)", body)


# The PTX type and the constraint of each type that can bypass the caches.
_STREAMED = {"f32": "ff", "f64": "fd", "i32": "br", "u32": "br", "i64": "bl", "u64": "bl"}


def _streaming(name: str) -> _Helpers:
    kind, register = _STREAMED[name][0], _STREAMED[name][1]
    spelt, how = {"f32": "float", "f64": "double"}.get(name, name), f"global.cs.{kind}{name[1:]}"
    load = f'asm volatile("ld.{how} %0, [%1];" : "={register}"(x) : "l"(p) : "memory");'
    store = f'asm volatile("st.{how} [%0], %1;" :: "l"(p), "{register}"(x) : "memory");'
    load = f"{spelt} x; {load} return x;"
    return {
        **_ptx(f"lw_load_streaming_{name}", f"{spelt} (const void* p)", load),
        **_ptx(f"lw_store_streaming_{name}", f"void (void* p, {spelt} x)", store),
    }


_HELPERS = {
    **_unary("lw_f16_to_f32", "cvt.f32.f16", operand="u16"),
    **_unary("lw_f32_to_f16", "cvt.rn.f16.f32", result="u16"),
    **_unary("lw_fast_sqrt", "sqrt.approx.ftz.f32"),
    **_unary("lw_fast_rsqrt", "rsqrt.approx.ftz.f32"),
    **_unary("lw_fast_reciprocal", "rcp.approx.ftz.f32"),
    **{name: text for type_ in _STREAMED for name, text in _streaming(type_).items()},
}

_ALL_LANES = "0xffffffffU"
_OWN = {
    "convert f16 f32": "lw_f16_to_f32({0})",
    "convert f32 f16": "lw_f32_to_f16({0})",
    "sqrt f32 fast": "lw_fast_sqrt({0})",
    "rsqrt f32 fast": "lw_fast_rsqrt({0})",
    "div f32 fast": "({0} * lw_fast_reciprocal({1}))",
    **each(
        {
            "load streaming <T>": "lw_load_streaming_<T>({0})",
            "store streaming <T>": "lw_store_streaming_<T>({0}, {1})",
        },
        T=[*_STREAMED],
    ),
    "warp_barrier": f"__syncwarp({_ALL_LANES})",
    "ballot bool": f"((u64)__ballot_sync({_ALL_LANES}, {{0}}))",
    "shuffle u32": f"__shfl_sync({_ALL_LANES}, {{0}}, (i32){{1}})",
}
_SINCE_SM_80 = {
    **each(
        {"warp_reduce <C> <T>": f"__reduce_<C>_sync({_ALL_LANES}, {{0}})"},
        C=["add", "min", "max"],
        T=["i32", "u32"],
    ),
    **each(
        {"warp_reduce <C> u32": f"__reduce_<C>_sync({_ALL_LANES}, {{0}})"}, C=["and", "or", "xor"]
    ),
}


def _heading(words: Sequence[Word], entry: Entry, _: GpuTarget) -> Heading:
    layout = entry.layout
    bounds = f"__launch_bounds__({math.prod(layout.group)}) " if layout.group else ""
    before = struct_of(words, offsets=False)
    before.append(f'extern "C" __global__ void {bounds}{SYMBOL}(const Arguments arguments)')
    first = ["extern __shared__ __attribute__((aligned(16))) u8 region[];"] if layout.shared else []
    for number in layout.words:
        name, type_, is_pointer = words[number]
        value, alignment = f"arguments.{name}", entry.alignments.get(number, 1)
        if is_pointer and alignment > 1:  # so that neighbouring accesses can be merged
            value = f"({type_})__builtin_assume_aligned({value}, {alignment})"
        first.append(f"{type_} const {name} = {value};")
    return before, first


# What HIP has too.
LANGUAGE = Dialect(
    preamble=[],
    heading=_heading,
    long="long long",
    function=FUNCTION,
    spaces=dict.fromkeys((GLOBAL, SHARED, PRIVATE, CONSTANT), ""),
    # Tables are in global memory, since `__constant__` is slow where lanes read different items.
    storage={
        PRIVATE: "__attribute__((aligned(16))) u8 {name}[{size}]",
        SHARED: "__shared__ __attribute__((aligned(16))) u8 {name}[{size}]",
        CONSTANT: "static __device__ const {type} {name}[{size}] __attribute__((aligned(16)))",
    },
    intrinsics=COMMON,
)


@functools.cache
def dialect(target: GpuTarget) -> Dialect:
    capability = int("".join(filter(str.isdigit, target.arch)))
    return replace(
        LANGUAGE,
        preamble=["// Compile with --fmad=false."],
        intrinsics={**COMMON, **_OWN, **(_SINCE_SM_80 if capability >= 80 else {})},
        helpers=_HELPERS,
        static_shared=48 * 1024,
        flushing_adds=True,
    )
