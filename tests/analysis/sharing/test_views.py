"""Updates through views that a branch, a list or data picks, or that see another type."""

import numpy as np
import pytest

from lanewise.abi.sharing.hazards import Sharing
from tests.analysis.sharing.support import Case, N

CHOSEN = "v = {0} if x[i] > 0 else {0}[1:]\n"
LISTED = "v = [{0}[m:] for m in range(s + 1)][s]\n"


def _check(body):
    """Compare with Python, and give the levels of sharing that the launch needed."""
    z, work = np.ones(12, np.complex64), np.ones((N, 2, 4), np.complex64)
    case = Case(f"k = int(keys[i]); s = k % 2 + 1\n{body}", z=z, work=work)
    case.check("cpu")
    return case.levels()


@pytest.mark.parametrize(
    "body",
    [
        CHOSEN.format("z") + "v[k] += 1 + 2j",
        LISTED.format("z") + "v[k] += 1 + 2j",
        CHOSEN.format("rows") + "v[k] = lw.vec3(v[k]) + lw.vec3(1, 2, 3)",
        CHOSEN.format("a") + "v[k], v[s + 20] = v[k] + 1, v[s + 20] + 2",
        CHOSEN.format("a") + "v[1:][k] = v[k + 1] + 1",
        LISTED.format("grid") + "v.T[1, k] = v[k, 1] + 1",
        "v = a if x[i] > 0 else b\nv[k], v[s + 20] = v[k] + 1, v[s + 20] + 2",
        "v = rows[i] if k else rows[0]\nv[s] += 1",
        "v = a[5:] if k else a[5 :: k + s]\nv[i] += 1",
        "(grid.T if x[i] > 0 else grid)[k, 1] += 1",
        "a[::s][::s][k] += 1",
        "a[(k + 1) * s] = a[s * k + s] + 1",
        "a[k] = a.view(np.uint32)[k] + 1",
        "t = a.view(np.uint32)[k]; a[k] += 1; b[k * 32 + t] = 1",
        "f.view(np.int32)[k] = np.float32(f[k] + 1).view(np.int32)",
        "u = a.view(np.uint32)\na[k], a[8 + s] = u[k] + 1, u[8 + s] + 3",
    ],
)
def test_an_update_through_a_view_is_atomic(body):
    assert _check(body) == {Sharing.USUAL}


@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.parametrize(
    "body",
    [
        CHOSEN.format("z") + "v[k] *= 1j",
        LISTED.format("z") + "v[k] *= 1j",
        CHOSEN.format("grid") + "v[k] = np.sort(v[k]) + 1",
        CHOSEN.format("tallies") + "t = v[k]; v[k] = Tally(t.label + 1, t.total, t.count + 2)",
    ],
)
def test_what_no_atomic_can_do_through_a_view_runs_in_order(body):
    assert _check(body) == {Sharing.SERIAL}


@pytest.mark.parametrize(
    "views", ["work[i, 0], work[i, 1, ::-1]", "a[4 * i : 4 * i + 2], a[4 * i + 2 : 4 * i + 4]"]
)
def test_a_thread_that_swaps_its_own_rows_shares_nothing(views):
    factor = "1j" if "work" in views else "3"
    body = f"u, v = {views}\nfor m in range(k):\n    u[m % 2] *= {factor}\n    u, v = v, u"
    assert _check(body) == {Sharing.NONE}
