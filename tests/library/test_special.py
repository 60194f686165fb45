"""The functions of `scipy.special`, against SciPy."""

import inspect
import math

import numpy as np
import pytest

import lanewise as lw
from lanewise.frontend.intrinsics.special import NAMES
from tests.arrays.support import agree, floats, launch
from tests.library.test_complex_functions import results

special = pytest.importorskip("scipy.special")
pytestmark = [pytest.mark.devices("cpu"), pytest.mark.may_use_64_bits]

SIZES = [0, 1e-9, 0.25, 0.5, 0.7, 1, 2, 3, 3.3, 12.5, 17, 30.5, 250.25]
VALUES = np.array([*SIZES, *(-x for x in SIZES[1:]), math.nan])


@pytest.mark.parametrize(
    ("arity", "dtype", "rtol"),
    [(1, np.float64, 1e-11), (2, np.float64, 1e-11), (1, np.float32, 2e-4)],
)
def test_each_function_agrees(arity, dtype, rtol, device):
    functions = [getattr(special, name) for name in NAMES if getattr(special, name).nin == arity]
    if arity == 1:
        operands = [np.append(VALUES, [math.inf, -math.inf]).astype(dtype)]
    else:
        operands = [axis.ravel().astype(dtype) for axis in np.meshgrid(VALUES, VALUES)]
    for function, row in zip(functions, results(device, functions, *operands), strict=True):
        with np.errstate(all="ignore"):
            want = function(*operands)
        # SciPy gives NaN for some limits, and near a pole the rounding of a sum decides.
        kept = np.isfinite(operands[0]) | ~np.isnan(want)
        if function in (special.beta, special.betaln):
            total = np.add(*operands, dtype=np.float64)
            kept &= ~((abs(total - total.round()) < 1e-6) & (total != total.round()))
            want[np.isinf(want) & (row == math.inf)] = math.inf  # a pole has no one sign
        atol = rtol / 100 if function in (special.betaln, special.psi, special.kl_div) else 1e-37
        np.testing.assert_allclose(row[kept], want[kept], rtol, atol, err_msg=function.__name__)


@pytest.mark.devices("cpu", "python", "cuda-shim")
def test_arrays_and_types_are_scipys(device):
    def f(x, n):
        return special.expit(x), special.xlogy(n, 2.0), special.erf(x[0]), special.gammaln(n[0])

    agree(device, f, floats(3, 4, dtype=np.float32), np.arange(1, 13).reshape(3, 4), rtol=1e-6)


def test_another_function_is_refused_by_name(device):
    with pytest.raises(lw.CompileError, match=r"(?s)scipy\.special\.erfi\b.*erf"):
        results(device, [special.erfi], VALUES)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("special.logsumexp", "erf"), ("linalg.det", "np.linalg.det"), ("stats.zscore", "numpy.md")],
)
def test_a_function_written_in_python_is_refused_by_name_too(name, advice, device):
    module, own = name.split(".")
    function = getattr(pytest.importorskip(f"scipy.{module}"), own)
    with pytest.raises(lw.CompileError) as raised:
        launch(device, lambda m: function(m), floats(1, 3, 3))
    message = str(raised.value)
    assert message.startswith(f"kernels do not support scipy.{name}\n")
    assert advice in message
    assert inspect.getfile(inspect.unwrap(function)) not in message


def test_the_inverse_of_box_cox_is_finite_where_its_product_is_not(device):
    functions = [special.inv_boxcox, special.inv_boxcox1p]
    y, power = np.array([[1e300, 1e10], [1e10, 1e300], [-1e300, -1e10], [1e300, 1e300]]).T
    for function, row in zip(functions, results(device, functions, y, power), strict=True):
        np.testing.assert_allclose(row, function(y, power), 1e-8)
