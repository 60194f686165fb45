"""The analysis of a long kernel does work in proportion to its length."""

import cProfile
import pstats

import pytest

from lanewise.compiler import facade
from lanewise.declaration.examples import example_request
from lanewise.passes.common.make_updates_atomic import make_updates_atomic
from lanewise.passes.context import Context
from tests.analysis.sharing.support import Case

# A first line, a line that is repeated with each `k`, and a last line.
SHAPES = {
    "one element": ("", "a[i] += x[i] * {k}", ""),
    "own columns": ("", "a[300 * i + {k}] += x[i]", ""),
    "keyed maxima": ("", "if x[i] > a[keys[i] + {k}]: a[keys[i] + {k}] = x[i]", ""),
    "tickets": ("", "t = a[{k}]; a[{k}] = t + 1; b[t] = 1", ""),
    "hash": ("h = i", "h = (h ^ h >> 13) * 31 & 0xFFFFFF", "a[keys[h & 63]] += 1"),
    "mixed bits": ("u, v = i, x[i]", "u, v = v, u ^ v", "a[u & 1] += 1"),
    "parity": ("t = False", "t = t != (x[i] > {k})", "if t: a[i] += a[i + half]"),
    "choices": ("m = n", "m = m + 1 if m < half + {k} else m * 2", "a[m + i] += a[i]"),
    "squares": ("m = n", "m = m * m + half", "a[i + m % 7] += 1"),
}


def _calls(first, repeated, last, count):
    case = Case("\n".join([first, *(repeated.format(k=k) for k in range(count)), last]))
    kernel, profile = case.kernel("cpu"), cProfile.Profile()
    request = example_request(kernel._declaration, (*case.arguments.values(),))
    module = facade.make_portable(request).module
    facade.guarded("kernel", lambda: profile.runcall(make_updates_atomic, module, Context(None)))
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_twice_the_lines_are_under_three_times_the_work(shape):
    assert _calls(*shape, 100) < 3 * _calls(*shape, 50)
