"""A small kernel whose threads may share elements, and what each of its launches must do."""

import textwrap
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lanewise.language.scalars import scalar_class

# Plain Python's result and no warning, although threads share the elements that they update.
UPDATES = "updates"
# The same, where no thread loads what another stores.
APART = "apart"
# If the threads of a launch collide: row-major order and a warning, or a `RaceError`.
CONFLICT = "conflict"
# A `RaceError` on every device.
MISSING_BARRIER = "missing barrier"

HEADER = "import numpy as np\nimport lanewise as lw\n"
INDICES = {
    1: "n = i = lw.index()",
    2: "i, j = lw.index2()\nn = i * lw.grid.size(1) + j",
    3: "i, j, k = lw.index3()\nn = (i * lw.grid.size(1) + j) * lw.grid.size(2) + k",
}


class Launch(NamedTuple):
    shape: tuple[int, ...]
    arguments: tuple[str, ...]  # expressions over the case's arrays, such as "a[1:]"


@dataclass
class Case:
    """In the body, `n` is the thread's number in row-major order, and `i`, `j`, `k` its indices."""

    rule: str
    parameters: list[str]
    body: str
    arrays: dict[str, np.ndarray]
    launches: list[Launch]
    definitions: str = ""
    group: int | None = None
    unordered: tuple[str, ...] = ()  # arrays in which each row is compared as a multiset
    may_lack_atomics: bool = False  # then a GPU may refuse it
    overflows: bool = False  # whether the whole of an `int` beyond 64 bits is used
    name: str = field(default="", compare=False)

    def source(self):
        body = f"{INDICES[len(self.launches[0].shape)]}\n{self.body}"
        kernel = f"def kernel({', '.join(self.parameters)}):\n{indented(body)}\n"
        return "\n".join(filter(None, [HEADER, self.definitions, kernel]))

    def __str__(self):
        arrays = [
            f"# {name}: {array.dtype}{list(array.shape)}, from {array.ravel()[:8].tolist()}"
            for name, array in self.arrays.items()
        ]
        option = f", group={self.group}" if self.group else ""
        launches = [
            f"# lw.kernel(kernel{option})[{shape}]({', '.join(arguments)})"
            for shape, arguments in self.launches
        ]
        return "\n".join([f"# {self.name}: {self.rule}", self.source(), *arrays, *launches, ""])


def indented(text):
    return textwrap.indent(text, "    ")


def numbers(rng, shape, type_, low=0, high=9):
    """Small whole numbers, whose sums are exact in every type and every order."""
    values = np.random.default_rng(rng.getrandbits(32)).integers(low, high + 1, shape)
    return values.astype(scalar_class(type_))


def extent(rng):
    """Mostly a few vectors and a ragged end; sometimes one thread."""
    return rng.choice([1, 2, 3, 8, 17, 32, 33, 64, 67, 100, rng.randint(2, 150)])


def plain_type(rng, traits):
    return rng.choice(["i32", "i64", "u32", "f32", *["f64"] * traits.doubles])
