"""C and C++ programs link an exported library, and get the right results and errors."""

import os
import re
import shutil
import sys

import pytest

from lanewise.abi import cpu_target
from lanewise.devices import threads
from tests.backends.support import program, run
from tests.export.support import CHECKS_OUTPUT, PROJECTS, STRICT, build, export, output_of, write

LEVELS = ["baseline", "avx2", "avx512"]


def runs_here(level):
    return all(
        cpu_target.native().has(name[1:]) for name in cpu_target.level(level).features.split(",")
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return export(PROJECTS / "sample.py", tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="module")
def process(folder):
    run(
        "cc", *STRICT, f"-I{folder}", PROJECTS / "process.c", "-pthread", "-ldl", "-o", folder / "p"
    )
    return folder / "p", folder / "libsample.so"


@pytest.mark.parametrize("library", ["libsample.a", "libsample.so"])
def test_a_c_program_at_each_level(folder, library, tmp_path):
    checks = build("checks.c", folder / library, tmp_path / "checks", f"-Wl,-rpath,{folder}")
    for level in ["", *filter(runs_here, LEVELS)]:
        assert output_of(checks, LANEWISE_CPU=level, LANEWISE_THREADS="3") == CHECKS_OUTPUT


def test_the_same_program_for_aarch64_under_qemu(tmp_path):
    qemu = program("qemu-aarch64", "qemu", "qemu-user")
    gcc = program("aarch64-linux-gnu-gcc", "qemu", "gcc-aarch64-linux-gnu")
    export(PROJECTS / "sample.py", tmp_path, "--target", "cpu:neon")
    system = os.path.join(os.path.dirname(run(gcc, "-print-file-name=libc.so.6").decode()), "..")
    for library in ("libsample.a", "libsample.so"):
        options = f"-Wl,-rpath,{tmp_path}", "-DLONG=200003"
        checks = build("checks.c", tmp_path / library, tmp_path / "checks", *options, cc=gcc)
        assert output_of(qemu, "-L", system, checks, LANEWISE_THREADS="3") == CHECKS_OUTPUT


def test_a_cmake_project_in_cpp_with_two_libraries_that_were_moved(folder, tmp_path):
    cmake = program("cmake", "cmake", "cmake")
    shutil.copy(PROJECTS / "sample.py", tmp_path / "sampled.py")
    more = """
        from sampled import saxpy

        @lw.kernel(signatures=[(np.zeros(9, [("tag", "u1"), ("class", "f8")]),)])
        def last_error(a):
            a["class"][lw.index()] *= a[lw.index()].tag
    """
    export(write(tmp_path / "2-more.py", more), tmp_path / "out", "--target", "cpu:baseline")
    moved = (tmp_path / "out").rename(tmp_path / "a moved folder")
    run(cmake, "-S", PROJECTS, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={folder};{moved}")
    run(cmake, "--build", tmp_path / "b")
    expected = "10 10\n65532.5\n18 2.5 13.5\n1 [IndexError: index 200000] []\n"
    for kind in ("static", "shared"):
        assert output_of(tmp_path / "b" / f"{kind}_user") == expected


@pytest.mark.parametrize(
    ("compiler", "standard"),
    [("cc", "c99"), ("cc", "gnu2x"), ("g++", "c++98"), ("g++", "gnu++20"), ("clang-15", "c++17")],
)
def test_the_header_is_clean_after_the_systems(folder, compiler, standard):
    names = ["errno", "math", "stdio", "stdlib", *["complex"] * ("+" not in standard), "sample"]
    text = "".join(f"#include <{name}.h>\n" for name in names) + "#include <sample.h>\n"
    flags = f"-std={standard}", *STRICT, "-Wconversion", "-Wshadow", "-fsyntax-only", f"-I{folder}"
    language = "-xc++" if "+" in standard else "-xc"
    tool = program(compiler, "clang" if "clang" in compiler else "cc", compiler)
    assert run(tool, *flags, language, "-", input=text.encode()) == b""


def test_every_symbol_has_the_librarys_name_and_only_the_headers_are_shown(folder):
    def symbols(*arguments):
        lines = run("nm", "--defined-only", *arguments).decode().splitlines()
        return {line.split()[2] for line in lines if len(line.split()) == 3}

    shown, header = symbols("-D", folder / "libsample.so"), (folder / "sample.h").read_text()
    assert "sample_saxpy" in shown and "private" not in header
    assert all(f"{name}(" in header for name in shown)
    assert all(name.endswith("__sample") for name in symbols("-g", folder / "libsample.a") - shown)
    assert os.fsencode(PROJECTS) not in (folder / "libsample.so").read_bytes()


def test_the_level_follows_the_processor_and_the_variant_the_arguments(folder, tmp_path):
    levels = [*LEVELS, "avx2_amd"]
    spies = [f"-Wl,--wrap=lwi_sample_saxpy_{level}_{k}__sample" for level in levels for k in (0, 1)]
    choices = build("choices.c", folder / "libsample.a", tmp_path / "choices", *spies)

    def chosen(level):
        return f"{level} fast\n{level} general\n{level} general\n"

    assert output_of(choices).replace("_amd", "") == chosen([*filter(runs_here, LEVELS)][-1])
    assert output_of(choices, LANEWISE_CPU="baseline") == chosen("baseline")
    qemu = program("qemu-x86_64", "qemu", "qemu-user"), "-cpu"
    for vendor, level in (("GenuineIntel", "avx2"), ("AuthenticAMD", "avx2_amd")):
        assert output_of(*qemu, f"max,-avx512f,vendor={vendor}", choices) == chosen(level)
    for processor in ("qemu64", "max,-bmi2", "max,-xsave"):
        assert output_of(*qemu, processor, choices) == chosen("baseline")
    refusal = "LANEWISE_CPU is avx2, which this processor or this library lacks\n"
    assert output_of(*qemu, "qemu64", choices, LANEWISE_CPU="avx2") == 3 * refusal


@pytest.mark.parametrize("scenario", ["callers", "forks", "unloading"])
def test_life_in_a_process(process, scenario):
    assert output_of(*process, scenario, LANEWISE_THREADS="3") == f"{scenario} done\n"


def test_the_number_of_threads(process, monkeypatch):
    monkeypatch.delenv("LANEWISE_THREADS", raising=False)
    monkeypatch.setattr(threads, "_chosen", None)
    usual = threads.count()
    assert output_of(*process, "settings").split()[:2] == [str(usual), str(max(usual, 5))]
    assert output_of(*process, "settings", LANEWISE_THREADS=" 4 ").split()[:2] == ["4", "5"]
    for bad in ("0", "1025", "2x", "many"):
        complaint = f"LANEWISE_THREADS must be a whole number from 1 to 1024, not '{bad}'\n"
        assert output_of(*process, "settings", LANEWISE_THREADS=bad).startswith(complaint)


def test_the_manuals_example(tmp_path):
    page = (PROJECTS.parents[2] / "docs/export.md").read_text(encoding="utf-8")
    python, c, commands, shown = (
        re.search(rf"^```{kind}\n(.*?)^```", page, re.S | re.M)[1]
        for kind in ("python", "c", "sh", "text")
    )
    (tmp_path / "blas.py").write_text(python, encoding="utf-8")
    (tmp_path / "main.c").write_text(c, encoding="utf-8")
    script = f'lanewise() {{ "{sys.executable}" -m lanewise "$@" >/dev/null; }}\n{commands}'
    assert run("bash", "-ec", script, cwd=tmp_path).decode() == shown
