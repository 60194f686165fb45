"""The recipes of the contributor's page, followed to the letter in a copy of the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.harness.readme import ROOT

PAGE = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")


def apply(folder, name, lines):
    """With no old line to go by, the new ones go at the end of the file, which may be new."""
    path = folder / name
    old = "".join(f"{line[1:]}\n" for line in lines if line[0] in " -")
    new = "".join(f"{line[1:]}\n" for line in lines if line[0] in " +")
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    if old:
        assert text.count(f"\n{old}") == 1, f"docs/contributing.md expects one {old!r} in {name}"
        text = text.replace(f"\n{old}", f"\n{new}")
    else:
        text = f"{text}\n\n{new}" if text else new
    path.write_text(text, encoding="utf-8")


def follow_recipes(folder):
    for part in ("src", "tests"):
        shutil.copytree(ROOT / part, folder / part)
    shutil.copy(ROOT / "pyproject.toml", folder)
    for block in re.findall(r"^```diff\n(.*?)^```", PAGE, re.S | re.M):
        for change in block.split("+++ ")[1:]:
            name, *lines = change.splitlines()
            apply(folder, name, lines)


@pytest.mark.needs("opencl")
def test_the_recipes_work(tmp_path):
    """The page's commands as one, on a kernel or two of each."""
    follow_recipes(tmp_path)
    paths = dict.fromkeys(re.findall(r"^pytest (\S+)", PAGE, re.M))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", *paths, "-k", "parity-int16 or product_with_two"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "src")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    passed = "\n".join(line for line in done.stdout.splitlines() if "PASSED" in line)
    assert all(name in passed for name in ("cpu", "python", "acme", "product_with_two")), passed
