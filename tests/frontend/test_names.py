"""Globals, closure variables and conditions that are known at compile time."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.harness.data import Data, out
from tests.language.support import THREADS, Snippet, check, row_id

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

GLOBALS = """
SCALE = 2
TABLE = np.arange(5.0)
PAIR = (1, 2)

class Settings:
    offset = 0.5

def shape(v):
    return v * SCALE
"""


def test_a_launch_sees_the_current_value_of_every_global(device):
    snippet = Snippet(
        "y[i] = shape(TABLE[i % len(TABLE)]) + PAIR[i % 2] + Settings.offset",
        dict(y=np.zeros(THREADS)),
        GLOBALS,
    )
    module, y = snippet.module, snippet.arguments["y"]
    kernel = lw.kernel(device=device, math="exact")(snippet.function)
    changes = [
        lambda: None,
        lambda: setattr(module, "SCALE", 3),
        lambda: setattr(module, "SCALE", 0.25),
        lambda: module.TABLE.fill(7),
        lambda: setattr(module, "TABLE", np.arange(9.0)[::-1]),
        lambda: setattr(module, "PAIR", (5, 6)),
        lambda: setattr(module.Settings, "offset", -1.5),
        lambda: setattr(module, "shape", lambda v: -v),
    ]
    for change in changes:
        change()
        kernel[THREADS](y)
        i = np.arange(THREADS)
        expected = module.shape(module.TABLE[i % len(module.TABLE)]) + np.take(module.PAIR, i % 2)
        assert y.tolist() == (expected + module.Settings.offset).tolist()


def test_a_number_that_keeps_changing_becomes_an_argument(device):
    """A kernel that recompiled each time would warn, and warnings are errors here."""
    step, y = 0, np.zeros(THREADS)

    @lw.kernel(device=device)
    def kernel():
        y[lw.index()] += step

    for step in range(100):  # noqa: B007
        kernel[THREADS]()
    assert (y == sum(range(100))).all()


def test_a_changing_number_may_be_needed_at_compile_time(device):
    size, y = 0, np.zeros(THREADS)

    @lw.kernel(device=device)
    def kernel():
        y[lw.index()] = len((0,) * size)

    for size in (1, 2, 3, 2):
        kernel[THREADS]()
        assert (y == size).all()


def test_a_local_name_hides_a_global_and_a_builtin(device):
    y = np.zeros(THREADS)
    definitions = "SCALE = 2\ndef min(a, b):\n    return a * b\n"
    Snippet("SCALE = len = 5\ny[i] = min(SCALE, len)", dict(y=y), definitions).launch(device)
    assert (y == 25).all()


@pytest.mark.parametrize(
    "condition",
    [
        "DEBUG",
        "not not DEBUG and i > 0",
        "x.dtype == lw.f64",
        "x.dtype.type is not lw.f32",
        "x.ndim > 1",
        "isinstance(x[i], (int, lw.u8))",
        "not isinstance(x, np.ndarray)",
        "isinstance(pair, float)",
        "nothing is not None",
        "x is None",
        "len(pair) == 3",
        "lw.sizeof(x.dtype) > 4",
    ],
    ids=row_id,
)
def test_a_condition_known_at_compile_time_drops_its_dead_branch(condition, compiled_device):
    x = np.zeros(THREADS, lw.f32)
    body = f"if {condition}:\n    x[i] = [undefined]\nx[i] = {{}} if {condition} else 1"
    Snippet(body, dict(x=x, pair=(1, 2), nothing=None), "DEBUG = False").launch(compiled_device)
    assert (x == 1).all()


def test_a_const_drops_its_dead_branch_and_what_follows_a_return(device):
    def kernel(flat: lw.Const[bool], x, result):
        i = lw.index()
        if flat:
            result[i] = x[i]
            return
        result[i] = x[i, 1]

    check(kernel, device, lambda: (True, Data().any(lw.f32), out(lw.f32)))
    check(kernel, device, lambda: (False, Data().any(lw.f32, (THREADS, 2)), out(lw.f32)))


@pytest.mark.parametrize(
    "body",
    [
        "z = zip(x, x)\nout[i] = sum(a for a, _ in z) + sum(b for _, b in z)",
        "z = reversed(x)\nfor _ in range(i):\n    out[i] += sum(z)",
        "z = iter((1, 2))\nfor _ in (0, 1):\n    out[i] += sum(z)",
        "z = (enumerate(x), 1)\nout[i] = sum(k for k, _ in z[0]) + sum(k for k, _ in z[0])",
        "z = reversed(x)\nf = lambda: sum(z)\nout[i] = f() + f()",
        "y = z = reversed(x)\nout[i] = sum(y) + sum(z)",
    ],
)
def test_an_iterator_is_never_run_through_twice(body, compiled_device):
    x = np.arange(THREADS, dtype=lw.f32)
    with pytest.raises(lw.CompileError, match="iterator"):
        Snippet(body, dict(x=x, out=x.copy())).launch(compiled_device)


def test_an_iterator_in_a_variable_serves_once(device):
    x, out = np.arange(THREADS, dtype=lw.f32), np.zeros(THREADS, lw.f32)
    body = "for _ in range(2):\n    z = zip(x, x)\n    for a, b in z:\n        out[i] += a * b"
    Snippet(body, dict(x=x, out=out)).launch(device)
    assert (out == 2 * (x * x).sum()).all()


def test_a_view_that_only_some_paths_set_can_be_read_on_those(device):
    m, out = np.arange(12.0).reshape(4, 3), np.zeros(THREADS)
    body = "for row in m[: i % 4]:\n    pass\nif i % 4:\n    out[i] = row[1]"
    Snippet(body, dict(m=m, out=out)).launch(device)
    assert out.tolist() == [m[i % 4 - 1, 1] if i % 4 else 0 for i in range(THREADS)]
    with pytest.raises(UnboundLocalError, match="row"):
        Snippet(body.replace("if i % 4", "if i >= 0"), dict(m=m, out=out)).launch(device)
