"""Writes a module: its functions, and an entry point that takes a launch's buffers and words."""

from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import SYMBOL, Entry
from lanewise.backends.llvm.writer import Writer
from lanewise.backends.spirv.accesses import Accesses
from lanewise.backends.spirv.body import REGION, Body
from lanewise.backends.spirv.calls import spell
from lanewise.ir import types
from lanewise.ir.nodes import Function, Module
from lanewise.passes.context import Abilities

# The functions that OpenCL's specification holds to 4 ULP or better, over their whole domain.
_ACCURATE = "exp exp2 expm1 log log2 log10 log1p sin cos asin acos sinh cosh asinh acosh cbrt hypot"
_FUNCTIONS = frozenset((name, t) for name in _ACCURATE.split() for t in (types.F32, types.F64))


def abilities(target: GpuTarget) -> Abilities:
    return Abilities(functions={"fused": _FUNCTIONS, "fast": _FUNCTIONS})


def _write_function(body: Body, function: Function, symbol: str) -> None:
    body.names.update({param: body.writer.fresh("in") for param in function.params})
    body.emit(function.body)
    params = ", ".join(f"{spell(param.type)} {body.names[param]}" for param in function.params)
    body.writer.finish(symbol, f"internal {body.result} {symbol}({params})")


def _take_arguments(body: Body, kernel: Function, entry: Entry) -> list[str]:
    layout = entry.layout
    params = [f"{spell(types.GLOBAL)} %buffer{k}" for k in layout.buffers]
    for k in layout.words:
        param, word = kernel.params[k], f"%word{k}"
        params.append(f"{'i64' if param.type.is_pointer else spell(param.type)} {word}")
        if param.type.is_pointer:
            word = body.accesses.offset(param.type, f"%buffer{k}", word)
        body.names[param] = word
    if layout.shared:  # a driver may align it only as its type asks, and LLVM infers that type
        params.append(f"{spell(types.SHARED)} %quads")
        body.writer.do(f"{REGION} = getelementptr <4 x i32>, {params[-1]}, i64 0")
    return params


def write(module: Module, entry: Entry, target: GpuTarget) -> str:
    """Write a module's text. No metadata allows contraction, so LLVM marks it `ContractionOff`."""
    accesses = Accesses(Writer())
    *callees, kernel = module.functions()
    symbols = {function: f"@function{k}" for k, function in enumerate(callees)}
    for function in callees:
        _write_function(Body(accesses, function, symbols, target), function, symbols[function])
    body = Body(accesses, kernel, symbols, target)
    header = f"spir_kernel void @{SYMBOL}({', '.join(_take_arguments(body, kernel, entry))})"
    body.emit(kernel.body)
    if group := entry.layout.group:
        header += f" !reqd_work_group_size !{{{', '.join(f'i32 {size}' for size in group)}}}"
    warps = entry.uses_warps and target.shuffles
    if warps:  # LLVM's name for it; in SPIR-V it is the core execution mode `SubgroupSize`
        header += f" !intel_reqd_sub_group_size !{{i32 {target.warp_size}}}"
    accesses.writer.finish(f"@{SYMBOL}", header)
    # The oldest version that has the instructions, so that the most drivers take it.
    triple = f'target triple = "spirv64v{"1.3" if warps else "1.0"}-unknown-unknown"'
    language = "!opencl.ocl.version = !{!0}\n!0 = !{i32 2, i32 0}"
    return f"{triple}\n{accesses.writer.text()}{language}\n"
