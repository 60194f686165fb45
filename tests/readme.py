"""Finds the code that a new user runs first."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def first_example():
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    found = re.search(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found, "README.md has no python block"
    return found[1]
