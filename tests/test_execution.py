"""Every registered kernel, on every device, against plain Python."""

import warnings

import pytest

import lanewise as lw
from tests import oracle
from tests.families import CASES

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@each_case
def test_a_case_computes_what_python_does(case, device):
    expected, actual = case.expected(), case.arguments()
    with warnings.catch_warnings():
        if case.warns:
            warnings.simplefilter("ignore", lw.KernelWarning)
        lw.kernel(device=device, **case.options)(case.function)[case.shape](*actual)
    oracle.assert_same(actual, expected, "argument", case.ulps)


@each_case
def test_a_case_would_notice_a_kernel_that_did_nothing(case):
    before, after = case.arguments(), case.expected()
    oracle.assert_same(case.arguments(), before)
    if isinstance(case.shape, tuple) and 0 in case.shape:
        oracle.assert_same(after, before)
    else:
        with pytest.raises(AssertionError):
            oracle.assert_same(after, before)
