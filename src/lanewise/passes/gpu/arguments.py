"""Make the kernel's parameters the words of a launch, as `abi.launches` lays them out."""

from dataclasses import replace

from lanewise.abi.facts import MAX_RANK
from lanewise.abi.launches import Header
from lanewise.analysis.uses import Uses
from lanewise.ir import ops
from lanewise.ir.idioms import from_bits
from lanewise.ir.inputs import ScalarInput
from lanewise.ir.nodes import Function, Module, Op, Var
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import F32, F64, GLOBAL, I32, I64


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


def _rounds_to_single(op: Op) -> bool:
    return op.code is ops.CONVERT and op.type is F32


def read_words(module: Module) -> Module:
    """The host rounds a double that is only used as an f32, so that the kernel has no double."""
    kernel, reader = module.kernel, Rewriter()
    uses = Uses(kernel.body)
    params, singles = [], []
    for word, old in enumerate(kernel.params):
        is_double = old.type is F64 and not all(map(_rounds_to_single, uses.users(old)))
        if is_double or old.type in (GLOBAL, I64):
            params.append(old)
            continue
        params.append(new := Var(I64, old.name))
        if old.type.is_float:
            singles.append(word)
            reader.values[old] = from_bits(reader.builder, new, F32)
        else:
            bounds = old.bounds or (old.type.low, old.type.high)
            new.bounds = bounds if I64.holds(*bounds) else None
            reader.values[old] = reader.builder.convert(new, old.type)
    module = module.with_launch(singles=tuple(singles))
    reader.copy_region(kernel.body)
    return module.with_retyped_kernel(Function(kernel.name, params, reader.builder.region))
