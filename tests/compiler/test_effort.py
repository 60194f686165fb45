"""How hard LLVM is asked to work on a kernel."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler.cpu import effort_for


@lw.kernel
def doubled(a, outputs):
    i = lw.index()
    for out in outputs:
        for k in range(a.shape[1]):
            out[i, k] = a[i, k] * 2


@pytest.mark.parametrize(("loops", "level"), [(2, 3), (13, 2)])
def test_scalar_code_with_many_loops_gets_a_lower_level_and_still_has_vectors(loops, level):
    a = np.zeros((3, 50))
    compiled = doubled.compile(a, tuple(a.copy() for _ in range(loops)), target="cpu:avx2")
    assert "1 lane" in compiled.explain()
    assert effort_for(compiled._compilation.lowered).level == level
    assert compiled._assembly().count("vaddpd") >= loops


@lw.kernel
def summed(arrays):
    i = lw.index()
    out, *rows = [a[i] for a in arrays]
    total = np.zeros(len(out))
    for k in range(len(out)):
        total[k] = sum(row[k] / (1 + row[k]) / (2 + row[k]) / (3 + row[k]) for row in rows)
    out[:] = total


def test_checks_of_one_index_do_not_multiply_the_loops_of_scalar_code():
    def instructions(**options):
        arrays = tuple(np.zeros((3, 50)) for _ in range(16))
        compiled = summed.options(lanes=1, **options).compile(arrays, target="cpu:avx2")
        assert effort_for(compiled._compilation.lowered).level == 3
        return compiled._assembly().count("\n")

    assert instructions() < 3 * instructions(checks=False)
