"""Seeded random functions of array expressions, views, assignments and loops.

A program grows by trial: a piece is kept only if NumPy can run it. In its text, `?name(x)` marks a
condition under which a kernel must give NumPy's very bits. NumPy's run tests it, and a kernel sees
only `(x)`.
"""

import linecache
import random
import re
import textwrap
import warnings
from typing import NamedTuple

import numpy as np

THREADS = 19
TYPES = ("float64", "float64", "float32", "float32", "int64", "int32", "int16", "uint8", "bool")
_OPERATORS = "+ + - - * * / // % & | ^ < <= == != >".split()  # noqa: SIM905
_UNARY = (
    *("-{}", "abs({})", "np.square({})", "np.sqrt(abs({}))", "np.floor({})", "np.sign({})", "~{}"),
    *("{} ** 2", "np.clip({}, 1, 3)", "{}.copy()", "np.logical_not({})", "{}.T", "{}.real"),
    *("np.zeros_like({})", "np.full_like({}, 3)", "np.array({})", "{}.flatten()", "np.diff({})"),
    *("np.sort({})", "np.roll({}, k)", "np.cumsum(?exact({}))", "np.unique({})", "np.flip({}) * 1"),
)
_BINARY = (
    *("np.minimum({}, {})", "np.maximum({}, {})", "np.where({0} > {1}, {0}, {1})"),
    *("np.concatenate(({}, {}))", "np.stack(({}, {}))", "np.array([{}, {}])", "np.outer({}, {})"),
    *("?exact({}) @ ?exact({})", "np.logical_and({}, {})"),
)
_REDUCTIONS = ("sum", "sum", "min", "max", "argmax", "argmin", "any", "all")
_SLICES = (":", ":", "1:", ":-1", "::-1", "::2", ":k", "k:", "1:3", "k:k + 1", "None")
_SCALARS = ("2", "3", "0.5", "1.5", "k", "True", "np.float32(2)", "np.int8(3)")


class Unsuitable(Exception):
    """A kernel need not give NumPy's bits here, as the manual says."""


def _require(holds, x):
    if not np.all(holds):
        raise Unsuitable
    return x


_CONDITIONS = {
    # Sums of these, and of their products, are exact in any order.
    "exact": lambda x: _require((abs(x * 1.0) <= 64) & (x * 4.0 % 1 == 0) & (x.dtype != "f2"), x),
    "nonzero": lambda x: _require(x != 0, x),
    "castable": lambda x: _require(x.dtype.kind != "f" or (x >= 0) & (x < 127), x),
    "array": lambda x: _require(isinstance(x, np.ndarray) and 0 < x.ndim <= 3 and x.size < 400, x),
    "like": lambda pair: _require(pair[0].ndim == pair[1].ndim, pair),
}


class Program(NamedTuple):
    inputs: dict[str, np.ndarray]
    statements: list[str]
    results: list[str]

    def text(self, results=None):
        lines = ["k = int(k)", *self.statements, f"return ({', '.join(results or self.results)},)"]
        return f"def f({', '.join(self.inputs)}):\n" + textwrap.indent("\n".join(lines), "    ")

    def source(self):
        return re.sub(r"\?\w+", "", self.text()) + "\n"

    def function(self):
        source, namespace = self.source(), {"np": np}
        name = f"<array program {hash(source)}>"
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
        exec(compile(source, name, "exec"), namespace)
        return namespace["f"]

    def runs(self, threads=THREADS, results=None):
        """Whether NumPy runs it, within its conditions."""
        namespace = {"np": np, **_CONDITIONS}
        exec(self.text(results).replace("?", ""), namespace)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("error")
                for i in range(threads):
                    namespace["f"](*(a[i].copy() for a in self.inputs.values()))
        except Exception:
            return False
        return True


class _Writer:
    def __init__(self, seed):
        self.random, data = random.Random(seed), np.random.default_rng(seed)
        n, m = (self.random.choice((1, 2, 3, 3, 4, 5, 9, 17)) for _ in range(2))
        shapes = {"a": (n, m), "b": (m,), "c": self.pick((m,), (n, 1), (m, n), (1, m), (n, m))}
        inputs = {name: self.values(data, shape) for name, shape in shapes.items()}
        inputs["p"] = data.integers(-m, m, (THREADS, self.pick(m, 2)))
        inputs["k"] = data.integers(0, 4, THREADS)
        self.program, self.arrays = Program(inputs, [], []), [*shapes]

    def pick(self, *options):
        return self.random.choice(options)

    def values(self, data, shape):
        dtype = np.dtype(self.pick(*TYPES))
        whole = data.integers(0 if dtype.kind in "ub" else -6, 7, (THREADS, *shape))
        values = {"f": whole / 2, "b": whole % 2}.get(dtype.kind, whole).astype(dtype)
        return np.asfortranarray(values) if self.random.random() < 0.15 else values

    def key(self, array):
        if self.random.random() < 0.2:
            return self.pick(f"{array} > 1", "p", "..., p", "b > 0", "..., b != 2", "[0, -1]")
        items = [self.pick(*_SLICES, "0", "-1") for _ in range(self.pick(1, 1, 2))]
        return ", ".join(["..."] * (self.random.random() < 0.2) + items)

    def operand(self, depth):
        return self.pick(*_SCALARS) if self.random.random() < 0.25 else self.array(depth)

    def array(self, depth):
        for _ in range(6 if depth > 0 else 0):
            text = f"?array({self.operation(depth - 1)})"
            if self.program.runs(2, [text]):
                return text
        return self.pick(*self.arrays, self.arrays[-1])

    def operation(self, depth):
        x = self.array(depth)
        match self.pick("operator", "operator", "view", "view", "unary", "binary", "other"):
            case "operator":
                symbol, operands = self.pick(*_OPERATORS), [x, self.operand(depth)]
                self.random.shuffle(operands)
                divides = "?nonzero" * (symbol in ("/", "//", "%"))
                return f"{operands[0]} {symbol} {divides}({operands[1]})"
            case "view":
                return f"{x}[{self.key(x)}]"
            case "unary":
                return self.pick(*_UNARY).format(x)
            case "binary":
                return self.pick(*_BINARY).format(x, self.array(depth))
        name = self.pick(*_REDUCTIONS)
        options = self.pick("axis=0", "axis=-1", "keepdims=True", "axis=-1, keepdims=True")
        return self.pick(
            *[f"{'?exact' * (name == 'sum')}({x}).{name}({options})"] * 3,
            f"?castable({x}).astype(np.{self.pick(*TYPES)})",
            f"{x} - {self.array(0)}.max()",
            self.pick("np.arange(k + 1)", "np.ones((k, len(b)))", "np.eye(len(b))"),
        )

    def change(self):
        """A statement that keeps each variable's type."""
        name, depth = self.pick(*self.arrays), self.pick(0, 1, 2)
        target, symbol = self.pick(name, f"{name}[{self.key(name)}]"), self.pick(*"+-*")
        value = self.pick(self.array(depth), f"{name}[{self.key(name)}]")
        match self.pick("store", "store", "update", "update", "bind", "bind", "swap"):
            case "store":
                value = self.pick("1", *[f"?castable({value})"] * 4)
                return f"{name}[{self.key(name)}] = {value}"
            case "update":
                return f"{target} {symbol}= {self.pick('2', value, value)}"
            case "bind":
                cast = f"?castable({value}).astype({name}.dtype, copy=False)"
                return f"{name} = ?like(({cast}, {name}))[0]"
        other = self.pick(*self.arrays)
        return f"assert {name}.dtype == {other}.dtype\n{name}, {other} = ?like(({other}, {name}))"

    def statement(self):
        if len(self.arrays) == 3 or self.random.random() < 0.35:
            return f"v{len(self.arrays)} = {self.array(self.pick(1, 2, 2, 3))}"
        head = self.pick("", "", "if k % 2:", "for _ in range(k):", "for _ in range(2):")
        if not head:
            return self.change()
        body = "\n".join(self.change() for _ in range(self.pick(1, 1, 2)))
        return f"{head}\n{textwrap.indent(body, '    ')}"

    def write(self):
        wanted = self.pick(2, 3, 4)
        for _ in range(60):
            text = self.statement()
            longer = self.program._replace(statements=[*self.program.statements, text])
            if longer.runs(results=["k"]):
                self.program = longer
                self.arrays += re.findall(f"^v{len(self.arrays)}", text)
            if len(self.program.statements) == wanted:
                break
        return self.program._replace(results=self.arrays[-2:])


def generate(seed):
    return _Writer(seed).write()
