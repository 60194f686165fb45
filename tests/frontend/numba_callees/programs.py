"""Seeded random scalar functions, over every type that Numba computes on.

They avoid only what Numba leaves undefined: long shifts, and floats that no integer holds.
"""

import random

import numpy as np

from tests.arrays.support import agree
from tests.language.support import load

THREADS = 24
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float32", "float64")
LITERALS = ("0", "1", "2", "-3", "255", "2**15", "HUGE", "0.1", "-2.5", "2**-1")
VARIABLES = ("x", "y", "z")
# Arrays keep the types that Python's numbers would lose.
_WRAPPER = """
@numba.njit
def function(a, b, c, d, e):
    p, q, r, s, t = scalars(a, b, c, d, e)
    return np.asarray(p), np.asarray(q), np.asarray(r), np.asarray(s), np.asarray(t)
"""


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = lambda *choices: self.random.choice(choices)
        self.types = {name: self.pick(*INTEGERS, "bool") for name in "abc"}
        self.types |= {name: self.pick(*FLOATS, "float32") for name in "de"}
        self.names = [*self.types]

    def integer(self, depth):
        """An expression that has an integer type, whatever the variables have become."""
        if depth <= 0:
            return self.pick(f"np.{self.pick(*INTEGERS)}({self.pick(*'abc')})", *LITERALS[:7])
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        return self.pick(
            f"({a} {self.pick('+', '-', '*', '//', '%', '&', '|', '^')} {b})",
            f"({a} {self.pick('<<', '>>')} ({b} & 31))",
            f"({a} ** ({b} % 7 - 2 if np.int8({b}) > 0 else 3))",
            f"({self.pick('-', '~')}{a})",
            f"numba.{self.pick(*INTEGERS)}({a})",
            f"abs({a})",
            f"({self.pick('int', 'round', 'math.floor', 'math.ceil')}(d) if abs(d) < 99 else 7)",
        )

    def number(self, depth):
        if depth <= 0:
            return self.pick(*self.names, *self.names, *LITERALS)
        a, b = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            *(f"({a} {symbol} {b})" for symbol in ("+", "-", "*", "/", "//", "%")),
            f"(({a} + {self.pick(*self.names)}) ** {self.pick(2, 3, 5)})",
            f"({self.pick(*'de')} ** (np.int8(a) % 9 - 4))",
            f"{self.pick('min', 'max')}({a}, +{b})",
            f"np.{self.pick('add', 'multiply', 'divide', 'maximum')}({a}, +{b})",
            f"{self.pick('math.sqrt', 'np.sqrt', 'math.fabs', 'float')}(abs(+{a}))",
            f"np.{self.pick(*FLOATS)}({a})",
            f"({a} if {self.condition(depth - 1)} else {b})",
            self.integer(depth),
        )

    def condition(self, depth):
        symbol = self.pick("<", "<=", "==", "!=", ">")
        return f"+{self.pick(*self.names)} {symbol} {self.number(depth)}"

    def statement(self, depth):
        name = self.pick(*VARIABLES)
        form = self.pick("=", "=", "+=", "*=", *(("if", "for") if depth else ()))
        if form not in ("if", "for"):
            return [f"{name} {form} {self.number(2)}"]
        head = f"if {self.condition(1)}:" if form == "if" else "for _ in range(np.uint8(b) % 4):"
        body = [line for _ in range(2) for line in self.statement(depth - 1)]
        return [head, *(f"    {line}" for line in body)]

    def text(self):
        lines = [f"{name} = +{self.number(1)}" for name in VARIABLES]
        self.names += VARIABLES
        lines += [line for _ in range(4) for line in self.statement(2)]
        results = [*VARIABLES, self.integer(3), self.number(2)]
        lines.append(f"return {', '.join(results)}")
        declared = self.pick("{}", "{}", "{'x': numba.float32}", "{'y': numba.float64}")
        return (
            "import math, numba\nimport numpy as np\nHUGE = 0x9E3779B97F4A7C15\n"
            f"@numba.njit(error_model='numpy', locals={declared})\n"
            "def scalars(a, b, c, d, e):\n" + "".join(f"    {line}\n" for line in lines) + _WRAPPER
        )


def _column(generator, name):
    if name in FLOATS:
        return (
            generator.normal(size=THREADS) * 10.0 ** generator.integers(3, size=THREADS)
        ).astype(name)
    wide = generator.integers(-(2**63), 2**63, THREADS) >> generator.choice([0, 40, 61], THREADS)
    return wide > 0 if name == "bool" else wide.astype(name)


def text(seed):
    writer = _Writer(seed)
    return f"# {writer.types}\n{writer.text()}"


def check(seed, device):
    generator = np.random.default_rng(seed)
    inputs = [_column(generator, name) for name in _Writer(seed).types.values()]
    agree(device, load(text(seed)).function, *inputs)
