"""What `lanewise export` names its functions, what it refuses, and what it leaves behind."""

import ctypes
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi import cpu_target, extents
from lanewise.abi.facts import WIDE, implies
from lanewise.backends.cpu import llvm
from lanewise.cli import main
from lanewise.export.library import RUNTIME
from lanewise.export.names import Namespace, library_names
from lanewise.launcher.standalone import standalone_source
from tests.backends.support import run
from tests.export.support import STRICT, export, output_of, write

QUICK = ("--target", "cpu:baseline")
GOOD = """
    TABLE, OTHER = np.arange(5), np.ones(3)

    @lw.kernel
    def fill(a: lw.Array1[lw.i32]):
        a[lw.index()] = TABLE[lw.index()] + OTHER[0]
"""
KERNEL = "@lw.kernel\ndef k({}):\n    {}\n"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    return export(write(folder / "mine.py", GOOD), folder / "out" / "deeper", *QUICK)


def test_another_checkout_gives_the_same_bytes(earlier, tmp_path):
    assert sorted(contents(earlier)) == ["libmine.a", "libmine.so", "mine.h", "mineConfig.cmake"]
    again = export(write(tmp_path / "mine.py", GOOD), tmp_path / "out", *QUICK)
    assert contents(again) == contents(earlier)


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        (KERNEL.format("a: int", "hex(a)"), QUICK, 'mine.py", line 6, in k'),
        (KERNEL.format("a", "pass"), QUICK, "begin its name with an underscore"),
        (KERNEL.format("a: lw.Const[int]", "pass"), QUICK, "'a' has no value"),
        (KERNEL.format("a: float", "print(f'{a:.2000f}')"), QUICK, "the format '.2000f'"),
        (
            "E = enum.Enum('E', {'A': 'a', 'B': 'b'})\n" + KERNEL.format("e: E", "print(e)"),
            QUICK,
            "'e' is a member of E, whose values are not all ints",
        ),
        ("@lw.kernel(group=2048)\ndef k(): pass", QUICK, "2048 threads is too large"),
        ("def k(): pass", QUICK, "has no public kernel"),
        ("__all__ = []\n" + KERNEL.format("", "pass"), QUICK, "has no kernel in its __all__"),
        ("1 / 0", QUICK, "ZeroDivisionError"),
        (GOOD, ("--target", "cdua"), "Did you mean 'cuda'?"),
        (GOOD, ("--target", "cpu:avx"), "Did you mean 'cpu:avx2'?"),
        (GOOD, ("--target", "metal"), "either cpu or cuda, not metal"),
        (GOOD, ("--target", "cpu", "--target", "cuda"), "a --name of its own"),
        (GOOD, ("--target", "cpu:neon,cpu:avx2"), "one architecture"),
        (GOOD, ("--name", "../up"), "--name must be a letter"),
        (GOOD, ("--name", "math"), "would hide the system's own"),
    ],
)
def test_a_mistake_is_named_and_the_earlier_output_is_whole(
    earlier, tmp_path, capsys, text, options, complaint
):
    before, file = contents(earlier), write(tmp_path / "mine.py", text)
    assert main(["export", str(file), "-o", str(earlier), *options]) == 1
    assert complaint in capsys.readouterr().err
    assert contents(earlier) == before


@pytest.mark.parametrize(
    ("variables", "options", "complaint"),
    [
        ({"PATH": ""}, (), "needs a C compiler, such as gcc or clang, but cc was not found"),
        ({"PATH": ""}, ("--target", "cpu:neon"), "aarch64-linux-gnu-gcc was not found"),
        ({"CC": "no-such-cc -O1"}, (), "CC is 'no-such-cc -O1', but there is no such program"),
        ({"CC": "cc"}, ("--target", "cpu:neon"), "is for aarch64, but"),
        ({"CC": "sh -c 'echo arm64-apple-darwin'"}, (), "compiles for arm64-apple-darwin"),
        ({"CC": "cc -include absent.h"}, QUICK, "absent.h"),
        ({"AR": "false"}, QUICK, "failed with status 1"),
    ],
)
def test_a_missing_or_failing_tool(tmp_path, monkeypatch, capsys, variables, options, complaint):
    monkeypatch.delenv("CC", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    file = write(tmp_path / "mine.py", KERNEL.format("", "pass"))
    assert main(["export", str(file), "-o", str(tmp_path / "out"), *options]) == 1
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_output_that_is_not_a_folder(tmp_path, capsys):
    file = write(tmp_path / "mine.py", GOOD)
    assert main(["export", str(file), "-o", str(file / "out")]) == 1
    assert "mine.py is not a folder" in capsys.readouterr().err


@pytest.mark.needs("cuda-shim")
def test_a_captured_buffer_is_refused(tmp_path, capsys):
    text = "from tests import shim\nB = shim.device('cuda-shim').zeros(3)\n"
    file = write(tmp_path / "mine.py", text + KERNEL.format("", "print(B[0])"))
    assert main(["export", str(file), "-o", str(tmp_path), "--target", "cuda"]) == 1
    assert "it captures B, which is in a device's memory" in capsys.readouterr().err


def test_each_signature_has_a_function_named_by_what_sets_it_apart(tmp_path):
    text = """
        @lw.kernel
        def either(a: lw.Array1[lw.f32] | lw.Array2[lw.f32] | None): pass

        @lw.kernel(signatures=[(min, 0.5), (max, 0.5), (max, -1e-3)])
        def pick(f, edge: lw.Const[float]): pass

        @lw.kernel(signatures=[(np.zeros((9, n), "u1"),) for n in (3, 4)])
        def pixels(a): pass

        @lw.kernel(signatures=[(lw.mat2[lw.f32], 1), (lw.mat2[lw.f64], 1)])
        def straße(m, *rest): pass

        @lw.kernel
        def wraps(a: lw.Array1[lw.u8], bool: bool = True):
            a[0] = (a[1] + a[2]) // 2

        quick = wraps.options(checks=False)
    """
    with pytest.warns(lw.KernelWarning, match="wrap"):
        export(write(tmp_path / "ünï cödé.py", text), tmp_path, *QUICK)
    header = (tmp_path / "uni_code.h").read_text(encoding="utf-8")
    assert re.findall(r"lw_status uni_code_(\w+)\(", header) == [
        *("either_f32_1d", "either_f32_2d", "either_none"),
        *("pick_min_0_5", "pick_max_0_5", "pick_max_m0_001"),
        *("pixels", "strau00dfe_f32", "strau00dfe_f64", "wraps", "quick", "set_threads"),
    ]
    assert "uni_code_mat2_f64 m" in header and "uni_code_tuple_i64 rest" in header
    assert run("g++", *STRICT, "-fsyntax-only", "-xc++", tmp_path / "uni_code.h") == b""


def test_names():
    scope = Namespace(["taken"])
    given = ["new", "new_", "taken", "_Bool", "int8_t", "lw_f16", "M_PI", "café", "cafe", "_", "é2"]
    assert [*map(scope.claim, given)] == [
        *("new_", "new_2", "taken_2", "Bool", "int8_t_", "lw_f16_", "M_PI_"),
        *("cafe", "cafe_2", "v", "e2"),
    ]
    assert [*map(scope.claim, ["_count", "type_", "a__b"])] == ["_count", "type_", "a_b"]
    assert library_names(Path("/a/pack/__init__.py"), None) == ("pack", "pack")
    assert library_names(Path("_my.v2.py"), None) == ("_my.v2", "my_v2")
    assert library_names(Path("math.py"), "our-math") == ("our-math", "our_math")
    for file in ("features.py", "lw.py", "---.py"):
        with pytest.raises(ValueError, match="--name"):
            library_names(Path(file), None)


def test_the_library_has_the_launchers_rule_for_what_facts_imply():
    text = standalone_source(cpu_target.native().triple, with_pool=False)
    code = llvm.Code(llvm.compile_object(text, cpu_target.native()), "lw_implies")
    native = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)(code.address)
    shapes = itertools.product((0, 1, 2, 3, 40), repeat=2)
    sized = [extents.extent_facts(np.zeros(shape)) for shape in shapes]
    sized += [facts & extents.everywhere(extents.SEVERAL) for facts in sized]
    for known, assumed in itertools.product([*range(2 * WIDE), *sized], repeat=2):
        assert native(known, assumed) == implies(known, assumed), (known, assumed)


def test_the_tightest_cgroup_quota_limits_the_threads(tmp_path):
    text = """
        #define _GNU_SOURCE
        #include <inttypes.h>
        #include <stdbool.h>
        #include <stdio.h>
        #include <string.h>
        #define least(a, b) ((a) < (b) ? (a) : (b))
        #define most(a, b) ((a) > (b) ? (a) : (b))
        #define divide_up(a, b) (((a) + (b) - 1) / (b))
        #define LWI_MAX_THREADS 1
        #include "machine.c"
        int main(void) { printf("%d", (int)least(tightest_quota(), 99)); }
    """
    places = f'-DCGROUP_ROOT="{tmp_path}"', f'-DCGROUP_MEMBERSHIP="{tmp_path}/own"'
    run("cc", *places, f"-I{RUNTIME}", "-xc", "-", "-o", tmp_path / "quota", input=text.encode())
    steps = [
        ("own", "0::/a/b\n3:cpuset:/c\n2:cpu,cpuacct:/d\n", 99),
        ("a/b/cpu.max", "max 100000\n", 99),
        ("c/cpu.max", "100000 100000\n", 99),
        ("a/cpu.max", "650000 100000\n", 7),
        ("cpu/d/cpu.cfs_period_us", "1000\n", 7),
        ("cpu/d/cpu.cfs_quota_us", "-1\n", 7),
        ("cpu/d/cpu.cfs_quota_us", "3000\n", 3),
        ("cpu.max", "5 10\n", 1),
    ]
    for name, content, expected in steps:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
        assert output_of(tmp_path / "quota") == str(expected), name
