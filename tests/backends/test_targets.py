"""The registered kernels through every form of the CPU back end."""

import warnings

import pytest

import lanewise as lw
from lanewise.abi import cpu_target
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import print_module
from tests.families import CASES
from tests.harness import oracle

pytestmark = pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")

# The register that shows each level's vectors in use.
LEVELS = {"baseline": "%xmm", "avx2": "%ymm", "avx512": "%zmm", "neon": ".4s"}
# Lanes, and whether to write the code as for a CPU with mask registers.
FORMS = [(1, False), (4, False), (32, False), (16, True), (32, True)]
LAST_VARIANTS = [*{case.function: case for case in CASES}.values()]


def dealt(cases, choices):
    """Each case with one of the choices, in turn: all of them would take too long."""
    pairs = [(case, choices[k % len(choices)]) for k, case in enumerate(cases)]
    return [pytest.param(*pair, id=f"{pair[0].name}-{pair[1]}") for pair in pairs]


@pytest.mark.parametrize(("case", "level"), dealt(LAST_VARIANTS, [*LEVELS]))
def test_a_case_compiles_for_a_level_and_its_ir_round_trips(case, level):
    kernel = lw.kernel(**case.options)(case.function)
    compiled = kernel.compile(*case.arguments(), target=f"cpu:{level}")
    assert compiled._compilation.artefact.symbol.encode() in compiled.binary
    for stage in ("frontend", "lowered"):
        text = print_module(parse_module(compiled.ir(stage)))
        assert text.count("\n") == compiled.ir(stage).count("\n")
        assert print_module(parse_module(text)) == text


@pytest.mark.parametrize("level", LEVELS)
def test_each_level_uses_its_own_vectors(level):
    def normalise(x: lw.Array1[lw.f32]):
        x[lw.index()] *= lw.rsqrt(x[lw.index()])

    compiled = lw.kernel(normalise, math="fast").compile(target=f"cpu:{level}")
    assert LEVELS[level] in compiled._assembly()


@pytest.mark.parametrize(("case", "form"), dealt(CASES, FORMS))
def test_a_case_runs_in_another_form(case, form, monkeypatch):
    """LLVM can lower the code meant for mask registers to whatever this CPU has."""
    lanes, masks = form

    class Pretend(cpu_target.Target):
        has_masks = masks

        def __repr__(self):
            return f"{super().__repr__()} as {form}"

    pretend = Pretend(*cpu_target.host())
    monkeypatch.setattr(cpu_target, "host", lambda: pretend)
    with warnings.catch_warnings(action="ignore"):
        expected, actual = case.expected(), case.arguments()
    lw.kernel(device="cpu", lanes=lanes, **case.options)(case.function)[case.shape](*actual)
    oracle.assert_same(actual, expected, "argument", case.ulps)
