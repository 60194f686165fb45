"""Indexing, array expressions and NumPy's functions in a Numba function, against Numba itself."""

import warnings

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, integers, launch
from tests.harness import devices

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.may_use_64_bits


@numba.njit
def from_the_end(a, small, k):
    a[k] = 2**40 + k
    small[k] = 300 * k
    small[k - 1] += 2.75
    small[a > 3] += np.uint8(200)
    a[np.array([0, -1])] = 2**33 + 5
    s = slice(k, None)
    return a[k - 1], a[k:], a[: k + 1], a[k::-2], a[s], (1, 2, 3, 4, 5, 6)[k], a[np.uint8(1)]


@pytest.mark.devices(*devices.QUICK, "opencl")
def test_an_index_counts_from_the_end_and_a_store_wraps(device):
    rows = integers(9, 6, dtype=np.int32), integers(9, 6, low=0, dtype=np.uint8)
    agree(device, from_the_end, *rows, np.arange(-4, 5))


@pytest.mark.needs("cpu")
@pytest.mark.parametrize("index", [-4, 3])
def test_an_index_out_of_bounds_is_an_error(index):
    with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
        launch("cpu", numba.njit(lambda a, k: a[k]), np.zeros((1, 3)), np.array([index]))


@numba.njit
def put(out, i, value):
    out[i] = value


@pytest.mark.needs("cpu")
def test_threads_that_store_at_their_own_index_do_not_conflict():
    @lw.kernel
    def fill(out, grid):
        i = lw.index()
        put(out, i, 1)
        put(grid[i], i % 3 - 2, 1)

    out, grid = np.zeros(9), np.zeros((9, 3))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fill[9](out, grid)
    assert out.all()
    assert (grid == np.eye(3)[np.arange(9) % 3 - 2]).all()


@numba.njit
def expressions(x, u):
    named = u + u
    fused = (u + u) // 2, named // 2, x * 0.1 + 1, x * 3, np.sqrt(u), u // (u - u), x**3
    x[1:] += x[:-1]
    u *= np.uint8(3)
    return fused


@pytest.mark.devices(*devices.QUICK)
def test_an_expression_is_fused_and_typed_as_in_numba(device):
    rows = floats(9, 5, dtype=np.float32), integers(9, 5, low=0, high=256, dtype=np.uint8)
    agree(device, expressions, *rows)


@pytest.mark.needs("cpu")
def test_a_diagonal_is_a_copy():
    @numba.njit
    def scaled(m):
        diagonal = np.diag(m)
        diagonal *= 2
        return diagonal

    agree("cpu", scaled, floats(9, 3, 3))


@pytest.mark.needs("cpu")
def test_fastmath_divides_an_array_as_numba_does():
    agree("cpu", numba.njit(fastmath=True)(lambda a: a / a[0]), floats(9, 40))


@numba.njit
def sums(x):
    made = np.linspace(x[0], x[1], 4), np.zeros(2, numba.uint8), np.arange(x[0], 3, 0.7)
    return x.sum(), np.mean(x), x.std(), np.nanvar(x), np.clip(x, 0, 0.3), np.round(x, 2), *made


@pytest.mark.needs("cpu")
def test_sums_are_in_order_and_have_numbas_types():
    agree("cpu", sums, floats(9, 40, dtype=np.float32))


@numba.njit
def mixed(x, k):
    total, grid = 0, np.outer(k, k + 1)
    for item in np.nditer(grid.T):
        total = total * 3 + item.item()
    scalars = np.asarray(np.average(x, weights=k[:3] > -999)), np.asarray(np.sinc(x[0] * 0))
    return *scalars, np.asarray(np.ptp(k)), np.outer(x, k), np.histogram(k, 6)[0], total


@pytest.mark.needs("cpu")
def test_other_functions_have_numbas_types_and_order():
    agree("cpu", mixed, floats(9, 3, dtype=np.float32), integers(9, 12, dtype=np.int8) * 14)


@numba.njit
def in_narrow_bins(x):
    return np.histogram(x, 6, (0.0, 3e-308))[0]


@pytest.mark.needs("cpu")
def test_a_histogram_counts_its_upper_edge_when_the_scale_overflows():
    agree("cpu", in_narrow_bins, np.array([[3e-308, 1.0, -1.0, 3e-308]]))


@numba.njit
def orders(keys):
    return np.argsort(keys), np.argpartition(keys, 20), np.partition(keys[:0], 0)


@pytest.mark.needs("cpu")
def test_equal_keys_come_in_numbas_order():
    keys = integers(60, 90).astype(float)
    agree("cpu", orders, np.where(keys == 3, np.nan, keys))


@numba.vectorize(["f4(f4, f4)", "f8(f8, f8)"])
def ratio(a, b):
    return a / b + 0.1


@numba.vectorize
def doubled(a):
    return a + a


@numba.guvectorize(["(f8[:], i8, f8[:], i8[:])"], "(n),()->(n),()")
def shifted(a, by, out, count):
    for i in range(len(a)):
        out[i] = a[i - by]
    count[0] = len(a) + by


@numba.stencil(cval=7.0)
def slope(a):
    return (a[1, 0] - a[-1, 1]) / 2


@numba.njit
def inside(m):
    return ratio(m[0], 2), slope(m)


@pytest.mark.devices(*devices.QUICK)
def test_ufuncs_and_stencils(device):
    def calls(m, u):
        ratio(m[0], m[1], out=m[2])
        scalars = ratio(m[0, 0], 0), ratio(u[0], 0.5), doubled(u[0])
        return *scalars, ratio(m, u), doubled(u), *shifted(m, 1), *shifted(u, u[0] % 3), *inside(m)

    agree(
        device,
        calls,
        floats(5, 4, 3, dtype=np.float32),
        integers(5, 3, low=99, high=250, dtype=np.uint8),
    )
