"""What a type checker and an importer see of the package."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.readme import ROOT, first_example

# Each marked line must be the subject of an error with that code, and no other line of any.
MISTAKES = """
saxpy[len(x)](2.0, x)  # call-arg
saxpy[len(x)](2.0, x, y, y)  # call-arg
saxpy[len(x)]("2", x, y)  # arg-type
saxpy[len(x)](2.0, [1.0], y)  # arg-type
saxpy[2.5](2.0, x, y)  # index
saxpy.options(math="exact")[x.shape](2.0, x)  # call-arg
saxpy.options(math="quick")  # arg-type
saxpy.options(fastmath=True)  # call-arg
saxpy.options(device=lw.device("cpu"), checks=False)[3, 4](a=2.0, x=x, y=y)
text: str = saxpy.compile(target="cpu:neon").ir() + saxpy.compile().explain()
saxpy(2.0, x, y)  # arg-type
"""


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """One run of mypy serves every test, since reading NumPy's stubs takes most of its time."""
    folder = tmp_path_factory.mktemp("typing")
    (folder / "readme.py").write_text(first_example(), encoding="utf-8")
    imports = "import lanewise as lw; from readme import saxpy, x, y"
    (folder / "mistakes.py").write_text(imports + MISTAKES)
    files = ["readme.py", "mistakes.py", *(ROOT / "examples").glob("*.py")]
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *files]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert f"checked {len(files)} source files" in done.stdout, done.stdout + done.stderr
    found = re.findall(r"^(.+?):(\d+): error: (.*)  \[(.+)\]$", done.stdout, re.MULTILINE)
    return [(Path(file).name, int(line), code, text) for file, line, text, code in found]


def test_the_readme_and_the_examples_pass_strict_mypy(errors):
    assert [error for error in errors if error[0] != "mistakes.py"] == []


def test_a_wrong_launch_does_not(errors):
    lines = enumerate(MISTAKES.split("\n"), 1)
    expected = {(number, line.partition("# ")[2]) for number, line in lines if "#" in line}
    assert {(line, code) for file, line, code, _ in errors if file == "mistakes.py"} == expected


def test_importing_and_decorating_load_neither_llvm_nor_the_compiler():
    program = "import sys, lanewise as lw; lw.kernel(lambda: None); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    parts = ("compiler", "frontend", "passes", "analysis", "ir", "library")
    heavy = ("llvmlite", "ml_dtypes", *(f"lanewise.{part}" for part in parts))
    assert "lanewise" in modules
    assert [name for name in modules if name.startswith(heavy)] == []
