"""Every registered kernel makes a valid SPIR-V module, which belongs to no vendor."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.toolchains import build
from tests.backends.spirv.support import TARGETS, run, save_kernel, save_module, tool
from tests.families import CASES
from tests.fuzz import inputs
from tests.fuzz.group_program import generate_groups
from tests.fuzz.modules import loaded
from tests.fuzz.program import generate

# What every 64-bit OpenCL driver with SPIR-V has, and what `cl_khr_fp64` and its atomics add.
PLAIN = {"Addresses", "Kernel", "Linkage", "Int8", "Int16", "Int64", "Float16Buffer"}
PLAIN |= {"Float64", "Int64Atomics"}
CAPABILITIES = {
    "plain": PLAIN,
    "extended": PLAIN
    | {"GroupNonUniform", "GroupNonUniformBallot", "GroupNonUniformShuffle", "SubgroupDispatch"}
    | {"AtomicFloat32AddEXT", "AtomicFloat64AddEXT"},
}
EXTENSIONS = {"plain": set(), "extended": {"SPV_EXT_shader_atomic_float_add"}}
COOPERATIVE = ("atomics", "divergence", "group", "warp")
# A variant of each kernel, and every one where types matter most.
ONE_OF_EACH = [*{(c.function, c.family == "convert" and c.name): c for c in CASES}.values()]


def with_targets(cases):
    """Only where threads cooperate can the two targets' modules differ."""
    return [
        pytest.param(case, target, id=f"{case.name}-{target}")
        for case in cases
        for target in ("extended", "plain")[: 1 + (case.family in COOPERATIVE)]
    ]


@pytest.mark.parametrize(("case", "target"), with_targets(ONE_OF_EACH))
def test_a_module_is_valid_and_asks_for_nothing_of_a_vendors(case, target, tmp_path):
    validator, disassembler = tool("spirv-val"), tool("spirv-dis")
    path = save_module(case, target, tmp_path)
    run(validator, path)
    text = run(disassembler, path)
    assert set(re.findall(r"OpCapability (\w+)", text)) <= CAPABILITIES[target]
    assert set(re.findall(r'OpExtension "(\w+)"', text)) <= EXTENSIONS[target]
    assert set(re.findall(r'OpExtInstImport "(.*)"', text)) <= {"OpenCL.std"}
    imports = re.findall(r'LinkageAttributes "(.*)" Import', text)
    assert all(name.startswith("__spirv_BuiltIn") for name in imports)
    assert "ContractionOff" in text
    assert "FPFastMathMode" not in text
    assert "; Version: 1.0" in text or "SubgroupSize 32" in text


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("make", [generate, generate_groups])
def test_a_random_kernel_makes_a_valid_module(make, seed, tmp_path):
    validator, program = tool("spirv-val"), make(seed)
    arguments, _ = inputs.build(program.parameters())
    with loaded(program.source(), tmp_path) as module:
        kernel = lw.kernel(**program.options)(module.kernel)
        run(validator, save_kernel(kernel, arguments.values(), [*TARGETS][seed % 2], tmp_path))


def test_so_does_narrowing_and_then_widening_to_a_third_width(tmp_path):
    @lw.kernel
    def convert(x, shorts, words, longs):
        i = lw.index()
        shorts[i], words[i], longs[i] = lw.u8(x[i]), lw.u16(x[i]), lw.u8(lw.u32(x[i]))
        words[i + 1], longs[i + 1] = lw.i8(x[i]), lw.i16(lw.i32(x[i]))

    arrays = [np.zeros(2, cls) for cls in (lw.i64, lw.i16, lw.u32, lw.i64)]
    run(tool("spirv-val"), save_kernel(convert, arrays, "plain", tmp_path))


# The last case of each family, and those that use what no other does.
SAMPLE = [*{case.family: case for case in CASES}.values()]
SAMPLE += [
    next(case for case in CASES if case.name == name)
    for name in (
        "arithmetic-integers-int64",
        "atomics-old_values-float64",
        "builtins-library_functions-float32",
        "half_floats-conversions-float16",
        "spaces-several_tables",
        "spaces-one_function_on_three_spaces",
        "shared_memory-two_arrays_sized_by_arguments",
    )
]


@pytest.mark.parametrize(("case", "target"), with_targets(SAMPLE))
def test_the_same_module_lowers_for_nvidia_and_amd(case, target, tmp_path):
    translator, ptxas, lld = tool("llvm-spirv"), tool("ptxas"), tool("ld.lld")
    path = save_module(case, target, tmp_path).with_suffix
    run(translator, "-r", "--spirv-target-env=SPV-IR", path(".spv"), "-o", path(".bc"))
    run(sys.executable, Path(__file__).with_name("retarget.py"), path(".bc"))
    run(ptxas, "-arch=sm_80", "-O1", path(".ptx"), "-o", path(".cubin"))
    run(lld, "-shared", "--no-undefined", path(".o"), "-o", path(".hsaco"))
    (symbol,) = re.findall(r"\.entry (\w+)", path(".ptx").read_text())
    assert symbol.encode() in path(".spv").read_bytes()
    assert symbol.encode() in path(".cubin").read_bytes()
    assert f"{symbol}.kd".encode() in path(".hsaco").read_bytes()


def test_a_single_precision_kernel_does_not_ask_for_doubles(tmp_path):
    @lw.kernel
    def scale(factor: float, bits, x):
        i = lw.index()
        x[i] = lw.f32(bits[i]) * factor + np.sqrt(x[i]) * 0.1 + np.tanh(x[i])

    path = tmp_path / "module.spv"
    compiled = scale.compile(0.5, np.ones(9, lw.u32), np.ones(9, lw.f32), target="spirv")
    path.write_bytes(compiled.binary)
    text = run(tool("spirv-dis"), path)
    assert "OpTypeFloat 32" in text
    assert "Float64" not in text


HEADING = 'target triple = "spirv64v1.0-unknown-unknown"\n'
KERNEL = "define spir_kernel void @k(ptr addrspace(1) %p) {{\n{}\nret void\n}}"


@pytest.mark.parametrize(
    "body",
    [
        "nonsense",
        "%v = load i128, ptr addrspace(1) %p\n%w = mul i128 %v, %v\n"
        "store i128 %w, ptr addrspace(1) %p",
    ],
    ids=["refused", "fatal"],
)
def test_what_llvm_cannot_translate_is_an_error_and_the_next_module_is_built(body):
    with pytest.raises(lw.CompileError):
        build.build(HEADING + KERNEL.format(body), TARGETS["plain"])
    binary = build.build(HEADING + KERNEL.format(f"; after {body!r}"), TARGETS["plain"])
    assert binary[:4] == (0x07230203).to_bytes(4, sys.byteorder)
