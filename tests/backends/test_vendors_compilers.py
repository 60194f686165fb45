"""Generated source through NVRTC and hipRTC, which need no GPU."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.targets import named
from lanewise.toolchains import build
from tests import shim
from tests.backends.extra_kernels import algorithms, every_intrinsic
from tests.backends.support import FAMILIES, cases_of, program, run, sources, together
from tests.harness import devices

pytestmark = pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")

TOOLS = {"cuda": "nvrtc", "rocm": "hiprtc"}
CUDA = ("cuda:sm_75", "cuda:sm_90")
ROCM = ("rocm:gfx90a", "rocm:gfx1100", "rocm:gfx942", "rocm:gfx1201")


def present(name):
    target = named(*name.split(":"))
    try:
        build.version(target.kind)
    except lw.DeviceError as error:
        devices.require(TOOLS[target.kind], str(error))
    return target


def assert_compiles(texts, target):
    unit, symbols = together(texts)
    binary = build.build(unit, target)
    assert symbols
    assert binary.startswith(b"\x7fELF")
    assert [symbol for symbol in symbols if symbol.encode() not in binary] == []


# The families are dealt out to a vendor's architectures, and a family's cases to the two vendors,
# whose dialects differ in little but their tables. All of each would take too long.
@pytest.mark.parametrize(
    ("family", "name"),
    [(f, names[k % len(names)]) for names in (CUDA, ROCM) for k, f in enumerate(FAMILIES)],
)
def test_a_family_compiles(family, name):
    target = present(name)
    cases = cases_of(family)
    assert_compiles(sources(cases[name in ROCM :: 2] or cases, target), target)


@pytest.mark.parametrize("name", [*CUDA, *ROCM])
def test_every_intrinsic_compiles(name):
    target = present(name)
    assert_compiles([every_intrinsic(target)], target)


@pytest.mark.parametrize(
    ("name", "stand_in"), [("cuda:sm_90", "cuda-shim"), ("rocm:gfx942", "rocm64-shim")]
)
def test_the_algorithms_compile(name, stand_in):
    target = present(name)
    kernels = shim.rehearse(devices.present(stand_in), algorithms(50_000).values())
    assert len(kernels) >= len(algorithms(0))
    assert_compiles([kernel.source for kernel in kernels], target)


def _amd_listing(function, *arguments, tmp_path, **options):
    present("rocm:gfx90a")
    objdump = program("llvm-objdump-15", "clang", "llvm-15")
    path = tmp_path / "kernel.o"
    path.write_bytes(
        lw.kernel(**options)(function).compile(*arguments, target="rocm:gfx90a").binary
    )
    return run(objdump, "--disassemble", path).decode()


def test_amds_compiler_rounds_each_operation_under_exact_math(tmp_path):
    def narrow(x, halves):
        i = lw.index()
        halves[i] = x[i] * x[i + 1]
        x[i] = x[i] * x[i + 2] + x[i + 3]

    arguments = np.zeros(8, np.float32), np.zeros(8, np.float16)
    listing = _amd_listing(narrow, *arguments, tmp_path=tmp_path, math="exact")
    assert "v_cvt_f16_f32" in listing
    assert not any(fused in listing for fused in ("v_fma", "v_pk_fma", "v_mad_mix", "v_mac_f32"))


def test_hiprtc_names_the_architectures_that_it_knows():
    present("rocm:gfx90a")
    with pytest.raises(lw.DeviceError, match=r"does not know the architecture gfx19ff.*gfx90a"):
        build.build("", named("rocm", "gfx19ff"))


def test_hiprtc_quotes_the_users_line_for_a_bad_snippet():
    present("rocm:gfx90a")

    @lw.native(rocm="no_such_function({x})")
    def odd(x: lw.u32) -> lw.u32:
        return x

    def kernel(x):
        x[0] = odd(x[1])

    compiled = lw.kernel(kernel).compile(np.zeros(2, np.uint32), target="rocm:gfx90a")
    with pytest.raises(lw.CompileError, match=r"test_vendors_compilers.py.*no_such_function"):
        _ = compiled.binary
