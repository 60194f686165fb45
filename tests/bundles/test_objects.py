"""Lists, objects and generators in a bundle, with no compiler."""

from tests.bundles.support import HEAD, LEAST, Project

KERNELS = """
import dataclasses
import heapq
import itertools

import lanewise as lw


@dataclasses.dataclass
class Best:
    items: list = dataclasses.field(default_factory=list)
    scale = 1

    def add(self, x):
        heapq.heappush(self.items, x * self.scale)


def gaps(row):
    for x, y in itertools.pairwise(itertools.chain.from_iterable((row, (0.0,)))):
        yield y - x


def least(row):
    best = Best()
    for gap in gaps(row):
        best.add(gap)
    return best.items[0]


@lw.kernel
def steepest(a: lw.Array2[float], out: lw.Array1[float]):
    out[lw.index()] = least(a[lw.index()])
"""
USE = """
from shop.kernels import Best, least, steepest

a, out = np.random.default_rng(0).normal(size=(5, 40)), np.zeros(5)
steepest[5](a, out)
assert out.tolist() == [least(row) for row in a]
Best.add = lambda self, x: None
try:
    steepest[5](a, out)
except lw.CompileError:
    print("refused")
"""


def test_they_run_from_a_bundle_that_guards_their_classes(tmp_path):
    settings = f'{HEAD}\n[tool.lanewise]\ntargets = ["{LEAST}"]\n'
    files = {"pyproject.toml": settings, "src/shop/__init__.py": "", "src/shop/kernels.py": KERNELS}
    project = Project(tmp_path, files)
    project.build()
    assert project.run(USE).stdout == "refused\n"
