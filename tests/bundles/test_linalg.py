"""`np.linalg`, vectors with ufuncs, and fixed extents in a bundle, with no compiler."""

from tests.bundles.support import HEAD, LEAST, Project

KERNELS = """
import numpy as np
import lanewise as lw


@lw.kernel(signatures=[(np.zeros((40, 2, 2)), np.zeros((40, 2)))])
def solve(a, b):
    i = lw.index()
    b[i] = np.linalg.solve(a[i], np.abs(lw.vec2(*b[i])))
"""
USE = """
from shop.kernels import solve

a, b = np.array([[[0.0, 2.0], [4.0, 0.0]]] * 3), np.array([[-2.0, 8.0]] * 3)
solve[3](a, b)
assert b.tolist() == [[2, 1]] * 3
try:
    solve[3](a * 0, b)
except np.linalg.LinAlgError as error:
    print(error)
"""


def test_a_bundled_kernel_solves_and_raises_numpys_error(tmp_path):
    settings = f'{HEAD}\n[tool.lanewise]\ntargets = ["{LEAST}"]\n'
    files = {"pyproject.toml": settings, "src/shop/__init__.py": "", "src/shop/kernels.py": KERNELS}
    project = Project(tmp_path, files)
    project.build()
    assert "Singular matrix" in project.run(USE).stdout
