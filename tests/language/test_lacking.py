"""On a device without doubles or 64-bit atomics: the last row of the table of differences."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle
from tests.harness.data import Data
from tests.language.support import THREADS, Snippet, row_id

pytestmark = pytest.mark.only_on("metal-shim", "metal")

f32 = lw.f32
# An expression, and the same in NumPy with every `float` and implicit `f64` as an `f32`.
SINGLES = [
    ("w + 1.0 - 1.0", lambda x, k, i, w: np.full_like(x, f32(w) + f32(1) - f32(1))),
    ("float(x[i]) * 0.1 + i / 7", lambda x, k, i, w: x * f32(0.1) + f32(i) / f32(7)),
    ("k[i] * x[i]", lambda x, k, i, w: f32(k) * x),
    ("k[i] / 3", lambda x, k, i, w: f32(k) / f32(3)),
    ("math.sqrt(i) * w", lambda x, k, i, w: np.sqrt(f32(i)) * f32(w)),
    ("(i + 0.5) // 0.7", lambda x, k, i, w: (f32(i) + f32(0.5)) // f32(0.7)),
    ("(0.1, 0.2, 1e300)[i % 3]", lambda x, k, i, w: f32([0.1, 0.2, np.inf])[i % 3]),
    ("int(i * 16777217.0) % 5", lambda x, k, i, w: (f32(i) * f32(16777217)).astype(int) % 5),
    (
        "np.full(i + 1, w, float)[i] + np.zeros(3, np.ones(1).dtype)[i % 3] + np.ones(200)[i]",
        lambda x, k, i, w: np.full_like(x, f32(w) + f32(1)),
    ),
    ("(complex(w, i) * x[i]).imag", lambda x, k, i, w: f32(i) * x + f32(0)),
]


@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.parametrize(("source", "model"), SINGLES, ids=row_id)
def test_floats_and_implicit_doubles_have_32_bits(source, model, device):
    data = Data()
    x, k, y = data.between(1, 9, f32, THREADS), data.any(lw.i32, THREADS), np.zeros(THREADS, f32)
    Snippet(f"y[i] = {source}", dict(x=x, k=k, y=y, w=1e-7)).launch(device, math="exact")
    oracle.assert_same(y, f32(model(x, k, np.arange(THREADS), 1e-7)))


def test_a_float_prints_as_the_value_that_it_has(device, capsys):
    Snippet("print(w, w * i)", dict(w=0.1)).launch(device, 1)
    assert capsys.readouterr().out == f"{float(f32(0.1))} 0.0\n"


@pytest.mark.parametrize(
    ("body", "extra"),
    [
        ("y[i] = lw.f64(y[i]) / 3  # here", {}),
        ("y[i] = lw.cast(i, lw.f64) / 3  # here", {}),
        ("y[i] = lw.local(2, lw.f64)[i % 2]  # here", {}),
        ("y[i] = y[:66].view(lw.f64)[0]  # here", {}),
        ("y[i] = np.zeros(2, np.float64)[i % 2]  # here", {}),
        ("y[i] = y[:2].astype('f8')[i % 2]  # here", {}),
        ("y[i] = y[:2].sum(dtype=np.float64)  # here", {}),
        ("y[i] = np.ones(2).view(np.int64)[i % 2]  # here", {}),
        ("y[i] = lw.c128(y[i]).real  # here", {}),
        ("y[i] = wide[i]", dict(wide=np.ones(THREADS))),
        ("wide[i] = y[i]", dict(wide=np.ones(THREADS, lw.c128))),
        ("y[i] = wide[i].b", dict(wide=np.ones(THREADS, [("a", "i8"), ("b", "f8")]))),
        ("y[i] = wide", dict(wide=lw.f64(2))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_explicit_double_is_refused(body, extra, device):
    snippet = Snippet(body, dict(y=np.ones(THREADS, f32), **extra))
    with pytest.raises(lw.CompileError, match=r"(?s)doubles.*(f32|c64)") as caught:
        snippet.launch(device)
    assert "wide" in str(caught.value) if extra else snippet.is_named_in(str(caught.value))


@pytest.mark.parametrize("call", ["add(a, 0, 1)", "load(a, 0)", "compare_exchange(a, 0, 0, 1)"])
def test_a_64_bit_atomic_is_refused(call, device):
    snippet = Snippet(
        f"y[i] = lw.atomic.{call}  # here", dict(a=np.zeros(1, int), y=np.zeros(67, int))
    )
    with pytest.raises(lw.CompileError, match=r"(?s)no atomics on i64.*32-bit") as caught:
        snippet.launch(device)
    assert snippet.is_named_in(str(caught.value))
