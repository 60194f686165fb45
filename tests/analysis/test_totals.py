"""Totals that nested loops move both ways, whose ranges decide which tests and checks are dropped.

`python -m tests.analysis.test_totals 1000` runs more of the random ones.
"""

import random
import sys
import textwrap

import numpy as np
import pytest

from tests.language.support import load

DATA = np.random.default_rng(0).integers(0, 4, (16, 64))

PROGRAM = """
import lanewise as lw
def walk(row):
    at = log = 0
    def draw():
        nonlocal at
        at += 1
        return int(row[at % 64]) % 4
    def note(value):
        nonlocal log
        log = (log * 31 + value) % 1000003
{body}
    return log
@lw.kernel
def each(data, out):
    out[lw.index()] = walk(data[lw.index()])
"""
STACK = """
top = 0
while top >= 0 and at < 40:
    note(top)
    top -= 1
    for _ in range(draw() // 2 * 2):
        for _ in range(1 + draw() % 2):
            top += 1
"""


def _lines(chance, depth):
    name = chance.choice("xxxy")
    amount = chance.choice(["1", "1", "1", "2", "draw()", "draw() % 2"])
    kind = chance.random() if depth else chance.uniform(0, 0.55)
    if kind < 0.4:
        return [f"{name} {chance.choice('+-')}= {amount}"]
    if kind < 0.55:
        return [f"note({chance.choice([name, f'{name} > 0', f'{name} < 0', f'{name} // 2'])})"]
    if kind < 0.6 and depth < 3:
        return [f"if draw() == 0: {chance.choice(['break', 'continue'])}"]
    heads = ["for _ in range(draw()):"] * 4 + [
        "for _ in range(2):",
        "while draw() > 1 and at < 99:",
    ]
    heads += [f"while {name} {order} 0 and draw() and at < 99:" for order in (">=", "<=")]
    heads += ["if draw() > 1:"] * (depth < 3)
    body = [line for _ in range(chance.randint(1, 3)) for line in _lines(chance, depth - 1)]
    return [chance.choice(heads), *(f"    {line}" for line in body)]


def random_body(seed):
    chance = random.Random(seed)
    nests = (
        "\n".join(["x = y = 0", *_lines(chance, 3), "note(x > 0); note(x < 0)"]) for _ in "ab" * 4
    )
    return "\n".join(nests)


def check(body):
    module = load(PROGRAM.format(body=textwrap.indent(body, "    ")))
    out = np.zeros(len(DATA), np.int64)
    module.each[len(DATA)](DATA, out)
    assert out.tolist() == [module.walk(row) for row in DATA], body


def test_an_inner_loop_pushes_more_than_its_outer_loop_pops():
    check(STACK)


@pytest.mark.parametrize("seed", range(20, 24))
def test_random_totals_agree_with_python(seed):
    check(random_body(seed))


if __name__ == "__main__":
    for number in range(int(sys.argv[1])):
        check(random_body(number))
