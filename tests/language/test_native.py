"""`@lw.native` uses the snippet of the device's own language, and its body everywhere else."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices

NUMBERS = {"cuda": 1, "rocm": 2, "opencl": 3, "metal": 4}


@lw.native(**{kind: f"{{x}} + {number}" for kind, number in NUMBERS.items()})
def tell(x: lw.i32) -> lw.i32:
    return x


@lw.native(**dict.fromkeys(NUMBERS, "no_such_function({x})"))
def misspelt(x: lw.i32) -> lw.i32:
    return x


def apply(function, y):
    y[lw.index()] = function(10 * lw.index())


@pytest.mark.devices(*devices.ALL)
def test_each_device_takes_its_own_snippet(device):
    y, number = np.zeros(3, lw.i32), NUMBERS.get(lw.device(device).kind, 0)
    lw.kernel(apply, device=device)[3](tell, y)
    assert y.tolist() == [number, 10 + number, 20 + number]


@pytest.mark.only_on(*(name for name in devices.GPUS if name != "spirv"))
def test_a_wrong_snippet_is_a_compile_error_that_quotes_the_compiler(device):
    kernel, y = lw.kernel(apply, device=device), np.zeros(3, lw.i32)
    with pytest.raises(lw.CompileError, match="no_such_function"):
        kernel[3](misspelt, y)
    kernel[3](tell, y)
    assert y[0] == NUMBERS[device.kind]
