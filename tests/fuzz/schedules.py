"""The schedules under which a random kernel runs on the CPU: one by chance, or each priced one."""

import os
import random
from contextlib import nullcontext
from typing import NamedTuple
from unittest import mock

from lanewise.abi.schedules import LANE_COUNTS
from lanewise.passes.costs.choice import PRICED
from lanewise.passes.cpu import order_axes

EVERY = "LANEWISE_FUZZ_SCHEDULES"  # in the environment, which the workers inherit


class Schedule(NamedTuple):
    lanes: int | None = None  # None leaves it to the cost model
    axis: int | None = None

    def applied(self):
        if self.axis is None:
            return nullcontext()
        return mock.patch.object(order_axes, "_best_axis", lambda *_: self.axis)


def to_try(program, device):
    """The draw depends on the launch alone, so that shrinking a kernel keeps it."""
    if device.kind != "cpu":
        return [Schedule()]
    rng = random.Random(repr((program.shape, program.inputs)))
    axes = [None, *range(len(program.shape) - 1)]
    if os.environ.get(EVERY):  # a variant is cached by its lanes, so each has one axis
        return [Schedule(), *(Schedule(lanes, rng.choice(axes)) for lanes in PRICED)]
    return [Schedule(rng.choice([None, None, 8, 16, *LANE_COUNTS]), rng.choice(axes))]
