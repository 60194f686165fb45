"""The Metal Shading Language."""

import functools
import math
from collections.abc import Sequence

from lanewise.abi.launches import Header
from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import SYMBOL, Entry
from lanewise.backends.source.dialect import Dialect, Heading, Word, each, struct_of
from lanewise.ir.types import CONSTANT, GLOBAL, PRIVATE, SHARED

# Turning fast math off does not stop contraction.
_PREAMBLE = ["#include <metal_stdlib>", "#pragma METAL fp contract(off)", "#define GLOBAL device"]
_FUNCTION = "static inline"
_SPACES = {GLOBAL: "GLOBAL ", SHARED: "threadgroup ", PRIVATE: "thread ", CONSTANT: "constant "}
_BOTH = "metal::mem_flags::mem_device | metal::mem_flags::mem_threadgroup"
_RELAXED = "metal::memory_order_relaxed"
_WHOLE_DEVICE = "metal::memory_order_seq_cst, metal::thread_scope_device"
_WORDS = ["u32", "u64"]
_AT = "({space}metal::atomic_uint*){0}"
_AT_SIGNED, _AT_FLOAT = _AT.replace("uint", "int"), _AT.replace("uint", "float")

_INTRINSICS = {
    **each({"<F> f32": "metal::<F>({0})"}, F=["floor", "ceil", "trunc", "rint"]),
    "abs f32": "metal::fabs({0})",
    "fma f32": "metal::fma({0}, {1}, {2})",
    "copysign f32": "metal::copysign({0}, {1})",
    "sqrt f32": "metal::precise::sqrt({0})",
    "rsqrt f32 fused": "metal::precise::rsqrt({0})",
    **each({"<F> f32 fast": "metal::fast::<F>({0})"}, F=["sqrt", "rsqrt"]),
    **each({"math <F> f32 fast": "metal::fast::<F>({0})"}, F=["exp", "exp2", "log", "log2"]),
    "div f32 fast": "metal::fast::divide({0}, {1})",
    "bitcast f32 u32": "as_type<u32>({0})",
    "bitcast u32 f32": "as_type<float>({0})",
    "convert f16 f32": "((float)as_type<half>((u16){0}))",
    "convert f32 f16": "as_type<u16>((half){0})",
    **each({"<F> <T>": "metal::<F>({0})"}, F=["popcount", "clz", "ctz"], T=_WORDS),
    **each({"bit_reverse <T>": "metal::reverse_bits({0})"}, T=_WORDS),
    **each({"mulhi <T>": "metal::mulhi({0}, {1})"}, T=["i32", "i64", *_WORDS]),
    **each({"hardware <K>_<A>": "<K>_position.<A>"}, K=["thread", "group", "global"], A="xyz"),
    "shared_region": "((threadgroup u8*)region)",
    "barrier": f"metal::threadgroup_barrier({_BOTH})",
    "fence": "lw_fence()",
    **each(
        {"atomic <A> u32": f"metal::atomic_fetch_<A>_explicit({_AT}, {{1}}, {_RELAXED})"},
        A=["add", "min", "max", "and", "or", "xor"],
    ),
    **each(
        {"atomic <A> i32": f"metal::atomic_fetch_<A>_explicit({_AT_SIGNED}, {{1}}, {_RELAXED})"},
        A=["min", "max"],
    ),
    "atomic add f32": f"metal::atomic_fetch_add_explicit({_AT_FLOAT}, {{1}}, {_RELAXED})",
    "atomic exchange u32": f"metal::atomic_exchange_explicit({_AT}, {{1}}, {_RELAXED})",
    "atomic_store u32": f"metal::atomic_store_explicit({_AT}, {{1}}, {_RELAXED})",
    "atomic_load u32": f"metal::atomic_load_explicit({_AT}, {_RELAXED})",
    "compare_exchange u32": f"lw_compare_exchange({_AT}, {{1}}, {{2}})",
    "warp_barrier": f"metal::simdgroup_barrier({_BOTH})",
    "ballot bool": "((u64)(metal::simd_vote::vote_t)metal::simd_ballot({0}) & 0xffffffffUL)",
    "shuffle u32": "metal::simd_shuffle({0}, (u16){1})",
    **each(
        {
            "warp_reduce add <T>": "metal::simd_sum({0})",
            "warp_reduce min <T>": "metal::simd_min({0})",
            "warp_reduce max <T>": "metal::simd_max({0})",
            "warp_scan add <T>": "metal::simd_prefix_inclusive_sum({0})",
        },
        T=["i32", "u32"],
    ),
}
_HELPERS = {
    # A fence orders only coherent memory between groups. That is slower, so it is not the default.
    "lw_fence": f"""#undef GLOBAL
#define GLOBAL coherent(device) device
{_FUNCTION} void lw_fence() {{ metal::atomic_thread_fence({_BOTH}, {_WHOLE_DEVICE}); }}""",
    # Metal's exchange may fail for no reason, so it is repeated while the value is as expected.
    "lw_compare_exchange": f"""template <typename Pointer>
{_FUNCTION} u32 lw_compare_exchange(Pointer p, u32 expected, u32 value) {{
    u32 seen = expected;
    while (!metal::atomic_compare_exchange_weak_explicit(p, &seen, value, {_RELAXED}, {_RELAXED})
           && seen == expected) {{}}
    return seen;
}}""",
}
_POSITIONS = {
    "thread": "thread_position_in_threadgroup",
    "group": "threadgroup_position_in_grid",
    "global": "thread_position_in_grid",
}


def _value(words: Sequence[Word], buffers: Sequence[int], number: int) -> str:
    """Spell a parameter. An array is reached through the first slot that holds its buffer.

    Metal assumes that no two slots hold one. The top byte of the offset names that slot, or is 0.
    """
    name, _, is_pointer = words[number]
    if not is_pointer:
        return f"arguments.{name}"
    choices = "".join(
        f"arguments.{name} >> 56 == {slot} ? {words[other].name}_buffer : "
        for slot, other in enumerate(buffers[: buffers.index(number)], 1)
        if other != Header.STATUS
    )
    if not choices:
        return f"{name}_buffer + arguments.{name}"
    return f"({choices}{name}_buffer) + (arguments.{name} & 0xffffffffffffffL)"


def _heading(words: Sequence[Word], entry: Entry, _: GpuTarget) -> Heading:
    layout = entry.layout
    params = ["constant Arguments& arguments [[buffer(0)]]"]
    for slot, number in enumerate(layout.buffers, 1):
        params.append(f"{words[number].type} {words[number].name}_buffer [[buffer({slot})]]")
    if layout.shared:
        params.append("threadgroup uint4* region [[threadgroup(0)]]")
    params += [f"uint3 {kind}_position [[{name}]]" for kind, name in _POSITIONS.items()]
    before = struct_of(words, offsets=True)
    if layout.group:
        before.append(f"[[max_total_threads_per_threadgroup({math.prod(layout.group)})]]")
    before.append(f"kernel void {SYMBOL}(" + ",".join(f"\n    {param}" for param in params) + ")")
    first = [
        f"{words[k].type} const {words[k].name} = {_value(words, layout.buffers, k)};"
        for k in layout.words
    ]
    return before, first


@functools.cache
def dialect(_: GpuTarget) -> Dialect:
    return Dialect(
        preamble=_PREAMBLE,
        heading=_heading,
        long="long",
        function=_FUNCTION,
        spaces=_SPACES,
        storage={
            PRIVATE: "u8 {name}[{size}] __attribute__((aligned(16)))",
            SHARED: "threadgroup u8 {name}[{size}] __attribute__((aligned(16)))",
            CONSTANT: "static constant {type} {name}[{size}] __attribute__((aligned(16)))",
        },
        intrinsics=_INTRINSICS,
        helpers=_HELPERS,
    )
