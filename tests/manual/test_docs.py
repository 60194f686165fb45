"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from tests.harness.readme import ROOT, examples
from tests.interop.support import need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = {"interop.md": ["torch"], "dask.md": ["dask"]}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    need(*PACKAGES.get(page.name, ()))
    script = tmp_path / "examples.py"
    script.write_text("\n".join(examples(page)), encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def targets(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    return {(page.parent / name).resolve() for name in re.findall(r"\]\(([^)#:]+)[)#]", prose)}


def test_every_link_leads_to_a_file_and_the_readme_lists_every_page():
    links = {page: targets(page) for page in PAGES}
    assert [target for found in links.values() for target in found if not target.exists()] == []
    assert links[PAGES[0]] >= {page.resolve() for page in PAGES[1:]}


# Lanewise as a requirement with no URL after it: with extras, after an installer, or in a list.
BY_NAME = re.compile(
    r"""(?ix) (?: \blanewise\[[\w,\ -]+\]
        | \b(?:pip[3x]?|conda|mamba|uv|poetry|pdm)\ [^\n`\#]*?(?:install|add)(?:\ [^\n`\#]*?)?
          [\ "']lanewise(?![\w./\[-])
        | (?:requires|dependencies)\ ?=\ ?\[[^\]]*?["']lanewise(?![\w.\[-])
    ) (?!\ ?@)"""
)


@pytest.mark.parametrize(
    ("text", "is_by_name"),
    [
        ("pip install lanewise", True),
        ("pip install -U numpy 'lanewise>=1'", True),
        ("uv add lanewise", True),
        ("install `lanewise[bf16]`", True),
        ('requires = [\n  "hatchling",\n  "lanewise",\n]', True),
        ('dependencies = ["lanewise[cuda] @ file:///a", "lanewise @ git+https://b"]', False),
        ('pip install ".[cuda]"  # then lanewise devices', False),
    ],
)
def test_what_counts_as_fetching_by_name(text, is_by_name):
    assert bool(BY_NAME.search(text)) == is_by_name


def test_nothing_says_to_fetch_lanewise_by_name():
    """It is on no package index, so that would fetch someone else's package."""
    files = [*ROOT.glob("*.md")]
    for folder in ("benchmarks", "docs", "examples", "src", "tools"):
        files += (ROOT / folder).rglob("*")
    kinds = (".c", ".h", ".ipynb", ".md", ".py", ".toml", ".txt")
    texts = {path: path.read_text(encoding="utf-8") for path in files if path.suffix in kinds}
    assert [(path, found) for path, text in texts.items() for found in BY_NAME.findall(text)] == []
