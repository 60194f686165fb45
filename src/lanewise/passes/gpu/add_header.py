"""Put a launch's header, as `abi.launches` lays it out, before the kernel's parameters."""

from dataclasses import replace

from lanewise.abi.facts import MAX_RANK
from lanewise.abi.launches import Header
from lanewise.ir.inputs import ScalarInput
from lanewise.ir.nodes import Function, Module, Var
from lanewise.ir.types import GLOBAL, I32, I64


def add_header(module: Module) -> Module:
    header = [Var(GLOBAL, "status"), Var(I64, "ticket")]
    header += [Var(I64, f"first_{axis}") for axis in "xyz"]
    header += [Var(I64, f"shape{axis}") for axis in range(MAX_RANK)]
    header[Header.STATUS].bounds = (0, I32.high)
    for extent in header[Header.FIRST :]:
        extent.bounds = (0, module.grid_limit - 1)
    if module.rank == MAX_RANK:  # z then counts two axes
        header[Header.FIRST + 2].bounds = (0, I64.high >> 1)
    kernel = Function(module.kernel.name, [*header, *module.kernel.params], module.kernel.body)
    inputs = (*(ScalarInput(param.name, param.type) for param in header), *module.inputs)
    alignments = (0,) * len(header) + module.launch.alignments
    return replace(module, kernel=kernel, inputs=inputs).with_launch(alignments=alignments)
