"""Times, records, containers and methods in a bundle, with no compiler."""

from tests.bundles.support import HEAD, LEAST, Project

KERNELS = """
import numpy as np
import lanewise as lw

ROW = np.dtype([("name", "S4"), ("note", "U2"), ("when", "M8[s]"), ("p", "f8", 2)])
GAINS = {k: 0.5 * k for k in range(30)}
LIMITS = [1.0, 2.0]


@lw.kernel(signatures=[(np.zeros(40, ROW), np.datetime64(0, "s"))])
def late(rows, start):
    row = rows[lw.index()]
    if row["when"] > start + np.timedelta64(1, "m") and row["name"] == b"ab":
        row["p"] += GAINS[lw.index()] + LIMITS[1]


@lw.kernel
def spread(a: lw.Array2[float], out: lw.Array1[float]):
    out[lw.index()] = a[lw.index()].std()


class Sim:
    x: lw.Array1[float]
    dt: float

    def __init__(self, dt):
        self.x, self.dt = np.zeros(3), dt

    @lw.kernel
    def step(self, forces: list[float]):
        self.x[lw.index()] += self.dt * sum(forces)
"""
USE = """
from shop.kernels import GAINS, ROW, Sim, late, spread

rows = np.array([(b"ab", "", 0, 0), (b"ab", "", 99, 0), (b"a", "", 99, 0)], ROW)
GAINS[1], GAINS[50] = 7.0, 1.0
late[3](rows, np.datetime64(5, "s"))
assert rows["p"].tolist() == [[0, 0], [9, 9], [0, 0]]
sim = Sim(0.5)
sim.step[3]([1.0, 3.0])
sim.dt = 2.0
sim.step[3]([1.0])
assert sim.x.tolist() == [4] * 3


class Plain(np.ndarray): ...


class Unbiased(np.ndarray):
    def std(self):
        return super().std(ddof=1)


a, out = np.arange(4.0).reshape(2, 2), np.zeros(2)
spread[2](a.view(Plain), out)
assert out.tolist() == [0.5, 0.5]
try:
    spread[2](a.view(Unbiased), out)
except lw.CompileError:
    print("refused")
"""


def test_they_run_from_a_bundle(tmp_path):
    settings = f'{HEAD}\n[tool.lanewise]\ntargets = ["{LEAST}"]\n'
    files = {"pyproject.toml": settings, "src/shop/__init__.py": "", "src/shop/kernels.py": KERNELS}
    project = Project(tmp_path, files)
    project.build()
    assert project.run(USE).stdout == "refused\n"
