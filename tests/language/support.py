"""Kernels made from snippets of text, so that a table of cases needs one line for each."""

import functools
import importlib.util
import itertools
import re
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path

import numpy as np

import lanewise as lw
from lanewise.language.scalars import scalar_class, scalar_name
from tests.harness import oracle

# A full vector of 64 lanes, and a tail.
THREADS = 67
HEADER = """\
import dataclasses, enum, functools, math, operator, typing
import numpy as np
import lanewise as lw
"""
# `f64` is before `float`, and `bool` before `int`, since they are subclasses.
TYPES = ("bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64")
TYPES += ("c64", "c128", "int", "float", "complex")

_numbers = itertools.count()


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="lanewise-snippets-")


def load(text, folder=None):
    """Import `text` from a file of its own."""
    path = Path(folder or _folder().name) / f"snippet_{next(_numbers)}.py"
    path.write_text(text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Snippet:
    """A kernel with `body`, in which `i` is the thread. A comment `# here` marks a line."""

    def __init__(self, body, arguments, definitions=""):
        self.arguments = arguments
        body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        self.text = HEADER + textwrap.dedent(definitions)
        self.text += f"\ndef kernel({', '.join(arguments)}):\n    i = lw.index()\n{body}\n"
        self.module = load(self.text)
        self.function = self.module.kernel

    def launch(self, device, threads=THREADS, **options):
        lw.kernel(device=device, **options)(self.function)[threads](*self.arguments.values())

    def line(self, mark="here"):
        lines = enumerate(self.text.splitlines(), 1)
        (number,) = [number for number, line in lines if line.endswith(f"# {mark}")]
        return number

    def is_named_in(self, message, mark="here"):
        """Whether a message names this file and the marked line."""
        name = re.escape(Path(self.module.__file__).name)
        return bool(re.search(rf'{name}("?,? line |:){self.line(mark)}\b', message))


def check(function, device, make, threads=THREADS, **options):
    """Require a kernel to leave the arguments from `make()` as plain Python leaves them."""
    expected, actual = make(), make()
    oracle.run(function, threads, *expected)
    lw.kernel(device=device, math="exact", **options)(function)[threads](*actual)
    oracle.assert_same(actual, expected, "argument")


def spelling(name):
    return name if name in ("int", "float", "complex") else f"lw.{name}"


TYPE_NUMBER = (
    "def type_number(value):\n    if isinstance(value, bool):\n        return 0\n"
    + "".join(
        f"    if isinstance(value, {spelling(name)}):\n        return {number}\n"
        for number, name in enumerate(TYPES)
    )
)
_KEEP = """
def keep(value, i, kind, whole, real):
    kind[i] = type_number(value)
    if isinstance(value, (lw.f16, lw.f32, float)):
        real[i] = value
    else:
        whole[i] = lw.cast(value, lw.i64)
"""


def evaluate(source, device, operands, definitions="", math="exact"):
    """The value, with its type, that an expression or a function body has in a kernel.

    The operands arrive at run time: once from memory, and once as scalar arguments. The two must
    give one outcome. Warnings have tests of their own.
    """
    loads = [f"{spelling(scalar_name(type(v)))}({name}_all[i])" for name, v in operands.items()]
    arrays = {f"{name}_all": np.full(THREADS, value) for name, value in operands.items()}
    results = {"kind": lw.i8, "whole": lw.i64, "real": lw.f64}
    results = {name: np.zeros(THREADS, cls) for name, cls in results.items()}
    snippet = Snippet(
        f"""
        if from_memory:
            keep(function({", ".join(loads)}), i, kind, whole, real)
        else:
            keep(function({", ".join(operands)}), i, kind, whole, real)
        """,
        {"from_memory": True, **results, **arrays, **operands},
        TYPE_NUMBER + _KEEP + textwrap.dedent(definitions) + _function(source, operands),
    )
    outcomes = []
    for snippet.arguments["from_memory"] in (True, False):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                snippet.launch(device, math=math)
        except (ArithmeticError, LookupError, ValueError) as error:
            outcomes.append(error)
        else:
            outcomes.append(_result(**results))
    if isinstance(outcomes[0], Exception) and type(outcomes[0]) is type(outcomes[1]):
        raise outcomes[0]
    assert_identical(*outcomes)
    return outcomes[0]


def evaluate_in_python(source, operands, definitions=""):
    module = load(HEADER + textwrap.dedent(definitions) + _function(source, operands))
    with np.errstate(all="ignore"):
        return module.function(**operands)


def assert_identical(actual, expected):
    """Require one type and one value. Python's and NumPy's bools count as one type."""
    assert (scalar_name(type(actual)), str(actual)) == (scalar_name(type(expected)), str(expected))


def _function(source, parameters):
    source = textwrap.dedent(source).strip()
    body = source if "return" in source else f"return {source}"
    return f"\ndef function({', '.join(parameters)}):\n{textwrap.indent(body, '    ')}\n"


def _result(kind, whole, real):
    for array in (kind, whole, real):
        oracle.assert_same(array, np.full_like(array, array[0]))
    name = TYPES[kind[0]]
    return scalar_class(name)(real[0] if name.startswith("f") else whole[0])


def row_id(value):
    """A short test id for a snippet or its operands."""
    if isinstance(value, dict):
        return ",".join(f"{scalar_name(type(v))}({v})" for v in value.values())
    return " ".join(value.split())[:60] if isinstance(value, str) else None
