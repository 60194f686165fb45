"""What the architecture page shows of the compiler is what the compiler gives."""

import ast
import graphlib
import re
import runpy

import pytest

from tests.harness.readme import ROOT, examples

PAGE = ROOT / "docs" / "architecture.md"
TEXT = PAGE.read_text(encoding="utf-8")
PACKAGE = ROOT / "src" / "lanewise"
LISTINGS = dict(re.findall(r"^```text\n# (.*?)\n(.*?)^```", TEXT, re.S | re.M))


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    script = tmp_path_factory.mktemp("architecture") / "delta.py"
    script.write_text(examples(PAGE)[0], encoding="utf-8")
    return runpy.run_path(str(script))


@pytest.mark.parametrize("expression", LISTINGS)
def test_a_listing_is_an_excerpt(expression, names):
    remaining = iter(eval(expression, names).splitlines())
    for line in LISTINGS[expression].splitlines():
        pattern = ".*".join(map(re.escape, line.strip().split("...")))
        assert any(re.fullmatch(pattern, actual.strip()) for actual in remaining), line


def test_every_file_that_the_page_names_exists():
    paths = {path.as_posix() for path in (*PACKAGE.rglob("*"), *ROOT.glob("tests/*"))}
    named = {name.rstrip("/") for name in re.findall(r"`([\w/]+(?:\.py|/))`", TEXT)}
    named.remove("src/lanewise")
    assert [name for name in named if not any(p.endswith(f"/{name}") for p in paths)] == []


def imports():
    """Each module's imports from the package, lazy and type-only ones included."""
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {module if module in files else node.module for module in inner}
    return {name: targets & files.keys() - {name} for name, targets in graph.items()}


def circles(graph):
    """The strongly connected components, by merging each cycle into one node."""
    graph = {frozenset([name]): {frozenset([t]) for t in to} for name, to in graph.items()}
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return [*graph]
        except graphlib.CycleError as error:
            cycle = {*error.args[1]}
        merged = frozenset().union(*cycle)
        graph[merged] = set().union(*map(graph.pop, cycle)) - cycle
        graph = {node: to - cycle | {merged} if to & cycle else to for node, to in graph.items()}


def test_only_the_frontend_has_a_circle_of_more_than_five_files():
    large = [circle for circle in circles(imports()) if len(circle) > 5]
    assert {name.split(".")[1] for circle in large for name in circle} == {"frontend"}
