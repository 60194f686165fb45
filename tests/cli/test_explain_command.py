"""`lanewise explain`."""

import runpy
import subprocess
import sys

import pytest

import lanewise as lw
from lanewise.cli import main

SCRIPT = """\
import lanewise as lw
Floats, SIZE = lw.Array1[lw.f32], 4

def helper(x): ...

@lw.kernel
def pick(x: Floats, at: lw.Array1[lw.i32], out: Floats):
    out[lw.index()] = x[at[lw.index()]]

@lw.kernel(signatures=[(Floats,), (lw.Array1[lw.u8],)])
def clear(x):
    x[lw.index()] = 0

@lw.kernel
def bare(x: Floats, y): ...

@lw.kernel
def vague(x: lw.Array[lw.f32]): ...

@lw.kernel
def constant(x: Floats, n: lw.Const[int]): ...

@lw.kernel(signatures=[(int, int)])
def misfit(x): ...

@lw.kernel
def refused(x: Floats):
    x[0] = len(str(x[0]))

if __name__ == "__main__":
    raise AssertionError("the script ran")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    yield tmp_path
    for name, module in [*sys.modules.items()]:
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.parametrize("target", [None, "cpu:neon", "cuda:sm_90"])
def test_it_prints_what_explain_gives(folder, target, capsys):
    assert main(["explain", "script.py:pick", *(["--target", target] if target else [])]) == 0
    kernel = runpy.run_path(str(folder / "script.py"))["pick"]
    printed = capsys.readouterr().out
    assert printed == kernel.compile(target=target or "cpu").explain() + "\n"
    assert "out[lw.index()] = x[at[lw.index()]]" in printed


def test_each_signature(folder, capsys):
    assert main(["explain", "script.py:clear"]) == 0
    kernel = runpy.run_path(str(folder / "script.py"))["clear"]
    first, second = (kernel.compile(lw.Array1[t]).explain() for t in (lw.f32, lw.u8))
    assert capsys.readouterr().out == f"Signature 1 of 2\n{first}\n\nSignature 2 of 2\n{second}\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("nowhere.py:pick", "there is no file nowhere.py\n"),
        ("nowhere.py", "there is no file nowhere.py\n"),
        (".:pick", ". is a folder"),
        ("script.py", "name a kernel, as in script.py:KERNEL. Its kernels: pick, clear, bare"),
        ("script.py:", "name a kernel"),
        ("script.py:pikc", "script.py has no kernel 'pikc'. Did you mean 'pick'?"),
        ("script.py:zzz", "script.py has no kernel 'zzz'. Its kernels: pick, clear"),
        ("script.py:helper", "'helper' is a plain function, without @lw.kernel"),
        ("script.py:SIZE", "'SIZE' is not a kernel: its type is int"),
        ("script.py:bare", "for 'y'. With no launch to go by, annotate each parameter"),
        ("script.py:vague", "for 'x', an array's type needs a rank"),
        ("script.py:constant", "with a value for each lw.Const"),
        ("script.py:misfit", "takes 1 positional argument but 2 were given"),
        ("script.py:refused", "x[0] = len(str(x[0]))"),
        ("script.py:pick --target vax", "there is no compiler for 'vax'"),
        ("script.py:pick --target cpu:vax", "vax"),
    ],
)
def test_mistakes(arguments, complaint, capsys):
    assert main(["explain", *arguments.split()]) == 1
    out, err = capsys.readouterr()
    assert not out
    assert err.startswith("lanewise: error: ")
    assert complaint in err
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("text", "complaints"),
    [
        (b"x = 1\ny = {}['key']", ["importing bad.py failed", "line 2", "KeyError: 'key'"]),
        (b"import not_installed", ["importing bad.py failed", "No module named 'not_installed'"]),
        (b"def f(:", ["importing bad.py failed", "line 1", "SyntaxError"]),
        (b"\xff\x00", ["importing bad.py failed"]),
        (b"raise SystemExit(0)", ["bad.py exits while it is imported"]),
        (b"", ["bad.py has no kernel 'k'. It has none at its top level"]),
    ],
)
def test_a_file_that_gives_no_kernel(folder, text, complaints, capsys):
    (folder / "bad.py").write_bytes(text)
    before = [*sys.path], [*sys.argv]
    assert main(["explain", "bad.py:k"]) == 1
    err = capsys.readouterr().err
    assert [complaint for complaint in complaints if complaint not in err] == []
    assert "scripts.py" not in err
    assert "importlib" not in err
    assert (sys.path, sys.argv) == before


@pytest.mark.parametrize("name", ["random.py", "__main__.py", "my-script", "a:b.v2.py"])
def test_awkward_file_names(folder, name, capsys):
    (folder / name).write_text(SCRIPT)
    before = sys.modules["random"], sys.modules["__main__"]
    assert main(["explain", f"{name}:pick"]) == 0
    assert "x[at[lw.index()]]" in capsys.readouterr().out
    assert (sys.modules["random"], sys.modules["__main__"]) == before


@pytest.mark.parametrize("name", ["__init__.py", "__main__.py", "part.py"])
def test_a_file_in_a_package(folder, name, capsys):
    (package := folder / "outer" / "inner").mkdir(parents=True)
    for path in (package, package.parent):
        (path / "__init__.py").touch()
    (package.parent / "limits.py").write_text("MOST = 3")
    (package / name).write_text(f"from ..limits import MOST\n{SCRIPT}")
    assert main(["explain", f"outer/inner/{name}:pick"]) == 0
    assert "x[at[lw.index()]]" in capsys.readouterr().out


def test_the_file_finds_its_neighbours_and_its_prints_go_to_stderr(folder):
    (folder / "user.py").write_text("import sys, script\nprint(sys.argv[1:])")
    command = [sys.executable, "-m", "lanewise", "explain", f"{folder}/user.py:script.pick"]
    done = subprocess.run(command, cwd=folder.parent, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "[]\n")
    assert "x[at[lw.index()]]" in done.stdout
