"""A failed check ends the launch with its exception, whoever was waiting for the thread."""

import re

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import Snippet, row_id

# A signal cannot interrupt a wait inside a driver.
pytestmark = [pytest.mark.devices(*devices.ALL), pytest.mark.timeout(120, method="thread")]

# Three groups, each of more than one warp. The culprit is in the last warp of the second.
SIZE, THREADS, CULPRIT = 70, 210, 137
FAIL = "x[i + stray * (i == 137)]"

BODIES = [
    # Before a barrier.
    f"v = {FAIL}\nlw.group.barrier()\ny[i] = v + lw.group.reduce(v, max)",
    f"if t % 2:\n    for k in range(t):\n        y[i] = {FAIL}\nlw.group.barrier()\ny[i] += 1",
    # In a loop with a barrier: one that ends, and ones that only the culprit's work would end.
    f"for k in range(9):\n    lw.group.barrier()\n    if k == 4:\n        y[i] = {FAIL}",
    f"left = 1\nwhile lw.group.any(left):\n    left = {FAIL} - 1\ny[i] = 1",
    "s = lw.group.shared(1, lw.i32)\nif t == 0:\n    s[0] = 0\nwhile True:\n"
    "    lw.group.barrier()\n    if s[0]:\n        break\n    lw.group.barrier()\n"
    f"    if t == 67:\n        s[0] = {FAIL}\ny[i] = 1",
    # The value that the check refused would have been a bound of a loop with a barrier.
    f"for k in range(lw.group.broadcast(2**40 - int({FAIL}) * (2**40 - 2), 67)):\n"
    "    lw.group.barrier()\ny[i] = 1",
    # In and around divergent warp operations.
    f"if t % 2:\n    y[i] = lw.warp.reduce({FAIL}, operator.add)\nlw.group.barrier()",
    f"for k in range(t % 4):\n    y[i] += lw.warp.shuffle_xor({FAIL}, 1)\n    lw.warp.barrier()",
    f"left = t % 2\nif left:\n    while lw.warp.any(left):\n        left -= {FAIL}\ny[i] = 1",
    f"while True:\n    if lw.warp.first(t) == t:\n        y[i] = {FAIL}\n        break",
    # In the operator of a collective, where any thread may be the one that fails.
    "y[i] = lw.group.reduce(i, lambda a, b: b + 0 * x[stray * (b == 137) + stray * (a == 137)])",
]


@pytest.mark.dealt(*devices.OPENCL)
@pytest.mark.parametrize("body", BODIES, ids=row_id)
def test_a_failure_leaves_no_thread_waiting(body, device):
    x, y = np.ones(THREADS, lw.i32), np.zeros(THREADS, lw.i32)
    snippet = Snippet(f"t = lw.group.thread()\n{body}", dict(x=x, y=y, stray=1000))
    with pytest.raises(IndexError) as caught:
        snippet.launch(device, THREADS, group=SIZE)
    if FAIL in body:
        message = "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])
        assert re.search(rf"thread \(?{CULPRIT}\b", message), message
    y[:], snippet.arguments["stray"] = 0, 0
    snippet.launch(device, THREADS, group=SIZE)
    assert y.any()


def relay(tickets, ready, x, culprit):
    """Each group spins until the one that started before it is done."""
    ticket = 0
    if lw.group.thread() == 0:
        ticket = lw.atomic.add(tickets, 0, 1)
    ticket = lw.group.broadcast(ticket, 0)
    if lw.group.thread() == 0:
        while lw.atomic.load(ready, ticket) == 0:
            pass
    lw.group.barrier()
    value = x[1000 * (ticket == culprit and lw.group.thread() == 5)]
    if lw.group.all(value) and lw.group.thread() == 0:
        lw.atomic.store(ready, ticket + 1, 1)


def test_a_group_stops_spinning_when_the_one_that_it_waits_for_fails(compiled_device):
    if not lw.device(compiled_device).forward_progress:
        pytest.skip("on this device, no group may wait for another")
    count, kernel = 300, lw.kernel(relay, device=compiled_device, group=SIZE)

    def launch(culprit):
        ready = (np.arange(count + 1) == 0).astype(lw.i32)
        kernel[count * SIZE](np.zeros(1, lw.i32), ready, np.ones(1, lw.i32), culprit)
        return ready

    with pytest.raises(IndexError, match="1000"):
        launch(100)
    assert launch(count).all()
