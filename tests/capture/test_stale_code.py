"""A launch sees the current value of all that its kernel reads, and seldom compiles for it."""

import warnings

import numpy as np
import pytest

import lanewise as lw
from lanewise.launch.variants import RECOMPILE_LIMIT

KERNEL = """
@lw.kernel(math="exact")
def kernel(out):
    out[lw.index()] = value(lw.index())
"""

# A module's text, the expression that its function `value(i)` returns, and changes to make in turn.
CASES = {
    "number": ("K = 1", "K + i", "K = 2", "K = 3", "K = 2**40", "K = 2.5", "K = True", "K = 1"),
    "type of number": ("K = 0.1", "K * 3", "K = lw.f32(0.1)", "K = lw.f16(0.1)", "K = 0.1"),
    "sign of zero": ("K = 0.0", "np.copysign(1.0, K)", "K = -0.0", "K = 0.0", "K = -0.0"),
    "complex": ("K = 1 + 2j", "(K * i).imag", "K = 1 + 3j", "K = 4j", "K = 1 + 2j"),
    "flag": ("K = True", "i if K else -i", "K = False", "K = None", "K = 1"),
    "text": ("K = 'a'", "i if K == 'a' else -i", "K = 'b'", "K = 'a'"),
    "dtype": ("K = lw.f32", "K(0.1) + i", "K = lw.f64", "K = lw.i32"),
    "range": ("K = range(0, 5, 2)", "K.stop + i", "K = range(0, 6, 2)", "K = range(3)"),
    "tuple": ("K = (1, 2)", "sum(K)", "K = (1, 3)", "K = (1, 3, 5)", "K = (1, 3.5, 5)"),
    "table": ("K = (*range(40),)", "K[i]", "K = (*range(1, 41),)", "K = (9, 8, 7)"),
    "array": ("K = np.ones(3)", "K[i]", "K[1] = 5", "K = np.arange(6)[::2]", "K = b'abc'"),
    "shadowed builtin": ("", "abs(-i)", "abs = lambda x: 7", "del abs"),
    "helper": ("f = lambda i: i\ng = lambda i: -i", "f(i)", "f = g", "f = np.square"),
    "helper's code": ("f = lambda i: i\ng = lambda i: -i", "f(i)", "f.__code__ = g.__code__"),
    "helper's helper": ("f = lambda i: g(i)\ng = lambda i: -i", "f(i)", "g = lambda i: 4"),
    "two names of one helper": ("f = g = lambda i: i", "f(i) + 10 * g(i)", "g = abs", "f = g"),
    "identity of helpers": (
        "make = lambda: lambda i: i\nf, g = make(), make()",
        "1 if f is g else 2",
        "g = f",
        "g = make()",
    ),
    "identity of called helpers": (
        "make = lambda: lambda i: i\nf, g = make(), make()",
        "f(i) + g(i) + (f is g)",
        "g = f",
    ),
    "default": ("f = lambda k=1: k", "f() + i", "f.__defaults__ = (2,)", "f.__defaults__ = (3,)"),
    "keyword default": (
        "f = lambda *, k=1: k",
        "f() + i",
        "f.__kwdefaults__['k'] = 2",
        "f.__kwdefaults__ = {'k': 3}",
    ),
    "shifted default": ("f = lambda a=1, b=2: b", "f(i)", "f.__defaults__ = (3,)"),
    "longer defaults": ("f = lambda a, b=2: b", "f(i)", "f.__defaults__ = (2, 3)"),
    "closure": (
        "make = lambda k: lambda i: k * i\nf = make(1)",
        "f(i)",
        "f = make(2)",
        "f.__closure__[0].cell_contents = 3",
        "f = make(0.5)",
    ),
    "partial": (
        "from functools import partial\ng = lambda a, b, c=0: a + 10 * b + c\nf = partial(g, 1)",
        "f(i)",
        "f = partial(g, 2)",
        "f.keywords['c'] = 100",
        "f = partial(g, b=4)",
        "f = partial(g, c=4, b=1)",
    ),
    "module attribute": (
        "import math, types\nm = types.ModuleType('m')\nm.K, m.f = 1, abs",
        "m.f(m.K - i)",
        "m.K = 2",
        "m.f = math.trunc",
        "m = types.SimpleNamespace(K=9, f=abs)",
    ),
    "computed module attribute": (
        "import types\nm = types.ModuleType('m')\nK = '0'\nm.__getattr__ = lambda _: float(K)",
        "np.copysign(1.0, m.zero)",
        "K = '-0'",
    ),
    "class attribute": (
        "class A: K = 1\nclass B(A): pass",
        "B.K + i",
        "A.K = 2",
        "B.K = 3",
        "del B.K",
    ),
    "instance attribute": (
        "class A: K = 1\na = A()",
        "a.K + i",
        "a.K = 2",
        "a = A()",
        "A.K = 3",
        "a.K = 4",
    ),
    "method": (
        "class A:\n def f(self, i): return i\nclass B(A): pass\nb = B()",
        "b.f(i)",
        "A.f = lambda self, i: -i",
        "B.f = lambda self, i: 5",
        "b.f = lambda i: 6",
    ),
    "class of an instance": ("class A: K = 1\nclass B: K = 2\na = A()", "a.K", "a.__class__ = B"),
    "property": (
        "class A:\n n = 1\n K = property(lambda self: self.n * 0.0 + self.n)\na = A()",
        "a.K",
        "a.n = 0",
        "A.K = property(lambda self: 8)",
        "A.K = 9",
    ),
    "static method": (
        "class A:\n f = staticmethod(lambda i: i)",
        "A.f(i)",
        "A.f = staticmethod(lambda i: -i)",
        "A.f = classmethod(lambda cls, i: 3)",
    ),
    "struct": (
        "@lw.struct\nclass P:\n x: lw.f32\nK = P(1)",
        "K.x + i",
        "K = P(2)",
        "K = P(0)",
        "K = lw.vec2(7.0)",
    ),
    "struct's method": (
        "class Base:\n def f(self): return self.x\n@lw.struct\nclass P(Base):\n x: int",
        "P(i).f()",
        "Base.f = lambda self: -self.x",
        "P.f = lambda self: 7",
        "del P.f",
    ),
    "struct's operator": (
        "@lw.struct\nclass P:\n x: int\n def __radd__(self, o): return 1\n"
        "@lw.struct\nclass Q:\n x: int",
        "Q(i) + P(i)",
        "P.__radd__ = lambda self, o: 2",
        "Q.__add__ = lambda self, o: 3",
    ),
    "struct's truth": (
        "@lw.struct\nclass P:\n x: int",
        "1 if P(i) else 2",
        "P.__bool__ = lambda self: False",
    ),
    "struct's equality": (
        "@lw.struct\nclass P:\n x: int",
        "P(i) == P(1)",
        "P.__eq__ = lambda self, other: self.x < other.x",
    ),
    "struct's class": (
        "@lw.struct\nclass P:\n x: lw.f32",
        "P(0.1 + i).x",
        "@lw.struct\nclass P:\n x: lw.f64",
    ),
    "record": ("A = np.zeros(2, 'f4,f4')\nK = A[0]", "K['f0'] + i", "A[0] = 1, 2", "K = A[1]"),
    "enum": (
        "from enum import Enum\nE = Enum('E', {'A': 1, 'B': 2})\nK = E.A",
        "K.value + E.B.value",
        "K = E.B",
        "E = Enum('E', {'A': 1, 'B': 5})",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_seen(name, write, load):
    """By a kernel that has run, and by a new one that has only the caches to go on."""
    setup, expression, *changes = CASES[name]
    module = load(write("changing.py", f"{setup}\nvalue = lambda i: {expression}\n{KERNEL}"))
    for number, change in enumerate(["", *changes]):
        path = write(f"change{number}.py", change)
        exec(compile(path.read_text(), str(path), "exec"), vars(module))
        expected = [float(module.value(i)) for i in range(3)]
        for kernel in (module.kernel, module.kernel, lw.kernel(module.kernel, math="exact")):
            out = np.zeros(3)
            kernel[3](out)
            assert out.tolist() == expected, change


def test_a_deleted_global_is_an_error(write, load):
    module, out = load(write("gone.py", f"K = 1\nvalue = lambda i: K\n{KERNEL}")), np.zeros(1)
    module.kernel[1](out)
    del module.K
    with pytest.raises(lw.CompileError, match="'K' is not defined"):
        module.kernel[1](out)


def test_the_kernels_own_defaults(device):
    def fill(out, value=1, *, extra=10):
        out[lw.index()] = value + extra

    kernel, out = lw.kernel(fill, device=device), np.zeros(1)
    kernel[1](out)
    fill.__defaults__, fill.__kwdefaults__["extra"] = (2,), 20
    kernel[1](out)
    assert out[0] == 22


def test_a_helper_in_another_file_is_edited_between_runs(python, write):
    main = write(
        "main.py",
        f"import helper\nvalue = lambda i: helper.f(i)\n{KERNEL}\nkernel[3](out := np.zeros(3))\n"
        "print(out.tolist())",
    )
    for factor, operator, expected in (
        (2, "*", [0, 2, 4]),
        (3, "*", [0, 3, 6]),
        (3, "+", [3, 4, 5]),
    ):
        write("helper.py", f"K = {factor}\ndef f(i):\n    return i {operator} K\n")
        assert python(main) == str([*map(float, expected)])


def test_a_helper_is_edited_and_reloaded(write, load):
    module, out = load(write("user.py", f"value = lambda i: helper.f(i)\n{KERNEL}")), np.zeros(3)
    for step in (1, 2, 1):
        module.helper = load(write("helper.py", f"def f(i):\n    return i + {step}\n"))
        module.kernel[3](out)
        assert out.tolist() == [step, step + 1, step + 2]


def test_a_kernel_inside_a_function_compiles_once(compilations):
    def double(x):
        def twice(value):
            return 2 * value

        @lw.kernel
        def inner():
            x[lw.index()] = twice(x[lw.index()])

        inner[len(x)]()
        return x

    for size in range(1, 20):
        np.testing.assert_array_equal(double(np.arange(size)), 2 * np.arange(size))
    assert compilations == ["inner"]


def test_closures_from_one_factory(compilations):
    def scaler(factor):
        @lw.kernel
        def scale(x):
            x[lw.index()] *= factor

        return scale

    kernels = {factor: scaler(factor) for factor in range(30)}
    for factor, kernel in [*kernels.items()] * 2:
        kernel[2](x := np.ones(2))
        assert x.tolist() == [factor, factor]
    assert len(compilations) == 2


def test_a_changing_number_stops_being_compiled_in(compilations):
    time, step = 0.0, 0

    @lw.kernel
    def clock(out):
        out[lw.index()] = time + step

    out = np.zeros(1)
    for step in range(40):
        time = step / 8
        clock[1](out)
        assert out[0] == time + step
    assert len(compilations) == 2


def test_a_changing_number_that_is_needed_at_compile_time(compilations):
    size, offset = 1, 0

    @lw.kernel
    def last(out):
        out[lw.index()] = len((0,) * size) + offset

    out = np.zeros(1)
    for offset in range(30):
        size = 2 + offset % 3
        last[1](out)
        assert out[0] == size + offset
        if offset == 9:
            compilations.clear()
    assert not compilations


def test_a_kernel_that_keeps_recompiling_warns_once():
    @lw.kernel
    def fill(out, value: lw.Const[int]):
        out[lw.index()] = value

    out = np.zeros(1)
    for value in range(RECOMPILE_LIMIT):
        fill[1](out, value)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for value in range(100, 104):
            fill[1](out, value)
            assert out[0] == value
    (warning,) = caught
    assert warning.category is lw.KernelWarning
    assert "fill keeps being compiled again, because value keeps changing" in str(warning.message)
    assert (warning.filename, warning.lineno) == (
        __file__,
        fill.__wrapped__.__code__.co_firstlineno,
    )
