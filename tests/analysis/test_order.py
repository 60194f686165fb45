import pytest

import lanewise as lw
from tests.passes.support import F1, F2, I1, compiled

BODIES = {
    "x[i] = y[i, keys[i]]": True,
    "y[i, keys[i]] += x[keys[i]]": True,
    "x[2 * i + 1] = y[0, i]": True,
    "x[keys[i]] += y[0, i]": True,
    "x[keys[i]] = 1": True,
    "x[keys[i]] = i": False,
    "x[i + keys[i]] = i": False,
    "x[keys[i]] = 1; x[keys[i] + 1] = 2": False,
    "x[i] = x[keys[i]]": False,
    "y[i, keys[i]] = 1.5 * i; y[keys[i], i] = i": False,
    "x[i] = lw.atomic.add(keys, 0, 1)": False,
    "lw.atomic.exchange(x, keys[i], i)": False,
    "lw.atomic.add(x, keys[i], 1); lw.atomic.max(x, keys[i], 5)": False,
    "lw.atomic.add(x, keys[i], 1); lw.atomic.max(y, (0, keys[i]), 5)": False,
    "y[0, i] = lw.atomic.add(x, i, 1)": False,
    "print(x[i])": False,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("body", BODIES)
def test_only_a_kernel_whose_results_have_no_order_may_be_timed(body, write, load):
    module = load(write("order.py", f"def f(x, y, keys):\n    i = lw.index()\n    {body}"))
    made = compiled(module.f, F1, F2, I1, independent="+=" not in body)
    assert made._compilation.artefact.pricing.may_be_timed == BODIES[body]


def test_each_axis_must_pick_the_element():
    def rows(x: F2, out: F1):
        i, j = lw.index2()
        out[i] = x[i, j]

    assert not compiled(rows, independent=True)._compilation.artefact.pricing.may_be_timed
