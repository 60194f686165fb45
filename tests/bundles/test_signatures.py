"""Which variants are built when there is no launch to go by."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi import extents
from lanewise.abi.facts import array_facts
from lanewise.compiler.facade import make_portable
from lanewise.declaration.signatures import fact_sets, requests


def constants(a: lw.Array2[lw.u8], out: lw.Array1[lw.u8]):
    out[lw.index()] = a[lw.index(), 0] ^ a[lw.index(), 2]


def counted(a: lw.Array2[lw.u8], out: lw.Array1[lw.u8]):
    for c in range(4):
        out[lw.index()] ^= a[lw.index(), c]


def any_width(a: lw.Array2[lw.u8], out: lw.Array1[lw.u8]):
    out[lw.index()] = a[lw.index(), 2] ^ a[lw.index(), a.shape[1] - 1]


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize(
    ("function", "widths"), [(constants, (3, 99)), (counted, (4, 99)), (any_width, (99,))]
)
def test_a_short_last_axis_is_guessed_from_its_indices(function, widths, checks):
    (request,) = requests(lw.kernel(function, checks=checks)._declaration)
    built = fact_sets(make_portable(request), for_gpu=False)
    wanted = {array_facts(np.zeros((9, width), np.uint8)) for width in widths}
    assert {facts.inputs[0] for facts in built} == wanted | {0}


def test_an_example_array_adds_a_variant_for_its_small_extents():
    def double(a, out):
        out[lw.index()] = 2 * a[lw.index()]

    (request,) = requests(lw.kernel(double, signatures=[(np.zeros((99, 9)),) * 2])._declaration)
    built = fact_sets(make_portable(request), for_gpu=False)
    last = [dict(extents.by_axis(facts.inputs[0])).get(-1) for facts in built]
    assert [*dict.fromkeys(last)] == [extents.SEVERAL | 9, extents.SEVERAL, None]
