"""What type checkers, editors and importers see of the package."""

import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.harness.readme import ROOT, examples

# The pages whose examples make a whole program, written as for a strict checker.
PAGES = ("README.md",)
EXAMPLES = sorted((ROOT / "examples").rglob("*.py"))
if find_spec("torch") is None:  # it is not in the dev extra; .ci/run requires it
    EXAMPLES.remove(ROOT / "examples" / "fused_gelu.py")

PRELUDE = """\
import numpy as np
import lanewise as lw

@lw.struct
class Ball:
    radius: float

@lw.kernel
def saxpy(a: float, x: lw.Array1[lw.f32], y: lw.Array1[lw.f32]) -> None: ...

@lw.kernel(group=4)
def roll(ball: Ball, steps: lw.Const[int], *, spin: bool = False) -> None: ...

class Sim:
    @lw.kernel
    def step(self, dt: float) -> None: ...

    @lw.kernel(math="fast")
    def reset(self) -> None: ...

    shared = saxpy

x, y = np.ones(9, np.float32), np.ones(9, np.float32)
"""
# Each marked line must get an error, of that code from mypy, and no other line may get any.
MISTAKES = """\
saxpy[len(x)](2.0, x, y)
saxpy[len(x)](2.0, x)  # call-arg
saxpy[len(x)](2.0, x, y, y)  # call-arg
saxpy[len(x)](2.0, x, z=y)  # call-arg
saxpy[len(x)]("2", x, y)  # arg-type
saxpy[len(x)](2.0, [1.0], y)  # arg-type
saxpy[len(x)](2.0, x, 3.0)  # arg-type
saxpy[len(x)](2.0, x, None)  # arg-type
saxpy[len(x)](x, 2.0, y)  # arg-type
saxpy[2.5](2.0, x, y)  # index
saxpy.options(math="exact")[x.shape](2.0, x)  # call-arg
saxpy.options(math="quick")  # arg-type
saxpy.options(fastmath=True)  # call-arg
saxpy.options(device=lw.device("cpu"), checks=False)[3, 4](a=2.0, x=x, y=y)
saxpy[9](2.0, lw.device("cuda").array(x), lw.device("cuda").zeros(9, lw.f32))
text: str = saxpy.compile(target="cpu:neon").ir() + saxpy.compile().explain()
roll[4](Ball(1.0), 2, spin=True)
roll[4](Ball(1.0), 2, spun=True)  # call-arg
roll[4](Ball(1.0), 2.5)  # arg-type
roll[4]((1.0,), 2)  # arg-type
roll[4](Ball(size=1.0), 2)  # call-arg
Sim().step[3](0.5)
Sim().step.options(checks=False)[3](dt=0.5)
Sim.step[3](Sim(), 0.5)
Sim().reset[3]()
Sim().shared[9](2.0, x, y)
Sim().step[3]()  # call-arg
Sim().step[3]("0.5")  # arg-type
saxpy(2.0, x, y)  # arg-type
"""
# Reading these takes mypy minutes. Pyright reads them.
MYPY_SETTINGS = """\
[mypy]
strict = True
follow_imports = silent
[mypy-torch.*,dask.*,distributed.*,jax.*]
follow_imports = skip
follow_imports_for_stubs = True
"""


def mypy(folder, files):
    (folder / "mypy.ini").write_text(MYPY_SETTINGS)
    command = [sys.executable, "-m", "mypy", *files]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert f"checked {len(files)} source files" in done.stdout, done.stdout + done.stderr
    found = re.findall(r"^(.+?):(\d+): error: (.*)  \[(.+)\]$", done.stdout, re.MULTILINE)
    return [(Path(file).name, int(line), code, text) for file, line, text, code in found]


def pyright(folder, files):
    (folder / "pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    settings = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # or it asks for updates
    done = subprocess.run(
        [*command, *files], cwd=folder, env=settings, capture_output=True, text=True
    )
    assert f'"filesAnalyzed": {len(files)},' in done.stdout, done.stdout + done.stderr
    return [
        (Path(e["file"]).name, e["range"]["start"]["line"] + 1, e.get("rule"), e["message"])
        for e in json.loads(done.stdout)["generalDiagnostics"]
    ]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_the_examples_pass_in_strict_mode_and_wrong_launches_do_not(checker, tmp_path):
    """It is one test, since reading NumPy's stubs takes most of a checker's time."""
    programs = {f"page_{Path(page).stem}.py": "\n".join(examples(ROOT / page)) for page in PAGES}
    for name, text in (programs | {"mistakes.py": PRELUDE + MISTAKES}).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    errors = checker(tmp_path, [*programs, "mistakes.py", *EXAMPLES])
    faults = ["{}:{}: {}: {}".format(*error) for error in errors if error[0] != "mistakes.py"]
    assert not faults, "\n".join(faults)

    lines = enumerate((PRELUDE + MISTAKES).split("\n"), 1)
    expected = {number: line.partition("# ")[2] for number, line in lines if "#" in line}
    flagged = {(line, code) for file, line, code, _ in errors if file == "mistakes.py"}
    assert {line for line, _ in flagged} == expected.keys()
    assert checker is pyright or flagged == {*expected.items()}


def test_importing_and_decorating_load_neither_llvm_nor_the_compiler():
    program = "import sys, lanewise as lw; lw.kernel(lambda: None); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    parts = ("compiler", "frontend", "passes", "analysis", "ir", "library")
    heavy = ("llvmlite", "ml_dtypes", *(f"lanewise.{part}" for part in parts))
    assert "lanewise" in modules
    assert [name for name in modules if name.startswith(heavy)] == []
