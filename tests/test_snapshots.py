"""The IR of one kernel of each family, at each stage. `make snapshots` rewrites the files."""

import functools
import inspect
from pathlib import Path

import pytest

import lanewise as lw
from tests.families import CASES

FOLDER = Path(__file__).parent / "snapshots"
STAGES = ("frontend", "optimised", "lowered")
FAMILIES = sorted({case.family for case in CASES})


@functools.cache
def snapshot(family):
    """The shortest kernel says the most for its length."""
    cases = (case for case in CASES if case.family == family)
    case = min(cases, key=lambda case: (len(inspect.getsource(case.function)), case.name))
    compiled = lw.kernel(**case.options)(case.function).compile(
        *case.arguments(), target="cpu:avx2"
    )
    return "\n".join(f"# {case.name}, {stage}\n{compiled.ir(stage)}" for stage in STAGES)


@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_ir_is_as_stored(family, request):
    path = FOLDER / f"{family}.ir"
    if request.config.getoption("--update-snapshots"):
        path.write_text(snapshot(family), encoding="utf-8")
    assert snapshot(family) == path.read_text(encoding="utf-8"), "if intended, run `make snapshots`"


def test_every_stored_file_has_a_family():
    assert sorted(path.stem for path in FOLDER.glob("*.ir")) == FAMILIES
