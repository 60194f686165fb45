"""A bundle holds the code that its kernels use, and nothing else of the project."""

import ast
import re
import sys
import types

import pytest

from lanewise.bundles.excerpts import excerpt_of
from lanewise.capture.bytecode import matches, relocatable
from tests.bundles.support import PRELUDE, SHOP, Project, execute, parts_of, without_sources

# Nothing that has the word "secret" in it, in either case, is used by a kernel.
PRICES = '''
"""A secret docstring."""
import dataclasses
import enum
import math

SECRET_KEY = "a secret constant"
FEE, MODE, STEPS = 0.25, "net", (1, 2)
WEIGHTS = np.array([1.0, 10.0])


class Tier(enum.IntEnum):
    LOW = 1
    SECRET_MEMBER = 7654321


@dataclasses.dataclass(frozen=True)
class Account:
    limit: int
    token: str


ACCOUNT = Account(5, "a secret field")


def marked(note):
    return lambda function: function


class Pricing:
    """A secret about the class."""

    KEY = "secret"  # a secret comment

    @staticmethod
    @marked("a secret argument")
    def rate(x, floor=3):  # a secret on the first line
        """A secret
        on two lines."""
        # a secret comment on its own line
        assert x >= 0, "a price of #1"  # a secret after a check
        "a secret between statements"
        return max(x * 2, floor) + math.floor(0.5)

    def secret_method(self):
        return "secret"


def make(bonus):
    password = "a secret beside a closure"

    def add(x): "a secret, é"; return x + bonus // x  # secret

    return add


add = make(100)
HALVE, NOTE = (lambda x: 8 // x), (lambda: "a secret on a lambda's line")


@lw.kernel
def price(x: lw.Array1[lw.i64], out: lw.Array1[lw.f64]):
    """A secret about the kernel."""
    i = lw.index()  # secret
    total = Pricing.rate(x[i]) + add(x[i]) + HALVE(x[i])  # secret
    if MODE == "net":
        out[i] = (total + FEE + STEPS[1] + ACCOUNT.limit + Tier.LOW) * WEIGHTS[i]
'''
USE = """
from shop.prices import price
price[2](np.array([1, 4]), out := np.zeros(2))
assert out.tolist() == [3 + 101 + 8 + 8.25, (8 + 29 + 2 + 8.25) * 10]
try:
    price[1](np.array([-1]), out)
except AssertionError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    files = {"pyproject.toml": SHOP["pyproject.toml"], "src/shop/prices.py": PRELUDE + PRICES}
    project = Project(tmp_path_factory.mktemp("prices"), files)
    return project, project.build().stdout


def test_nothing_that_no_kernel_uses_is_stored(prices):
    everything = b"\n".join(parts_of(prices[0].bundle.read_bytes()))
    assert b"def rate(x, floor=3):\n" in everything
    assert not re.findall(rb"(?i).{0,40}(?:secret|7654321)", everything)


def test_it_runs_without_sources_and_quotes_the_code(prices, tmp_path):
    project = prices[0].copy(tmp_path / "copy")
    project.edit("prices.py", "A secret about the kernel", "Another docstring")
    without_sources(project.package)
    printed = project.run(USE).stdout
    assert '    assert x >= 0, "a price of #1"\n' in printed and "secret" not in printed


def test_the_build_lists_the_captured_values(prices):
    listed = prices[1].partition("It stores these captured values:\n")[2]
    assert [line.strip() for line in listed.splitlines()] == [
        "bonus = 100, in shop.prices.make.<locals>.add",
        "floor = 3, a default of shop.prices.Pricing.rate",
        "shop.prices.ACCOUNT.limit = 5",
        "shop.prices.ACCOUNT.token = a string",
        "shop.prices.FEE = 0.25",
        "shop.prices.MODE = 'net'",
        "shop.prices.STEPS[0] = 1",
        "shop.prices.STEPS[1] = 2",
        "shop.prices.Tier.LOW = 1",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="the export is tested on Linux")
def test_an_exported_library_has_no_comment_either(prices, tmp_path):
    """Its header documents each function by the kernel's docstring."""
    file = prices[0].package / "prices.py"
    execute(sys.executable, "-m", "lanewise", "export", file, "-o", tmp_path)
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".h"]
    everything = b"\n".join(path.read_bytes() for path in written)
    assert b'assert x >= 0, "a price of #1"' in everything
    assert not re.findall(rb"(?i).{0,40}secret", everything)


AWKWARD = '''
import os.path
from math import sqrt as root

def sqrt(x): return root.real(x)
def again(n):
    return again(n - 1) if n else os.path.join("#", "")

class Outer:
\tclass _Inner:
\t\tdef __hidden(self): return self.__kept, Outer, super().x, __class__
\t\tdef sqrt(self): return sqrt(2)
\t\tshort = lambda self: self.__kept
\tdef method(self, __a):
\t\tdef nested():
\t\t\t"""fast"""
\t\t\tnonlocal __a
\t\t\treturn self.__b, __a, Outer, again, "fast"
\t\treturn nested

def factory(a, b):
    global later
    class Local:
        @staticmethod
        def both(): return a, Local, sqrt
    def later(): return later, b
    def recursive(): return recursive, """
# not a comment
"""
    return Local.both, recursive, [lambda: (a, k) for k in range(1)][0], lambda: lambda: a

if os:
    def conditional(
        x,  # one
        y=lambda: 0,
    ):
        ("only"
         "strings")
pair = {"é": lambda x: (x +  # one
    1), 2: lambda x: x + \\
2}
'''


def test_a_function_compiles_alone_as_it_does_in_its_file(tmp_path, use):
    (tmp_path / "awkward.py").write_text(AWKWARD, encoding="utf-8")
    m = use(tmp_path, "awkward")
    made = [*m.factory(1, 2), m.Outer().method(1), *m.pair.values()]
    made += [made[3](), *vars(m).values(), *vars(m.Outer._Inner).values()]
    functions = [item for item in made if isinstance(item, types.FunctionType)]
    assert len(functions) == 16
    for function in functions:
        code, (text, line) = function.__code__, excerpt_of(function).standalone()
        assert any(matches(code, text, relocatable, line)), text
        assert "# one" not in text and "only" not in text and ast.parse(text)


def test_functions_that_differ_in_one_constant_or_line_have_other_forms():
    texts = [
        "x + 1",
        "x + 1.0",
        "x + True",
        "x - 1",
        "y + 1",
        "(\nx + 1)",
        "x in {1, 2}",
        "x in {1}",
    ]
    found = [relocatable(eval(f"lambda x: {text}").__code__) for text in texts]
    assert all(found.count(item) == 1 for item in found)
