"""A Numba function as a callee in a bundle, with no compiler."""

import pytest

from tests.bundles.support import HEAD, LEAST, Project

KERNELS = """
import numba
import lanewise as lw

BACK = -2


@numba.njit
def late(row, k):
    return row[k + BACK]


@lw.kernel
def pick(a: lw.Array2[float], out: lw.Array1[float]):
    out[lw.index()] = late(a[lw.index()], lw.index())
"""
USE = """
from shop.kernels import pick

pick[3](np.arange(9.0).reshape(3, 3), out := np.zeros(3))
print(out.tolist())
"""


def test_it_runs_and_only_the_users_values_are_listed(tmp_path):
    pytest.importorskip("numba")
    settings = f'{HEAD}\n[tool.lanewise]\ntargets = ["{LEAST}"]\n'
    files = {"pyproject.toml": settings, "src/shop/__init__.py": "", "src/shop/kernels.py": KERNELS}
    project = Project(tmp_path, files)
    built = project.build("--jobs", 1)
    listed = (built.stdout + built.stderr).partition("captured values:")[2]
    assert [line.strip() for line in listed.splitlines() if " = " in line] == [
        "shop.kernels.BACK = -2"
    ]
    assert project.run(USE).stdout == "[1.0, 5.0, 6.0]\n"
