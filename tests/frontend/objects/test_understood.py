"""Whatever a class overrides, a kernel does as Python does, or refuses."""

import array
import ctypes
import re
import subprocess
import sys
import typing

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.objects.support import Expressions, text_of
from tests.harness import devices
from tests.language.support import load

ENUMS = """
class Mode(enum.StrEnum): FAST = "fast"; NONE = ""
class Gain(float, enum.Enum): THREE = 3.0; HALF = 0.5
class Odd(enum.Enum):
    A = 1; B = 2
    def __bool__(self): return self is Odd.B
    @classmethod
    def _missing_(cls, value): return cls.B
class Loose(enum.IntEnum):
    A = 1; B = 2
    def __eq__(self, other): return True
    def __radd__(self, other): return 50
    __hash__ = int.__hash__
class Planet(enum.Enum):
    EARTH = (6.0, 1); MARS = (0.5, 2)
    def __init__(self, mass, moons): self.mass = mass
Planet.mass = -1.0
class Bits(enum.Flag, boundary=enum.CONFORM): A = 1; C = 4
MODE = "fast"
def matched():
    match MODE:
        case Mode.FAST: return 1
    return 0
"""
RECORDS = """
class Unit(collections.namedtuple("Unit", "x y")):
    def __new__(cls, x, y=2): return super().__new__(cls, x / 4, y / 4)
class Twice(collections.namedtuple("Twice", "x")):
    @property
    def x(self): return self[0] * 2
    def __eq__(self, other): return True
    def __iter__(self): return iter((7, 8, 9))
class Pair(tuple):
    def __getitem__(self, k): return 60 + k
@dataclasses.dataclass(frozen=True)
class Seeded:
    seed: dataclasses.InitVar[int] = 0
    b: int = 1
    c: int = dataclasses.field(default=5, init=False, compare=False)
    def __post_init__(self, seed): assert seed < 9
    @classmethod
    def kind(cls): return cls.code
    code = 1
@dataclasses.dataclass(frozen=True, eq=False)
class Child(Seeded):
    d: int = 0
    code = 2
    @classmethod
    def kind(cls): return 10 * super().kind()
    def __radd__(self, other): return 3
Seeded.__add__ = lambda self, other: 4
@dataclasses.dataclass(frozen=True)
class Window:
    data: np.ndarray
    def __len__(self): return len(self.data)
    def __getitem__(self, k): return self.data[k] * 2
@dataclasses.dataclass(frozen=True)
class Counted:
    count: int
    def __len__(self): return self.count
    def __getitem__(self, k):
        if k >= self.count: raise IndexError("no more")
        return k * k
DATA = np.arange(5)
TWICE, PAIR = Twice(5), Pair((1, 2, 3))
"""
INSTANCES = """
class Id(int): pass
class Rate(float): pass
class Private:
    __shared = 7
    def __init__(self): self.__gain = 2
    def f(self, __x): return self.__twice(__x) + self.__shared
    def __twice(self, x):
        __inner = lambda: self.__gain * x
        return __inner()
class Config(dict): __getattr__ = dict.__getitem__
class Stack:
    items = [1, 2]
    def __len__(self): return len(self.items)
class Wrapped(functools.partial):
    def __call__(self, k): return self.func(k) + 100
class Meta(type):
    def __call__(cls, k): return k + 7
@dataclasses.dataclass(frozen=True)
class Hooked(metaclass=Meta): a: int
@functools.wraps(np.round)
def half_up(x): return np.floor(x + 0.5)
@functools.wraps(lw.popcount)
def negated(x): return -x
g = lambda v: v + 1; h = lambda v: v * 100
ID, RATE, private, config, stack = Id(3), Rate(0.1), Private(), Config(gain=2.5), Stack()
wrapped, poly, table = Wrapped(g), np.polynomial.Polynomial([1.0, 2.0]), {"a": 4, 1: np.arange(4)}
THREE, NUMBER = fractions.Fraction(3), int | float
"""
BUFFERS = """
ints, floats = array.array("i", [2**30] * 4), array.array("f", [0.1] * 4)
DATA = np.zeros((4, 2))
shorts, data = (ctypes.c_int16 * 4)(30000, 1, 2, 3), bytes([200] * 4)
view, matrix = memoryview(bytearray(data)), np.arange(16.0).reshape(4, 4).view(np.matrix)
"""
UNDERSTOOD = {
    "enums": (
        ENUMS,
        *(
            "MODE == Mode.FAST",
            "matched()",
            "(Mode.FAST, Mode.NONE)[n % 2] == ''",
            "x == Gain.THREE",
        ),
        *("Mode.NONE < Mode.FAST", "1 if (Mode.FAST, Mode.NONE)[n % 2] else 0", "n * Gain.HALF"),
        *("1 if Odd(n) else 0", "Odd(n).value", "Loose.A == n", "Loose.A != n", "x == Loose.A"),
        *("Loose.A is Loose(n % 2 + 1)", "n + Loose.A", "x + Loose.A", "Loose.A + Loose.B"),
        *("(Planet.EARTH, Planet.MARS)[n % 2].mass", "Bits(n * 2 + 1).value", "(~Bits(n)).value"),
        *("hasattr(Odd.A, 'value')", "Mode('fast') is Mode['FAST']", "Odd(n) in Odd", "len(Odd)"),
    ),
    "records": (
        RECORDS,
        *("Unit(n, 4).x", "Unit(n).y", "Unit(n)._replace(y=3).y", "Twice(n).x", "TWICE[0]"),
        *("TWICE == n", "Twice(n) != (2,)", "len(TWICE)", "sum(TWICE)", "n + 5 in TWICE"),
        *("sum(Window(DATA[n:]))", "sum(Counted(n))"),
        *("PAIR[n]", "len(PAIR)", "isinstance(PAIR, Pair)", "Pair((n, 1)) == (1, 1)"),
        *("Seeded(n).b", "Seeded(1, n).c", "Child(0, 1, n) == Child(0, 1, 2)", "Child.kind()"),
        *(
            "Seeded() == Child()",
            "Seeded() + Child()",
            "Child() + Child()",
            "Child().__class__.code",
        ),
        *("dataclasses.replace(Seeded(), seed=1, b=n).b", "getattr(Seeded(), 'e', n)"),
    ),
    "instances": (
        INSTANCES,
        *("x == ID", "ID * n", "lw.f32(0.1) == RATE", "0.1 == RATE", "private.f(n)", "THREE == 3"),
        *("config.gain * n", "len(stack)", "1 if stack else 0", "wrapped(n)", "Hooked(n)"),
        *("half_up(n + 0.5)", "negated(n)", "g(n)", "h(n)", "poly.coef[n % 2]"),
        *("table['a'] + table[1][n]", "'b' in table", "isinstance(n, NUMBER)"),
        *("range(n) == range(0, n)", "range(1, n, 2) == range(1, 2)", "1 if range(n) else 0"),
        "slice(n) == slice(1)",
        *("issubclass(Id, (Rate, int))", "isinstance(zip(), zip)", "(lambda **k: bool(k))()"),
    ),
    "buffers": (
        BUFFERS,
        *("ints[n] * 4", "floats[n] * 3", "shorts[n] * 2", "data[n] + data[0]", "sum(view)"),
        *("sum(ints[1:])", "matrix[n, 1]", "len(DATA.view(matrix.dtype)[n])"),
    ),
}


@pytest.mark.may_use_64_bits
@pytest.mark.parametrize("name", UNDERSTOOD)
@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.devices(*devices.QUICK)
def test_a_kernel_agrees_with_python(name, device):
    Expressions(*UNDERSTOOD[name]).check(device)


FROZEN = "@dataclasses.dataclass(frozen=True%s)\nclass P:\n a: int\n"
REFUSED = [
    (FROZEN % ", eq=False", "P(n) == P(n)", "same object as another"),
    (FROZEN % "" + " def __init__(self): pass", "P().a", "its own constructor"),
    (FROZEN % "" + " __bool__ = functools.partialmethod(bool)", "not P(n)", "P.__bool__ is not a"),
    (FROZEN % "" + " def __getattribute__(self, name): return 1", "P(n).a", "own __getattribute__"),
    (FROZEN % "" + "class Q(P): a = property(lambda s: 1, lambda s, v: 0)", "Q(n).a", "descriptor"),
    (FROZEN % "" + " k = 1\np = P(1); object.__setattr__(p, 'k', 2)", "p.k", "own attribute 'k'"),
    (
        FROZEN % "" + " def __len__(s): return s.a\n def __getitem__(s, k): return (1, 2, 3, 4)[k]",
        "sum(P(n))",
        "may not be at its len()",
    ),
    (
        "class B(abc.ABC):\n @abc.abstractmethod\n def f(s): pass\n"
        + (FROZEN % "").replace("P:", "P(B):"),
        "P(n).a",
        "P is abstract, since it lacks f",
    ),
    ("class E(enum.Enum): A = 0; B = 1", "E(n % 2).name == 'A'", "chosen at run time has no name"),
    ("A = array.array('d')", "isinstance(A, array.array)", "class of a 1-D Python buffer"),
    ("A = array.array('d')", "isinstance(A, np.ndarray)", "class of a 1-D Python buffer"),
    ("A = array.array('d')", "type(A) is np.ndarray", "class of a 1-D Python buffer"),
    ("class B(np.ndarray): pass\nA = np.ones(1).view(B)", "isinstance(A, B)", "tell the class"),
    ("A, B = bytes(4), np.ones(4, 'u1')", "(A if n else B)[n]", "buffer of uint8 and a 1-D array"),
    ("U = int | float\ndef f(n):\n match n:\n  case U(k): return k", "f(n)", "needs a class"),
    ("f = lambda a: a\ng = lambda **k: f(a=1, **k)", "g(a=n)", "two values"),
    ("F = fractions.Fraction(3)", "n == F", "cannot compare a Fraction"),
    ("", "x == (1, 2)", "cannot compare"),
    ("", "1 if f'{n}' else 0", "no truth value"),
    ("", "type(functools.partial(abs)) is int", "cannot tell the class"),
    ("class E(enum.IntEnum): A = 2**70", "E.A + 1", "more than 64 bits"),
    ("class E(enum.IntEnum): A = 1", "(E.A if n else 5) is E.A", "`is` cannot tell"),
    (
        "class M(type):\n def __instancecheck__(c, v): return v > 1\nclass C(metaclass=M): pass",
        "isinstance(n, C)",
        "own __instancecheck__",
    ),
    (
        "class B(np.ndarray):\n def __getitem__(s, k): return 1\nA = np.arange(9).view(B)",
        "A[n]",
        "A is a B, whose own __getitem__",
    ),
    ("M = np.eye(4).view(np.matrix)", "len(M[n])", "np.matrix"),
    ("M = np.eye(4).view(np.matrix)", "sum(len(row) for row in M)", "np.matrix"),
    ("f = np.vectorize(abs)", "f(n)", "cannot call"),
    ("f = np.poly1d([1, 2])", "f(n)", "cannot call"),
    ("class C(dict): __getattr__ = dict.__getitem__\nc = C()", "c.gain", "c raises KeyError"),
    ("d = {0: 1}", "d.pop(n)", "cannot change d"),
]


@pytest.mark.needs("cpu")
@pytest.mark.parametrize(("definitions", "expression", "words"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_not_understood_is_refused(definitions, expression, words):
    with pytest.raises(lw.CompileError, match=f"(?s){re.escape(words)}.*{re.escape(expression)}"):
        Expressions(definitions, expression).in_kernel()


@pytest.mark.needs("cpu")
def test_an_element_of_an_array_has_the_properties_of_its_class():
    class Plain(typing.NamedTuple):
        x: int

    class Twice(Plain):
        x = property(lambda self: self[0] * 2)

    @lw.kernel
    def read(items, out):
        out[0] = items[0].x

    read[1](np.array([(3,)], lw.dtype(Twice)), out := np.zeros(1))
    assert out[0] == Twice(3).x


@lw.kernel
def scale(items, factor):
    items[lw.index()] = items[lw.index()] * factor // 4


@pytest.mark.devices(*devices.QUICK)
def test_a_python_buffer_is_told_from_an_ndarray(device):
    kernel = scale.options(device=device)
    for make in (np.array, lambda a: array.array("i", a), lambda a: (ctypes.c_int32 * 1)(*a)) * 2:
        items, expected = (make(np.full(1, 2**30, np.int32)) for _ in range(2))
        with np.errstate(over="ignore"):
            expected[0] = expected[0] * 4 // 4
            kernel[1](items, 4)
        assert items[0] == expected[0]


@pytest.mark.needs("cpu")
@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_the_class_of_an_array_is_told_where_it_is_known():
    Expressions(
        "A, M, N = array.array('d'), np.matrix([[1]]), np.ones(1)",
        *("isinstance(A, tuple | float)", "isinstance(M, np.matrix)"),
        *("isinstance(M, np.ndarray)", "type(M) is np.ndarray", "isinstance(N, np.ndarray)"),
    ).check()
    Expressions("N = np.ones(1)", "isinstance(N, np.matrix)").check()


@pytest.mark.needs("cpu")
def test_isinstance_sees_through_a_proxy_and_takes_a_builtin():
    Expressions(
        "import weakref\nclass C: pass\nheld = C()\nproxy = weakref.proxy(held)",
        *("isinstance(proxy, C)", "isinstance(abs, collections.abc.Callable)"),
    ).check()


@pytest.mark.needs("cpu")
def test_a_python_buffer_of_64_bits_may_swap_with_an_ndarray():
    Expressions(
        """
        A, B = array.array("d", [0.1, 0.2, 0.3, 0.4]), np.arange(4.0)
        def swapped(a, b, n):
            for _ in range(n): a, b = b, a
            return a[n]
        """,
        *("(A if n else B)[n]", "swapped(A, B, n)"),
    ).check()


@pytest.mark.may_use_64_bits
@pytest.mark.devices(*devices.QUICK)
def test_the_fields_of_a_ctypes_structure_are_pythons_numbers(device):
    Expressions(
        """
        class S(ctypes.Structure):
            _fields_ = [("f", ctypes.c_float), ("a", ctypes.c_int16), ("b", ctypes.c_uint8 * 2)]
        A = (S * 4)(*(S(k / 10, 30000 + k, (200, k)) for k in range(4)))
        def whole(s): return s.a * 2 + s.b[0] * 2
        """,
        *("A[n].a + A[n].a", "A[n].b[0] * 2", "A[n].f * 0.1", "whole(A[n])"),
    ).check(device)


@pytest.mark.needs("cpu")
def test_a_python_buffer_takes_only_what_fits():
    with pytest.raises(OverflowError):
        scale[1](bytearray([200]), np.int64(8))
    with pytest.raises(lw.CompileError, match="needs an integer"):
        scale[1](bytearray([200]), 0.5)


@pytest.mark.needs("cpu")
def test_print_shows_what_the_class_says(capsys):
    shown = Expressions(
        """
        @dataclasses.dataclass(frozen=True)
        class P:
            a: int
            b: int = dataclasses.field(default=0, repr=False)
        class Q(P):
            def __repr__(self): return f"<{self.a}>"
        class R(Q):
            def __str__(self): return "r"
        settings = types.SimpleNamespace(k=1)
        def show(n):
            if n == 1: print(P(n), Q(n), R(n), (R(n),), f"{R(n)!r}", settings)
            return 0
        """,
        "show(n)",
    )
    for change in ("", "settings.k = 2"):
        shown.change(change)
        shown.check()
        in_python, in_kernel = capsys.readouterr().out.splitlines()
        assert in_kernel == in_python


@pytest.mark.needs("cpu")
def test_a_helper_that_an_edit_has_only_moved_is_found():
    helper = load("import math\ndef f(n):\n    return math.floor(n / 2)\n")
    with open(helper.__file__, "w") as file:
        file.write("# a comment\n\nimport math\ndef f(n):\n    return math.floor(n / 2)\n")
    Expressions(f"from {helper.__name__} import f", "f(n)").check()


@pytest.mark.needs("cpu")
def test_asserts_are_dropped_where_python_drops_them(tmp_path):
    path = tmp_path / "optimised.py"
    text = text_of("def f(n):\n    assert n < 0\n    return n", ["f(n)"])
    path.write_text(f"{text}kernel[4](out := np.zeros((1, 4)))\nprint(out.tolist())")
    done = subprocess.run([sys.executable, "-O", path], capture_output=True, text=True)
    assert done.stdout == "[[0.0, 1.0, 2.0, 3.0]]\n", done.stderr
