"""The reference has every public name, and the manual has no name that is gone."""

import ast
import functools
import inspect
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

import lanewise as lw
from lanewise import cli
from tests.harness.readme import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
NAMESPACES = [name for name in lw.__all__ if inspect.ismodule(getattr(lw, name))]


def quoted(text):
    """The names in backquotes, without their arguments."""
    return {code.partition("(")[0] for code in re.findall(r"`([^`\n]+)`", text)}


def members(module):
    own = (n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__)
    return {name for name in getattr(module, "__all__", own) if not name.startswith("_")}


def test_it_has_the_names_of_the_package():
    assert {f"lw.{name}" for name in (*lw.__all__, "bf16")} - quoted(REFERENCE) == set()


@pytest.mark.parametrize("name", NAMESPACES)
def test_a_namespace_has_a_row_with_just_its_members(name):
    (row,) = re.findall(rf"^\| `lw\.{name}`: (.*?) \|", REFERENCE, re.MULTILINE)
    assert quoted(row) == members(getattr(lw, name))


@pytest.mark.parametrize("name", ["dask", "torch"])
def test_an_adapter_has_a_row_with_just_its_names(name):
    """Read from the source, since importing it needs its library."""
    (row,) = re.findall(rf"^\| `lanewise\.interop\.{name}`: (.*?) \|", REFERENCE, re.MULTILINE)
    source = Path(find_spec(f"lanewise.interop.{name}").origin).read_text(encoding="utf-8")
    assert quoted(row) == {*ast.literal_eval(re.search(r"__all__ = (\[.*?\])", source, re.S)[1])}


def test_it_has_the_methods():
    kernel, device = lw.kernel(lambda: None), lw.device("cpu")
    objects = kernel, kernel.compile(), device, device.stream(), device.event(), lw.profile()
    names = {name for one in (*objects, lw.vec4(0.0), lw.mat4(0.0)) for name in dir(one)}
    assert {name for name in names if not name.startswith("_")} - quoted(REFERENCE) == set()


def test_it_has_the_commands(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--help"])
    commands = re.findall(r"^    (\w+)  ", capsys.readouterr().out, re.MULTILINE)
    assert {f"lanewise {name}" for name in commands} == {
        name for name in quoted(REFERENCE) if name.startswith("lanewise ")
    }


def test_it_has_the_environment_variables():
    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    variables = set(re.findall(r'"(LANEWISE_[A-Z_]*[A-Z])"', code))
    assert variables - quoted(REFERENCE) == {"LANEWISE_ENTRY"}  # a placeholder in generated source


def test_every_name_in_the_manual_exists():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    names = set(re.findall(r"\blw\.([A-Za-z_]\w*(?:\.[a-z_]\w*)?)", text))

    def exists(name):
        return functools.reduce(lambda found, part: getattr(found, part, None), name.split("."), lw)

    # The contributor's page adds `lw.parity`.
    assert {name for name in names if exists(name) is None} == {"parity"}


def test_every_link_to_a_section_finds_its_heading():
    broken = []
    for page in PAGES:
        for name, section in re.findall(r"\]\(([\w./]*)#([^)]+)\)", page.read_text("utf-8")):
            text = (page.parent / (name or page.name)).read_text(encoding="utf-8")
            headings = (line.lower() for line in re.findall(r"^#+ (.*)", text, re.MULTILINE))
            if section not in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}:
                broken.append(f"{page.name}: {name}#{section}")
    assert broken == []


def test_every_example_is_shown_with_its_picture():
    folder = ROOT / "examples"
    page = (folder / "README.md").read_text(encoding="utf-8")
    programs = [*folder.glob("*.py"), *(path.parent for path in folder.glob("*/pyproject.toml"))]
    for program in programs:
        assert f"]({program.name})" in page and f'"pictures/{program.stem}.png"' in page
        assert (folder / "pictures" / f"{program.stem}.png").exists()
