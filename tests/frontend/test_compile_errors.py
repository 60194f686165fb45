"""What a kernel may not say is a CompileError that shows the place and what to write instead."""

import re
import time

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import THREADS, Snippet, row_id

# These are the frontend's work, which is the same for every device.
pytestmark = [pytest.mark.devices(*devices.HOSTS, *devices.HARDWARE), pytest.mark.may_use_64_bits]

DEFINITIONS = """
@lw.struct
class Point:
    x: lw.f32
    y: lw.f32

def helper(a, b):
    return a + b
"""

# The body, and the text within which the carets must start.
UNSUPPORTED = [
    ("v = hex(x[i])", "hex(x[i])"),
    ('x[i] = "text"', 'x[i] = "text"'),
    ('v = "a" if x[i] else "b"', '"a" if x[i] else "b"'),
    ('v = f"{i}"; x[i] = len(v)', 'v = f"{i}"; x[i] = len(v)'),
    ("try:  # here\n    x[i] = 1\nexcept IndexError:\n    pass", "try:"),
    ("with np.errstate():  # here\n    x[i] = 1", "with np.errstate():"),
    ("yield x[i]", "yield x[i]"),
    ("class Inner: pass", "class Inner"),
    ("global total; total = i", "global total; total = i"),
    ("x[i] = m[i]", "x[i] = m[i]"),
    ("v = x[x]", "x[x]"),
    ("p = Point(1, 2)\np.x = 3  # here", "p.x = 3"),
    ("t = (1, 2)\nt[0] = i  # here", "t[0] = i"),
    ("v = (i, Point(1, 2))[i % 2]", "(i, Point(1, 2))[i % 2]"),
    ("v = np.fft.fft(x)", "np.fft.fft(x)"),
    ("v = x.tofile('file')", "x.tofile('file')"),
    ("v = m.sum(axis=n)", "m.sum(axis=n)"),
    ("v = open('file')", "open('file')"),
]
# Python refuses these too, so the message need only name the culprit.
MISTAKES = [
    ("x[i] = missing", "missing"),
    ("x[i] = math.nothing(1)", "nothing"),
    ("x[i] = Point(1, 2).z", "z"),
    ("x[i] = Point(1).x", "y"),
    ("x[i] = helper(1)", "b"),
    ("x[i] = helper(1, 2, c=3)", "c"),
    ("x[i] = x[i / 2]", "float"),
    ("x[i] = x[i, 0]", "ind(ex|ices)|ax[ie]s"),
    ("x[i] = x[i] & 1", "f32"),
    ("x[i] = n[0]", "int"),
    ("x[i] = n(0)", "int"),
    ("x[i] = None", "None"),
    ("x[i] = -Point(1, 2)", "Point"),
    ("x[i] = len(n)", "int"),
    ("x[i] = lw.bitcast(x[i], lw.i64)", "i64"),
    ("a, b = 1, 2, 3", "3|three|too many"),
    ("for j in range(x[i]): pass", "f32"),
    ("for j in n: pass", "int"),
]


def refusal(body, device, definitions=DEFINITIONS):
    """The snippet and its message. Nothing may have run."""
    marked = body if "# here" in body + definitions else f"{body}  # here"
    x = np.zeros(THREADS, lw.f32)
    snippet = Snippet(marked, dict(x=x, m=np.zeros((THREADS, 3), lw.f32), n=5), definitions)
    with pytest.raises(lw.CompileError) as caught:
        snippet.launch(device)
    assert not x.any()
    error = caught.value
    assert error.__cause__ is None
    assert error.__context__ is None or error.__suppress_context__
    assert not any(part in str(entry.path) for entry in caught.traceback for part in INTERNALS)
    return snippet, str(error)


INTERNALS = ("lanewise/frontend", "lanewise/passes", "lanewise/backends")


def underlined(snippet, message):
    """The marked line as the message quotes it, the first caret's column, and what follows."""
    code = snippet.text.splitlines()[snippet.line() - 1].removesuffix("# here").strip()
    found = re.search(rf"^( *{re.escape(code)}.*)\n( *)[~^]*\^[~^]*$", message, re.MULTILINE)
    assert found, message
    return found[1], len(found[2]), message[found.end() :]


@pytest.mark.parametrize(("body", "culprit"), UNSUPPORTED, ids=row_id)
def test_unsupported_python_is_shown_with_advice(body, culprit, compiled_device):
    snippet, message = refusal(body, compiled_device)
    assert snippet.is_named_in(message), message
    line, column, rest = underlined(snippet, message)
    assert line.index(culprit) <= column < line.index(culprit) + len(culprit), message
    assert len(rest.split()) >= 3, f"no advice in:\n{message}"


@pytest.mark.parametrize(("body", "culprit"), MISTAKES, ids=row_id)
def test_a_mistake_is_shown_and_named(body, culprit, compiled_device):
    snippet, message = refusal(body, compiled_device)
    assert snippet.is_named_in(message), message
    line, _, _ = underlined(snippet, message)
    assert re.search(rf"\b({culprit})\b", message.replace(line, "")), message


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("p = Point(1, 2)\np.x = 3  # here", r"lw\.replace"),
        ("v = np.linalg.eig(m)", r"np\.linalg\.eigh"),
        ("x[i] = math.sqrt(m[i])", "NumPy's function"),
        ("v = lw.vec3(m[i]).norm()", "'length'"),
        ("v = lw.mat2(x[i]).determinant()", "'det'"),
        ("lw.atomic.add(x[0], 1)", r"add\(array, index, value\)"),
        ("v = lw.index(0)", r"Write index\(\)"),
    ],
    ids=row_id,
)
def test_the_advice_names_the_replacement(body, advice, compiled_device):
    snippet, message = refusal(body, compiled_device)
    assert re.search(advice, underlined(snippet, message)[2]), message


@pytest.mark.parametrize(
    "body",
    [
        "v = x if x[i] else 1.0\nx[i] = v",
        "v = (1, 2) if x[i] else (1, 2, 3)\nx[i] = v[0]",
        "v = x if x[i] else m\nx[i] = len(v)",
        "v = ()\nfor j in range(n):\n    v = (v, j)\nx[i] = len(v)",
    ],
    ids=row_id,
)
def test_values_with_no_common_type_cannot_merge(body, compiled_device):
    snippet, message = refusal(body, compiled_device)
    assert snippet.module.__file__ in message
    assert "^" in message


def test_a_kernel_cannot_return_a_value(compiled_device):
    snippet, message = refusal("return x[i]", compiled_device)
    assert snippet.is_named_in(message), message


def test_the_chain_of_calls_is_shown(compiled_device):
    definitions = """
        def inner(v):
            return hex(v)  # here

        def outer(v):
            return inner(v)[0]  # middle
    """
    snippet, message = refusal("x[i] = outer(x[i])  # top", compiled_device, definitions)
    assert all(snippet.is_named_in(message, mark) for mark in ("top", "middle", "here")), message
    assert "outer" in message and "inner" in message


def test_the_caret_counts_characters_not_bytes(compiled_device):
    snippet, message = refusal("größe = 1; x[i] = größe + missing", compiled_device)
    line, column, _ = underlined(snippet, message)
    assert column == line.index("missing")


def _doubling(levels):
    """Few lines, whose inlining would take `2**levels` copies."""
    text = "def f0(v):\n    return v * v + 1\n"
    text += "".join(f"def f{k + 1}(v):\n    return f{k}(f{k}(v))\n" for k in range(levels))
    return f"{text}f = f{levels}\n"


ENDLESS = {
    "direct": "def f(v):\n    return v if v < 1 else f(v - 1)",
    "twice": "def f(v):\n    return v if v < 2 else f(v - 1) + f(v - 2)",
    "mutual": "def f(v):\n    return v if v < 1 else g(v)\ndef g(v):\n    return f(v / 2)",
    "no base case": "def f(v):\n    return f(v)",
    "new constants": "def f(v, k=0):\n    return v if v < k else f(v, k + 1)",
    "growing types": "def f(v):\n    return f((v, v))",
    "growing closures": "def f(v, g=abs):\n    return f(v, lambda w: g(g(w)))",
    "branching constants": "def f(v, k=60):\n    return v if k == 0 else f(f(v * v, k - 1), k - 1)",
    "doubling calls": _doubling(60),
    "doubling tuples": "def f(v):\n    t = (v,)\n" + "    t = t + t\n" * 60 + "    return sum(t)",
    "repeated tuple": "def f(v):\n    return sum((v,) * 10**10)",
    "huge constant": "def f(v):\n    return v + 9**9**9**9",
}


@pytest.mark.timeout(120, method="thread")
@pytest.mark.parametrize("name", ENDLESS)
def test_a_kernel_that_would_never_finish_compiling_is_refused_in_seconds(name, compiled_device):
    start = time.process_time()
    snippet, message = refusal("x[i] = f(x[i])", compiled_device, ENDLESS[name])
    assert time.process_time() - start < 10
    assert snippet.is_named_in(message), message
    assert len(message.splitlines()) < 100
    if name in ("direct", "twice", "mutual"):
        assert re.search("recurs|calls itself", message)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y[i] = " + " + ".join(["y[i]"] * 300), 300),
        ("if i < 0: pass\n" + "".join(f"elif i == {k}: y[i] = 7\n" for k in range(100)), 7),
        ("".join(" " * k + "if y[i] > 0:\n" for k in range(40)) + " " * 40 + "y[i] = 7", 7),
        ("for j in range(10**12):\n    if j == 6: break\n    y[i] += 1", 7),
        ("y[i] = f30(y[i])", 31),
    ],
    ids=["long sum", "long ladder", "deep nest", "long constant loop", "deep calls"],
)
def test_a_large_kernel_that_people_might_write_compiles(body, expected, compiled_device):
    chain = "def f0(v):\n    return v\n"
    chain += "".join(f"def f{k + 1}(v):\n    return f{k}(v) + 1\n" for k in range(30))
    y = np.ones(THREADS, lw.i32)
    Snippet(body, dict(y=y), chain).launch(compiled_device)
    assert (y == expected).all()


@pytest.mark.parametrize("name", ["view", "astype", "bit_count", "conj"])
def test_a_method_with_the_wrong_arguments_is_named_as_it_was_written(name):
    @lw.kernel
    def misuse(a):
        getattr(a[0], name)(1, 2)

    with pytest.raises(lw.CompileError, match=rf"{name}\(\) cannot be called so"):
        misuse.compile(np.zeros(1, np.int32))
