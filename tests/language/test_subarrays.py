"""A field with a shape in a plain structured dtype is NumPy's array, not a tuple."""

from typing import Literal

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import THREADS, Snippet, row_id

pytestmark = [pytest.mark.devices(*devices.HOSTS), pytest.mark.may_use_64_bits]


def records():
    fields = [("p", "f8", 2), ("v", "f8", 2), ("m", "f8", (2, 2))]
    return np.array([((1, 2), (10, 20), ((3, 4), (5, 6)))] * THREADS, fields)


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = (r[i]['p'] + r[i]['v'])[0]",
        "item = r[i]\nout[i] = (item['p'] * 2)[1]",
        "out[i] = (r[i]['m'][0] + r[i]['m'][1])[0]",
        "out[i] = (r[i]['p'][:1] + (1.0,))[0]",
        "p = r[i]['p']\np += r[i]['v']\nout[i] = p[0]",
        "p = (0.0, 0.0) if i < 0 else r[i]['p']\nout[i] = (2 * p)[0]",
        "out[i] = r[i]['p'] == 1",
        "out[i] = r[i]['p'] < r[i]['v']",
        "out[i] = 1 if r[i]['p'] else 2",
    ],
    ids=row_id,
)
def test_the_operators_of_a_tuple_are_refused(body, device):
    snippet = Snippet(body, dict(r=records(), out=np.zeros(THREADS)))
    with pytest.raises((lw.CompileError, TypeError), match=r"whole-array|unsupported operand"):
        snippet.launch(device)


def test_it_can_be_read_and_copied(device):
    @lw.kernel(device=device)
    def use(r, out):
        moved = lw.vec2(r[0]["p"]) + lw.vec2(r[0]["v"])
        x, y = r[0]["m"][1] if out[0] == 0 else (0.0, 0.0)
        out[:5] = moved.y, x * y, sum(r[0]["v"]), r[0] == r[1], 2.0 in r[0]["p"]
        r[2]["p"] = r[0]["v"]

    r, out = records(), np.zeros(5)
    use[1](r, out)
    assert (out.tolist(), r[2]["p"].tolist()) == ([22, 30, 30, 1, 1], [10, 20])


@lw.struct
class Pair:
    items: lw.Fixed[lw.f32, Literal[2]]


def test_the_fixed_buffer_of_a_struct_is_still_a_tuple(device):
    @lw.kernel(device=device)
    def join(pairs, out):
        out[:] = pairs[0].items + pairs[1].items

    out = np.zeros(4, np.float32)
    join[1](np.array([((1, 2),), ((3, 4),)], lw.dtype(Pair)), out)
    assert out.tolist() == [1, 2, 3, 4]
