"""A known trap gives one KernelWarning at its line, and its harmless look-alikes give none."""

import re
import warnings

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import THREADS, Snippet, row_id

# These are the frontend's work, which is the same for every device.
pytestmark = [pytest.mark.devices(*devices.HOSTS, *devices.HARDWARE), pytest.mark.may_use_64_bits]

TYPES = dict(a=lw.u8, b=lw.u8, s=lw.i16, h=lw.f16, k=lw.i32, x=lw.f32, y=lw.f32, d=lw.f64)
CAST = r"\b(int|lw\.[iu](16|32|64)|lw\.cast)\("
FLOAT_CAST = r"\blw\.f(32|64)\b|math\.sqrt"

TRAPS = [
    ("a[i] = (a[i] + b[i]) // 2  # here", CAST),
    ("a[i] = (a[i] + b[i]) >> 1  # here", CAST),
    ("k[i] = a[i] * b[i]  # here", CAST),
    ("k[i] = int(s[i] * s[i])  # here", CAST),
    ("x[i] = lw.f32(a[i] - b[i])  # here", CAST),
    ("k[i] += a[i] + b[i]  # here", CAST),
    ("if a[i] - b[i] > 9:  # here\n    a[i] = 0", CAST),
    ("total = 0\nfor j in range(n):\n    total += b[j]  # here\nk[i] = total", CAST),
    ("k[i] = sum(b[j] for j in range(n))  # here", CAST),
    ("total = 0.0\nfor j in range(n):\n    total += h[j]  # here\nx[i] = total", FLOAT_CAST),
    ("y[i] = k[i] * x[i]  # here", FLOAT_CAST),
    ("y[i] = a[i] / 255  # here", FLOAT_CAST),
    ("y[i] = x[i] * np.sqrt(2.0)  # here", FLOAT_CAST),
]
LOOK_ALIKES = [
    "a[i] = a[i] + b[i]",
    "a[i] = (a[i] * 3 + b[i]) ^ 5",
    "a[i] = (int(a[i]) + int(b[i])) // 2",
    "a[i] = (lw.i32(a[i]) + b[i]) // 2",
    "a[i] = (a[i] // 2 + b[i] // 2) // 2",
    "k[i] = (a[i] & 15) + (b[i] >> 4)",
    "k[i] = a[i] & b[i]",
    "k[i] = 255 - a[i]",
    "k[i] = a[i] > b[i]",
    "k[i] = (k[i] + k[i]) // 2",
    "total = lw.i32(0)\nfor j in range(n):\n    total += b[j]\nk[i] = total",
    "total = 0\nfor j in range(n):\n    total += int(b[j])\nk[i] = total",
    "total = lw.u8(0)\nfor j in range(n):\n    total += b[j]\na[i] = total",
    "top = 0\nfor j in range(n):\n    top = max(top, b[j])\nk[i] = top",
    "total = lw.f32(0)\nfor j in range(n):\n    total += h[j]\nx[i] = total",
    "total = 0.0\nfor j in range(n):\n    total += x[j]\ny[i] = total",
    "h[i] = h[i] + h[i]",
    "y[i] = lw.f32(k[i]) * x[i]",
    "y[i] = s[i] * x[i]",
    "y[i] = x[i] * i * 0.5",
    "y[i] = lw.f32(a[i]) / 255",
    "y[i] = x[i] * math.sqrt(2.0)",
    "y[i] = lw.f64(x[i]) * k[i]",
    "y[i] = i / n",
    "d[i] = k[i] * x[i]",
    "y[i] += x[i]",
    "y[n - 1 - i] += x[0]",
    "y[i] += x[k[i]]",
    "y[0] = 1",
    "if i == 0:\n    y[0] += 1",
    "counts = lw.local(4, lw.i32)\ncounts[0] += 1\ncounts[a[i]] += 1\nk[i] = counts[1]",
    "rows[i, a[i]] += 1",
    "for j in range(3):\n    rows[i, j] += 1",
]


def snippet_for(body, definitions=""):
    """The kernel takes only what it uses, since the arguments' types decide what is a trap."""
    arguments = {name: np.ones(THREADS, cls) for name, cls in TYPES.items()}
    arguments |= dict(n=THREADS, rows=np.ones((THREADS, 3), lw.i32))
    used = set(re.findall(r"\w+", body))
    return Snippet(body, {name: v for name, v in arguments.items() if name in used}, definitions)


def warnings_of(snippet, device, launches=1):
    kernel = lw.kernel(device=device)(snippet.function)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(launches):
            kernel[THREADS](*snippet.arguments.values())
    return caught


@pytest.mark.parametrize(("body", "remedy"), TRAPS, ids=row_id)
def test_a_trap_warns_once_at_its_line(body, remedy, compiled_device):
    snippet = snippet_for(body)
    (warning,) = warnings_of(snippet, compiled_device, launches=3)
    assert warning.category is lw.KernelWarning
    assert (warning.filename, warning.lineno) == (snippet.module.__file__, snippet.line())
    assert re.search(remedy, str(warning.message)), warning.message


@pytest.mark.parametrize("body", LOOK_ALIKES, ids=row_id)
def test_a_look_alike_does_not_warn(body, compiled_device):
    assert [str(w.message) for w in warnings_of(snippet_for(body), compiled_device)] == []


def test_a_helper_that_is_called_twice_warns_once_at_its_own_line(compiled_device):
    helper = "def mean(p, q):\n    return (p + q) // 2  # here\n"
    snippet = snippet_for("a[i] = mean(mean(a[i], b[i]), b[0])", helper)
    assert [warning.lineno for warning in warnings_of(snippet, compiled_device)] == [snippet.line()]


def test_a_kernel_that_warns_keeps_numpys_meaning(compiled_device):
    a, b = np.full((2, THREADS), 200, lw.u8)
    expected = (a + b) // 2
    with pytest.warns(lw.KernelWarning):
        Snippet("a[i] = (a[i] + b[i]) // 2", dict(a=a, b=b)).launch(compiled_device)
    assert (a == expected).all()


def test_a_kernel_that_keeps_recompiling_warns_once(compiled_device):
    @lw.kernel(device=compiled_device)
    def fill(value: lw.Const[int], y):
        y[0] = value

    y = np.zeros(1)
    with pytest.warns(lw.KernelWarning, match="compil") as caught:
        for value in range(40):
            fill[1](value, y)
            assert y[0] == value
    assert len(caught) == 1
