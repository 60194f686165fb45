"""The committed constants are the ones that the script derives."""

import pytest
from mpmath import mp

from tools.coefficients import FOLDER, MODULES, module_text
from tools.minimax import fit


@pytest.mark.parametrize("module", MODULES)
def test_constants_are_current(module):
    written = (FOLDER / f"{module}.py").read_text()
    assert written == module_text(MODULES[module]), "run python -m tools.coefficients"


def test_fit_comes_near_the_known_minimax_error():
    # By Chebyshev's theorem, the best quartic misses x**5 on [-1, 1] by 2**-4.
    with mp.workprec(200):
        _, error = fit(lambda x: x**5, lambda x: 1, (-1, 1), terms=5, bits=53)
    assert 0.99 / 16 < error < 1.05 / 16
