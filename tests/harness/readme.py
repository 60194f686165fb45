"""Finds the code that a new user runs first."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def first_example():
    return examples(ROOT / "README.md")[0]
