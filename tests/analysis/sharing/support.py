"""Snippets over a common set of arrays, and what their launches needed."""

import copy
import re
import textwrap

import numpy as np

import lanewise as lw
from lanewise.abi.sharing.hazards import Sharing
from lanewise.launch import variants
from tests.harness import oracle
from tests.language.support import HEADER, load

N = 96
DEFINITIONS = """
@lw.struct
class Tally:
    count: lw.i32
    total: lw.f32
    label: lw.i32

def bump(row, k, v):
    row[k] += v

def bin_of(v):
    if v < 0:
        return 0
    while v > 7:
        v //= 2
    return v
"""


def _arguments(module):
    rng = np.random.default_rng(5)
    keys = rng.integers(0, 8, N).astype(np.int32)
    return {
        "x": rng.integers(-20, 20, N).astype(np.int32),
        "w": rng.integers(-20, 20, N).astype(np.float32),
        "keys": keys,
        "perm": rng.permutation(N).astype(np.int32),
        "p": np.concatenate([[0], np.cumsum(rng.integers(0, 4, N))]).astype(np.int32),
        "a": rng.integers(1, 9, 4 * N).astype(np.int32),
        "b": np.zeros(4 * N, np.int32),
        "f": rng.integers(1, 9, 4 * N).astype(np.float32),
        "grid": rng.integers(0, 9, (12, 16)).astype(np.int32),
        "rows": np.ones((N, 3), np.float32),
        "tallies": np.zeros(N, lw.dtype(module.Tally)),
        "n": 16,
        "half": N,
        "one": 1,
    }


class Case:
    """A kernel whose parameters are the values that its body names. `i, j` are the thread."""

    def __init__(self, body, shape=N, group=None, **arguments):
        body, self.shape, self.group = textwrap.dedent(body).strip(), shape, group
        names = [*_arguments(load(HEADER + DEFINITIONS)) | arguments]
        names = [name for name in names if re.search(rf"\b{name}\b", body)]
        head = "i, j = lw.index2()" if isinstance(shape, tuple) else "i = lw.index()"
        text = f"def kernel({', '.join(names)}):\n" + textwrap.indent(f"{head}\n{body}\n", "    ")
        self.module = load(f"{HEADER}{DEFINITIONS}\n{text}")
        self.function = self.module.kernel
        self.arguments = {name: (_arguments(self.module) | arguments)[name] for name in names}

    def kernel(self, device, **options):
        return lw.kernel(device=device, group=self.group, **options)(self.function)

    def launch(self, device, **options):
        """Gives the arguments as the launch left them."""
        given = copy.deepcopy(self.arguments)
        self.kernel(device, **options)[self.shape](*given.values())
        return given

    def in_python(self):
        given = copy.deepcopy(self.arguments)
        if self.group:
            self.kernel("python", independent=True)[self.shape](*given.values())
        else:
            oracle.run(self.function, self.shape, *given.values())
        return given

    def check(self, device, **options):
        oracle.assert_same([*self.launch(device, **options).values()], [*self.in_python().values()])

    def levels(self):
        return levels(self.function)


def levels(function):
    """The levels of sharing that a function has been compiled for."""
    found = variants.cache_for(function.__code__).artefacts.values()
    return {Sharing(artefact.sharing) for artefacts in found for artefact in artefacts}


def cases(*rows):
    """Each row is a body, or a body with a shape and then a group."""
    return [(row,) if isinstance(row, str) else row for row in rows]


def case_id(row):
    return " ".join(row[0].split())[:70]
