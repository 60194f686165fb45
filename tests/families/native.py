"""`@lw.native`: each snippet computes what its function's body does."""

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import out


def everywhere(snippet):
    return lw.native(**dict.fromkeys(("cuda", "rocm", "opencl", "metal"), snippet))


@lw.native(
    cuda="__popc({x})", rocm="__popc({x})", opencl="popcount({x})", metal="metal::popcount({x})"
)
def ones(x: lw.u32) -> lw.u32:
    return lw.popcount(x)


@everywhere("{a} ^ {b} * {b}")
def mix(a: lw.u32, b: lw.u32 = 7) -> lw.u32:
    return a ^ b * b


@everywhere("{x} < {limit}")
def is_below(x: lw.f32, limit: lw.f32) -> bool:
    return x < limit


@lw.native(cuda="{x} >> 1")
def halve(x: lw.u8) -> lw.u8:
    return x // 2


@case(lambda d: (*d.pairs(lw.u32), out(lw.u32, 4)))
def snippets_keep_their_operands_together(x, y, result):
    i = lw.index()
    result[0, i] = mix(x[i] | 1, y[i] + 1) * 3
    result[1, i] = mix(b=x[i], a=mix(y[i]))
    result[2, i] = ones(x[i]) + ones(i)
    result[3, i] = halve(x[i])


@case(lambda d: (d.any(lw.u32), out(lw.u32)))
def in_a_helper_and_a_lambda(x, result):
    def twice(function, value):
        return function(function(value))

    result[lw.index()] = twice(mix, x[lw.index()]) + twice(lambda v: mix(v, v), x[0])


@case(lambda d: (d.any(lw.f32), out(lw.i32)))
def in_a_divergent_loop(x, result):
    i, steps = lw.index(), 0
    while steps < 9 and not is_below(x[i], steps * 10):
        steps += 1
    result[i] = steps
