"""`lanewise compile`."""

import io
import re
import runpy
import struct
import sys
from pathlib import Path

import pytest

from lanewise.cli import main
from lanewise.compiler import facade
from lanewise.declaration.targets import named_target
from lanewise.ir.parser import parse_module
from lanewise.passes.manager import name_of
from tests.backends.test_vendors_compilers import present
from tests.manual.test_docs import ROOT, examples

SCRIPT = """
import lanewise as lw

@lw.kernel(math="fused")
def saxpy(a: float, x: lw.Array1[lw.f32], y: lw.Array1[lw.f32]):
    i = lw.index()
    y[i] = a * x[i] + y[i]

@lw.kernel(signatures=[(lw.Array1[lw.u8],), (lw.Array1[lw.f64],)])
def mean(x):
    x[2] = (x[0] + x[1]) // 2

@lw.kernel(group=2048)
def crowded(x: lw.Array1[lw.i32]):
    x[lw.group.thread()] = 1

@lw.kernel
def broken(x: lw.Array1[lw.i32]):
    x[0] = missing

@lw.kernel
def bare(x):
    x[0] = 1
"""
SAXPY = "script.py:saxpy"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives what the command prints, or its errors if `status` is not 0."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "script", raising=False)
    Path("script.py").write_text(SCRIPT)

    def run(*arguments, status=0):
        assert main(["compile", *arguments]) == status
        printed = capsys.readouterr()
        run.errors = printed.err
        return printed.err if status else printed.out

    yield run
    sys.modules.pop("script", None)


@pytest.mark.parametrize("stage", ["frontend", "portable", "optimised", "lowered"])
def test_the_ir_of_each_stage_is_read_back(run, stage):
    run(SAXPY, "--stage", stage, "-o", "k.ir")
    text = Path("k.ir").read_text()
    assert parse_module(text).origin[:2] == ("saxpy", stage)
    assert run("k.ir", "--stage", stage) == text
    assert (run(SAXPY) == text) == (stage == "optimised")


@pytest.mark.parametrize(
    ("target", "mark"),
    [
        ("cpu:neon", " x float>"),
        ("cuda:sm_90", "__global__"),
        ("rocm:gfx1100", "__global__"),
        ("opencl", "kernel void"),
        ("metal", "[[buffer("),
        ("spirv", "spir_kernel"),
    ],
)
def test_source_for_any_target_is_the_same_from_python_and_from_text(run, target, mark):
    source = run(SAXPY, "--target", target, "--emit", "source")
    assert mark in source
    for stage in ("frontend", "portable"):
        run(SAXPY, "--stage", stage, "-o", "k.ir")
        assert run("k.ir", "--target", target, "--emit", "source") == source


@pytest.mark.parametrize(
    ("target", "instruction", "machine"),
    [
        ("cpu:avx512", r"vfmadd\w+\s.*%zmm", 62),
        ("cpu:neon", r"fmla\s+v\d+\.4s", 183),
        ("cuda:sm_90", r"fma\.rn\.f32", 190),
        ("rocm:gfx942", r"(?s)v_fmac?_f32.*s_endpgm", 224),
        ("spirv", r"OpEntryPoint Kernel", None),
    ],
)
def test_assembly_and_binaries(run, target, instruction, machine):
    if target.startswith(("cuda", "rocm")):
        present(target)
    assert re.search(instruction, run(SAXPY, "--target", target, "--emit", "asm"))
    assert run(SAXPY, "--target", target, "--emit", "binary", "-o", "k.bin") == ""
    binary = Path("k.bin").read_bytes()
    if machine is None:
        assert binary.startswith(struct.pack("<I", 0x07230203))
    elif sys.platform == "linux":
        assert struct.unpack_from("<4s14xH", binary) == (b"\x7fELF", machine)


def test_the_default_target_is_this_processor(run):
    compiled = runpy.run_path(str(Path("script.py").resolve()))["saxpy"].compile()
    assert run(SAXPY, "--emit", "source") == compiled.source


def test_the_general_variant_reads_the_strides(run):
    assert run(SAXPY).count("%x_stride0") == 1
    assert run(SAXPY, "--general").count("%x_stride0") == 2


def test_stats_count_operations_and_time_passes(run):
    counts, times = (
        {row.split()[0]: row.split()[1:] for row in table.splitlines()}
        for table in run(SAXPY, "--emit", "stats").split("\n\n")
    )
    assert counts.pop("operation") == ["frontend", "portable", "optimised", "lowered"]
    assert (counts["load"][0], counts["store"][0], counts["check"][:3]) == (
        "2",
        "1",
        ["3", "3", "2"],
    )
    totals = counts.pop("total")
    assert [str(sum(map(int, column))) for column in zip(*counts.values(), strict=True)] == totals
    assert {"frontend", "inline_calls", "fold_ranges", "choose_lanes", "write"} < times.keys()
    assert 0 < float(times["frontend"][0]) < float(times["total"][0])


def test_chosen_passes_run_on_standard_input(run, monkeypatch):
    body = "%a: i32 = add i32(2), i32(3)\n%b: i32 = load %p\nstore %p, %a\nreturn"
    text = (
        f'lanewise-ir 1\nmodule {{"inputs": [["p", 0, 4]]}}\nfunction @f(%p: global) {{\n{body}\n}}'
    )

    def after(passes, *more):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return run("-", "--passes", passes, *more)

    assert re.search(r"load %p\n  store %p, i32\(5\)", after("simplify"))
    assert re.search(r"\{\n  store %p, i32\(5\)", after("simplify, eliminate_dead_code"))
    assert re.search(r"\nload +1 +0\n", after("eliminate_dead_code", "--emit", "stats"))
    assert parse_module(after("specialise")).origin.stage == "optimised"


def test_chosen_passes_run_on_a_kernel(run):
    assert run(SAXPY, "--passes", "simplify").count("  check ") == 3
    assert (
        run(SAXPY, "--stage", "portable", "--passes", "specialise,fold_ranges").count("  check ")
        == 2
    )


def test_several_signatures(run):
    text = run("script.py:mean")
    assert re.findall(r"# Signature (\d) of 2|: (u8|f64) = load", text)[::3] == [
        ("1", ""),
        ("2", ""),
    ]
    assert run.errors.startswith("lanewise: warning:") and "line 11" in run.errors
    assert run("script.py:mean", "-o", "m.ir").split() == ["m.1.ir", "m.2.ir"]
    assert "u8 = load" in Path("m.1.ir").read_text()
    assert run("script.py:mean", "--signature", "2") == Path("m.2.ir").read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ir_as_windows_saves_it(run, encoding):
    text = run(SAXPY, "--stage", "portable")
    Path("k.ir").write_text(text, encoding=encoding, newline="\r\n")
    assert run("k.ir", "--stage", "portable") == text


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (f"{SAXPY} --target cdua:sm_90", "Did you mean 'cuda:sm_90'?"),
        (f"{SAXPY} --target cpu:avx51", "Did you mean 'cpu:avx512'?"),
        (f"{SAXPY} --target neon", "Did you mean 'cpu:neon'?"),
        (f"{SAXPY} --target hip", "Did you mean 'rocm'?"),
        (f"{SAXPY} --passes simplfy", "Did you mean 'simplify'?"),
        (f"{SAXPY} --passes converge_warps", "this target has no pass"),
        (
            f"{SAXPY} --target cuda --passes read_words,split_unaligned,add_header,specialise",
            "failed",
        ),
        (f"{SAXPY} --emit asm --stage portable", "go with --emit ir or stats"),
        (f"{SAXPY} --emit asm --target metal", "shows no assembly"),
        (f"{SAXPY} --signature 2", "the kernel has 1"),
        (f"{SAXPY} -o script.py", "which is the input"),
        (f"{SAXPY} -o .", "which is a folder"),
        (f"{SAXPY} -o nowhere/k.ir", "cannot write nowhere/k.ir"),
        ("script.py:mean --emit binary", "give -o PATH, or --signature N"),
        ("script.py:mean --target metal -o kept", "has no doubles"),
        ("script.py:crowded --target cuda:sm_90", "1024"),
        ("script.py:broken -o kept", 'script.py", line 19'),
        ("script.py:bare", "annotate each parameter"),
        ("script.py:saxpi", "Did you mean 'saxpy'?"),
        ("script.py", "name a kernel"),
        ("absent.ir", "there is no file absent.ir"),
        (".", "cannot read ."),
        ("kept", "kept is not valid IR: line 1: expected 'lanewise-ir'"),
        ("picture", "picture is not text"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(run, arguments, complaint):
    Path("kept").write_text("earlier")
    Path("picture").write_bytes(b"\x89PNG\r\n")
    assert complaint in run(*arguments.split(), status=1)
    assert (Path("kept").read_text(), Path("script.py").read_text()) == ("earlier", SCRIPT)
    assert not [*Path().glob("kept?*"), *Path().glob(".lanewise*")]


def test_the_manuals_commands_and_ir(run):
    tools = ROOT / "docs" / "tools.md"
    Path("blas.py").write_text(examples(tools)[0])
    commands = re.findall(r"(?m)^lanewise compile (.*)", tools.read_text(encoding="utf-8"))
    assert len(commands) > 3
    for words in map(str.split, commands):
        assert run(*words) or Path(words[-1]).read_bytes()
    page = (ROOT / "docs" / "ir.md").read_text(encoding="utf-8")
    Path("clip.ir").write_text(re.search(r"(?s)```text\n(.*?)```", page)[1])
    assert '#line 6 "clip.py"' in run("clip.ir", "--emit", "source", "--target", "cuda:sm_90")


def test_ir_cannot_go_back_a_stage(run):
    run(SAXPY, "-o", "k.ir")
    assert "comes after 'portable'" in run("k.ir", "--stage", "portable", status=1)
    assert 'Use the stage "portable"' in run("k.ir", "--emit", "source", status=1)


@pytest.mark.parametrize("target", ["cpu:avx2", "metal"])
def test_passes_go_on_from_printed_ir(run, target):
    run(SAXPY, "--target", target, "-o", "step.ir")
    for step in facade.back_end_for(named_target(target)).pipeline:
        Path("step.ir").write_text(run("step.ir", "--target", target, "--passes", name_of(step)))
    assert Path("step.ir").read_text() == run(SAXPY, "--target", target, "--stage", "lowered")
