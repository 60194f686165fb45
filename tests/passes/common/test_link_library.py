import math

import lanewise as lw
from lanewise.ir import types
from lanewise.ir.nodes import walk
from tests.compiler.support import stage
from tests.passes.support import (
    CUDA,
    F1,
    find,
    kernel,
    leaves_alone,
    run,
)

PASS = "link_library"


def exponential(math):
    return kernel('%v: f32 = load %x\n%e: f32 = math ["exp"] %v\nstore %y, %e', math=math)


def test_a_cpu_gets_a_function_in_line():
    after = run(PASS, exponential("exact"))
    assert not find(after, "math") and not find(after, "call") and find(after, "mul")


def test_a_gpu_calls_it():
    after = run(PASS, exponential("exact"), CUDA)
    assert not find(after, "math") and len(find(after, "call")) == 1


def test_a_vendors_own_function_serves_where_the_mode_allows():
    assert leaves_alone(PASS, exponential("fast"), CUDA)


def test_a_16_bit_float_is_converted_by_the_hardware_only_if_it_can():
    body = "%v: f16 = load %x\n%wide: f32 = convert %v\nstore %y, %wide"
    assert leaves_alone(PASS, body)
    after = run(PASS, body.replace("f16", "bf16"))
    assert all(op.operands[0].type.name != "bf16" for op in find(after, "convert"))


def test_math_functions_are_inlined_vector_code():
    def wave(x):
        i = lw.index()
        x[i] = math.exp(x[i]) * math.log(x[i]) + math.sin(x[i]) ** x[i]

    compiled = lw.kernel(wave).compile(F1, target="cpu:avx2")
    assert not any(f"{name}f" in compiled._assembly() for name in ("exp", "log", "sin", "pow"))
    assert not any(op.type is types.F64 for op in walk(stage(wave, F1)))
