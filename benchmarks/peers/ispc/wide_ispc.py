"""The wide set in ISPC: wide.ispc, in each of its forms at the widths that suit its types."""

import ctypes
from functools import partial
from pathlib import Path

import numpy as np

from peers.ispc.impl_ispc import SCALAR, USUAL, build, runnable, to_c
from workloads import Inputs, Prepare, Prepared
from workloads.wide import WIDE, arguments, prepared

SOURCE = Path(__file__).with_name("wide.ispc")
FORMS = {
    "sepia": {"": USUAL, "packed": USUAL},
    "box_blur": {"split": [*USUAL, "avx2-i16x16", "avx512skx-i16x32"]},
    "life": {"split": [*USUAL, "avx2-i8x32", "avx512skx-i8x64"]},
    "particles": {"": USUAL, "scalar": SCALAR},
    "heat3d": {"": ["avx2-i64x4", *USUAL]},
    "tone_map": {"": USUAL, "scalar": SCALAR},
    "hash64": {"": ["avx2-i64x4", *USUAL], "scalar": SCALAR},
    "transpose": {"": USUAL, "blocked": USUAL},
    "standardise": {"": SCALAR, "flat": USUAL},
}


def prepare(name: str, form: str, target: str, d: Inputs) -> Prepared:
    values = arguments(name, d)
    passed = [*map(to_c, values)]
    if name == "heat3d":
        passed[1] = ctypes.c_double(d["rate"])
    arrays = [value for value in d.values() if isinstance(value, np.ndarray)]
    passed += map(len, arrays[:2])
    return prepared(name, values, partial(build(SOURCE, name, form, target).run, *passed))


IMPLS: dict[str, Prepare] = {
    f"{name}:{form} {target}".replace(": ", ":"): partial(prepare, name, form, target)
    for name in WIDE
    for form, targets in FORMS.get(name, {"": USUAL}).items()
    for target in runnable(targets)
}
