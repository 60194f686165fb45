"""A kernel compiles from the text that Python is running, wherever and however that was saved."""

import ast
import linecache
import os
import py_compile
import sys
import zipfile

import numpy as np
import pytest

import lanewise as lw

PROGRAM = """\
import math
import numpy as np
import lanewise as lw

def helper(i):
    '''Größe: the square, and a little more.'''
    return i * i + math.floor(1.5)

@lw.kernel
def kernel(out):
    i = lw.index()
    if i > 0:
        out[i] = helper(
            i
        ) \\
            + 1

"""
EXPECTED = [0, 3, 6, 11]
LAUNCH = "kernel[4](out := np.zeros(4, int))\nprint(out.tolist())\n"


def result(kernel):
    kernel[4](out := np.zeros(4, int))
    return out.tolist()


def renamed(**names):
    text = PROGRAM
    for old, new in names.items():
        text = text.replace(old, new)
    return text.encode()


def indented(heading, ending=""):
    return (heading + "".join(f"    {line}" for line in PROGRAM.splitlines(True)) + ending).encode()


SAVED = {
    "plain": PROGRAM.encode(),
    "crlf": PROGRAM.replace("\n", "\r\n").encode(),
    "cr": PROGRAM.replace("\n", "\r").encode(),
    "mixed line ends": PROGRAM.replace("\n", "\r\n", 7).encode(),
    "bom": PROGRAM.encode("utf-8-sig"),
    "bom and crlf": PROGRAM.replace("\n", "\r\n").encode("utf-8-sig"),
    "latin-1": f"# -*- coding: latin-1 -*-\n{PROGRAM}".encode("latin-1"),
    "tabs": PROGRAM.replace("    ", "\t").encode(),
    "no final newline": PROGRAM.rstrip().encode(),
    "form feed": PROGRAM.replace("\n\n", "\n\f\n").encode(),
    "unicode line separators": f"# one\u2028two\x85three\n{PROGRAM}".encode(),
    "comment at the margin": PROGRAM.replace("    if", "# out[i] = 0\n    if").encode(),
    "non-ASCII names": renamed(helper="größe", out="结果"),
    "names that Python normalises": renamed(helper="\ufb01t", out="\u00b5"),
    "C's keywords": renamed(helper="double", out="register"),
    "names of the C library and the launcher": renamed(helper="memset", out="poll"),
    "inside an if": indented("if True:\n"),
    "inside a try": indented("try:\n", "except ImportError:\n    pass\n"),
    "inside a function": indented("def make():\n", "    return kernel\nkernel = make()\n"),
    "defined twice": (PROGRAM.replace("+ 1", "+ 2") + PROGRAM).encode(),
    "postponed annotations": f"from __future__ import annotations\n{PROGRAM}".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_source_as_people_save_it(device, form, tmp_path, load):
    path = tmp_path / "mes données" / "saved.py"
    path.parent.mkdir()
    path.write_bytes(SAVED[form])
    kernel = load(path).kernel.options(device=device)
    assert result(kernel) == EXPECTED
    with pytest.raises(IndexError, match=r"saved\.py.*\n.*\[i\] = "):
        kernel[5](np.zeros(4, int))


@pytest.mark.parametrize("name", ["größe", "计算", "int", "main", "lanewise_launch"])
def test_a_kernels_own_name(name, write, load):
    module = load(write("named.py", f"@lw.kernel\ndef {name}(out):\n    out[lw.index()] = 1\n"))
    assert result(getattr(module, name)) == [1] * 4


def test_lambdas_on_one_line(write, load):
    line = "é, f, g, h = 'é', lambda i: i + 1, lambda i: i + 2, (lambda i: lambda i: i + 3)(0)"
    constants = "p, q = lambda i: 1, lambda i: 2"
    body = "out[i] = f(i) + 10 * g(i) + 100 * h(i) + 1000 * p(i) + 10000 * q(i)"
    text = f"{line}\n{constants}\n@lw.kernel\ndef kernel(out):\n    i = lw.index()\n    {body}\n"
    assert result(load(write("lambdas.py", text)).kernel) == [21321 + 111 * i for i in range(4)]


def test_a_decorated_kernel_runs_its_wrapper(device, write, load):
    text = """
        import functools

        def twice(function):
            @functools.wraps(function)
            def wrapper(*arguments):
                function(*arguments)
                function(*arguments)
            return wrapper

        @lw.kernel
        @twice
        def kernel(out):
            out[lw.index()] += 1
    """
    assert result(load(write("wrapped.py", text)).kernel.options(device=device)) == [2] * 4


@pytest.mark.parametrize("joined", [False, True])
def test_a_program_on_the_command_line(python, joined):
    command = [f"-Bc{PROGRAM}{LAUNCH}"] if joined else ["-c", PROGRAM + LAUNCH]
    assert python(*command, "an", "-c", "argument") == str(EXPECTED)


@pytest.mark.skipif(not hasattr(os, "pread"), reason="standard input cannot be read again")
def test_a_file_on_standard_input(python, tmp_path):
    (tmp_path / "main.py").write_bytes((PROGRAM + LAUNCH).encode())
    with open(tmp_path / "main.py") as file:
        assert python("-", stdin=file) == str(EXPECTED)


def test_a_pipe_on_standard_input_says_what_to_do(python, tmp_path):
    settings = {"LANEWISE_CACHE": tmp_path / "empty"}
    complaint = python("-", input=PROGRAM + LAUNCH, status=1, env=settings)
    assert "lanewise.CompileError: the source of kernel (<stdin>) cannot be found" in complaint
    assert "Define it in a .py file" in complaint
    assert "frontend" not in complaint


def test_exec_says_what_to_do_and_the_python_device_needs_no_source():
    exec(compile(PROGRAM, "<generated>", "exec"), names := {})
    with pytest.raises(lw.CompileError, match=r"(?s)<generated>.*cannot be found.*linecache"):
        result(names["kernel"])
    assert result(names["kernel"].options(device="python")) == EXPECTED


def test_a_helper_without_source_is_named(write, load):
    module = load(write("caller.py", "@lw.kernel\ndef kernel(out):\n    out[0] = f(1)\n"))
    module.f = eval("lambda i: i")
    with pytest.raises(lw.CompileError, match=r"(?s)source of <lambda>.*out\[0\] = f\(1\)"):
        result(module.kernel)


@pytest.mark.parametrize("name", ["<cell>", "/no/such/folder/1234.py"])
@pytest.mark.parametrize("keep_ends", [True, False])
def test_notebook_cells(name, keep_ends, monkeypatch):
    """A notebook compiles each statement apart, and registers the cell's text."""

    def run_cell(number, text):
        filename = f"{name}{number}{keep_ends}"
        entry = (len(text), None, text.splitlines(keep_ends), filename)
        monkeypatch.setitem(linecache.cache, filename, entry)
        for statement in ast.parse(text).body:
            exec(compile(ast.Module([statement], []), filename, "exec"), names)

    names = {}
    run_cell(1, PROGRAM)
    assert result(names["kernel"]) == EXPECTED
    for step in (5, 6):
        run_cell(2, f"def helper(i):\n    return math.floor(i + {step}.5)")
        assert result(names["kernel"]) == [0, step + 2, step + 3, step + 4]


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: path.write_bytes(renamed(**{"+ 1": "+ 2", "i * i": "i + i"})),
        lambda path: path.write_bytes(b"\n\n" + PROGRAM.encode()),
        lambda path: path.write_bytes(b"def broken("),
        lambda path: path.unlink(),
    ],
    ids=["changed", "moved down", "broken", "deleted"],
)
def test_a_file_edited_after_import_runs_as_imported(edit, tmp_path, load):
    path = tmp_path / "edited.py"
    path.write_bytes(PROGRAM.encode())
    module = load(path)
    edit(path)
    assert result(module.kernel) == EXPECTED


@pytest.mark.parametrize("new", ["i + 2", "i - 1", "i + 1.", "j + 1"])
def test_a_helper_edited_after_import_is_never_compiled_from_the_new_text(new, write, load):
    helper = load(write("helper.py", "j = 0\ndef f(i):\n    return i + 1\n"))
    module = load(write("user.py", "@lw.kernel\ndef kernel(out):\n    out[0] = helper.f(1)\n"))
    module.helper = helper
    write("helper.py", f"j = 0\ndef f(i):\n    return {new}\n")
    with pytest.raises(lw.CompileError, match=r"(?s)has changed since it was imported.*Reload"):
        result(module.kernel)


def test_a_module_in_a_zip_file(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("zipped.py", SAVED["bom and crlf"])
    monkeypatch.syspath_prepend(tmp_path / "app.zip")
    kernel = __import__("zipped").kernel
    del sys.modules["zipped"]
    assert result(kernel) == EXPECTED


def test_a_module_shipped_as_bytecode_only(tmp_path, load):
    source = tmp_path / "closed.py"
    source.write_bytes(PROGRAM.encode())
    py_compile.compile(source, tmp_path / "closed.pyc")
    source.unlink()
    with pytest.raises(lw.CompileError, match="cannot be found"):
        result(load(tmp_path / "closed.pyc").kernel)


def test_docstrings_stripped_and_the_folder_changed(python, tmp_path):
    (tmp_path / "main.py").write_bytes(f"{PROGRAM}import os\nos.chdir('..')\n{LAUNCH}".encode())
    assert python("-OO", "main.py") == str(EXPECTED)


RACING = """\
import lanewise as lw

@lw.kernel(device="python")
def kernel(out):
    out[0] = lw.index()
"""


@pytest.mark.parametrize(
    "edited", ["\n\n" + RACING, RACING.replace("out[0]", "out[1]")], ids=["moved", "changed"]
)
def test_the_python_device_quotes_the_text_that_is_running(edited, tmp_path, load):
    (path := tmp_path / "racing.py").write_text(RACING)
    kernel = load(path).kernel
    path.write_text(edited)
    linecache.checkcache()
    with pytest.raises(lw.RaceError, match=r"line 5, in kernel\n +out\[0\] = lw.index\(\)"):
        kernel[2](np.zeros(2))
