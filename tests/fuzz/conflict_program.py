"""Pick a case of shared updates, conflicts or near misses, and perhaps add a very large `int`."""

import math
import random

import numpy as np

from tests.fuzz import affine_conflicts, conflicts, near_misses, updates
from tests.fuzz.cases import APART, UPDATES, Launch
from tests.harness.devices import HOST_TRAITS

MAKERS = updates.MAKERS | conflicts.MAKERS | affine_conflicts.MAKERS | near_misses.MAKERS
LOW_BITS = ("{} & 255", "({} ^ n) & 1023", "({} + n) % 256", "({} << 3) & 255")
ALL_BITS = ("{} % 251", "({} >> 60) % 7", "{} // big % 7", "{} > 9")


def generate_conflicts(seed, traits=HOST_TRAITS):
    rng = random.Random(seed)
    (maker,) = rng.choices([*MAKERS], [*MAKERS.values()])
    case = maker(rng, traits)
    case.name = maker.__name__
    if rng.random() < 0.12:
        _add_large_int(rng, case)
    return case


def _add_large_int(rng, case):
    """Only where nothing else may stop the launch is it allowed to overflow."""
    big = rng.choice([3, 2**31 + 11, 2**40 + 1])
    count = max(math.prod(launch.shape) for launch in case.launches)
    may_fail = case.rule in (UPDATES, APART) and not case.may_lack_atomics
    use = rng.choice(LOW_BITS + ALL_BITS * may_fail)
    case.overflows = use in ALL_BITS and count * big * big >= 2**63
    case.body = f"large = (n + 1) * big * big\nhashes[n] = {use.format('large')}\n{case.body}"
    case.parameters += ["hashes", "big"]
    case.arrays["hashes"] = np.zeros(count, np.int32)
    case.launches = [Launch(shape, (*rest, "hashes", str(big))) for shape, rest in case.launches]
