"""Every pass has a file of tests, in the folder that mirrors its own."""

from pathlib import Path

import lanewise.passes
from tests.passes.support import PASSES

FOLDER = Path(__file__).parent


def test_each_pass_of_a_pipeline_is_tested_on_ir_text():
    for name, (function, _) in PASSES.items():
        path = FOLDER / function.__module__.split(".")[-2] / f"test_{name}.py"
        assert path.exists(), f"test {name} in {path}"
        tests = path.read_text(encoding="utf-8")
        assert f'PASS = "{name}"' in tests and "run(PASS" in tests, f"{path} does not run it"


def test_each_pass_has_a_file_of_its_own_name():
    home = Path(lanewise.passes.__file__).parent
    files = (path for name in ("common", "cpu", "gpu") for path in (home / name).glob("[!_]*.py"))
    assert {path.stem for path in files} == {*PASSES}
    assert all(made.__module__.endswith(f".{name}") for name, (made, _) in PASSES.items())


def test_each_of_those_files_has_a_pass():
    assert {path.stem.removeprefix("test_") for path in FOLDER.glob("*/test_*.py")} == {*PASSES}
