"""Runs one pass on a few lines of IR text, and reads the result."""

import itertools
import json
import re

import lanewise as lw
from lanewise.compiler import facade
from lanewise.declaration.targets import named_target
from lanewise.ir import types
from lanewise.ir.nodes import Module, walk
from lanewise.ir.overflow import overflow_message
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import print_module
from lanewise.ir.verifier import verify
from lanewise.passes import pipelines
from lanewise.passes.context import Facts
from lanewise.passes.gpu_pipeline import GPU
from lanewise.passes.manager import Then, Within, run_passes
from tests.compiler.support import stage

F1, F2, I1 = lw.Array1[lw.f32], lw.Array2[lw.f32], lw.Array1[lw.i32]
AVX2, CUDA, ROCM = "cpu:avx2", "cuda:sm_90", "rocm:gfx942"
_NUMBERS = itertools.count()


def _each_pass(pipeline):
    for step in pipeline:
        if isinstance(step, Within):
            yield from _each_pass(step.passes)
        elif isinstance(step, Then):
            yield step.first, step
            yield from _each_pass(step.cleanup)
        else:
            yield step, step


_PIPELINES = (*pipelines.INLINE, *pipelines.PORTABLE, *pipelines.OPTIMISE, *pipelines.CPU, *GPU)
# By name: each pass, and its first step in a pipeline, which may add the clean-up that it needs.
PASSES = {found[0].__name__: found for found in reversed([*_each_pass(_PIPELINES)])}


def kernel(body, inputs="x: f32[1], y: f32[1], n: i64", *, callees="", lines=(), **header):
    """A module with this body, to which a `return` is added.

    The input `x: f32[2]` is a small array of rank 2: `%x`, `%x_extent0`, ... `%x_stride1`.
    `lines` has the JSON of the head's other lines, by their first words.
    """
    described, params = [], []
    for name, type_, rank in re.findall(r"(\w+): (\w+)(?:\[(\d)\])?", inputs):
        if not rank:
            described.append({"name": name, "type": type_})
            params.append(f"%{name}: {type_}")
            continue
        size, axes = types.BY_NAME[type_].size, range(int(rank))
        described.append({"name": name, "rank": len(axes), "itemsize": size, "alignment": size})
        params.append(f"%{name}: global [{-(2**31)}, {2**31 - 1}]")
        params += [f"%{name}_extent{axis}: i64 [0, {2**30 - 1}]" for axis in axes]
        params += [f"%{name}_stride{axis}: i64" for axis in axes]
    head = {"module": {"inputs": described, "grid_limit": 2**30, **header}, **dict(lines)}
    return parse_module(
        "\n".join(["lanewise-ir 4", *(f"{word} {json.dumps(data)}" for word, data in head.items())])
        + f"\n{callees}\nfunction @f({', '.join(params)}) {{\n{body}\nreturn\n}}"
    )


def in_lanes(lanes, body, *arguments, schedule=(), **options):
    """`kernel`, with its number of lanes already chosen."""
    return kernel(
        body, *arguments, lines={"schedule": {"lanes": lanes, **dict(schedule)}}, **options
    )


def with_arrays(body, *arguments):
    """`kernel`, for one that has array operations."""
    return kernel(body, *arguments, lines={"origin": {"name": "f", "uses_arrays": True}})


def run(name, module, target=AVX2, **facts):
    """The module after the pass of this name. A string is the body of a `kernel`."""
    module = kernel(module) if isinstance(module, str) else module
    target = named_target(target) if isinstance(target, str) else target
    context = facade.context_for(module, Facts(**facts), target)
    before = text(module)
    result = run_passes(module, [PASSES[name][1]], context)
    assert result is not module or text(result) == before, "a changed module must be a new object"
    verify(result)
    return result


def leaves_alone(name, module, target=AVX2, **facts):
    """Whether the pass changes neither the operations nor the schedule."""
    module = kernel(module) if isinstance(module, str) else module
    before = text(module), module.schedule
    result = run(name, module, target, **facts)
    return before == (text(result), result.schedule)


def text(code):
    """The lines of a kernel's body, or of some IR text, with its own names numbered in order."""
    if isinstance(code, Module):
        code = print_module(code).rpartition("\nfunction ")[2].partition("\n")[2]
        code = code.strip().removesuffix("}").strip().removesuffix("return")
    own = dict.fromkeys(re.findall(r"%[\w.]+(?=:)|\^[\w.]+", code))
    numbers = {name: f"{name[0]}{k}" for k, name in enumerate(own)}
    code = re.sub(r"[%^][\w.]+", lambda found: numbers.get(found[0], found[0]), code)
    return [line.strip() for line in code.splitlines() if line.strip()]


def find(code, name):
    """The operations of this name in a module's kernel, a construct or a region, at any depth."""
    region = code.kernel.body if isinstance(code, Module) else code
    return [
        op for op in walk(region if isinstance(region, list) else [region]) if op.code.name == name
    ]


def outermost(module, *names):
    """The names of those operations in the kernel's own region that are among these."""
    return [op.code.name for op in module.kernel.body if op.code.name in names]


def when(condition, then, otherwise=""):
    """An `if` without results. An arm that does not end in a jump gets its `exit`."""
    label = f"^if{next(_NUMBERS)}"
    first, second = (
        arm
        if re.search(r"(?m)^\s*(exit|continue|unreachable).*\s*\Z", arm)
        else f"{arm}\nexit {label}"
        for arm in (then, otherwise)
    )
    return f"if {label} {condition} {{\n{first}\n}} else {{\n{second}\n}}"


def counted(start, stop, body, total=None, step="i64(1)"):
    """A counted loop of `%k` from `start` to `stop`.

    With a `total` such as `f32(0)`, `%total` starts as that, becomes `%next`, and ends as `%sum`.
    """
    type_ = total and total.partition("(")[0]
    result, carried = (f"%sum: {type_} =", f"{total} as (%total: {type_})") if total else ("", "")
    return f"""{result} loop ^count {carried} {{
      %k: i64, %more: bool = range {start}, {stop}, {step}
      {when("%more", "", "exit ^count" + " %total" * bool(total))}
      {body}
      continue ^count{" %next" * bool(total)}
    }}"""


def check(condition, error="IndexError", *, optional=True):
    return f"check {json.dumps(['failed', [], error, optional])} {condition}"


def check_fits(condition):
    return f"check {json.dumps(overflow_message('this number', ()))} {condition}"


def check_bounds(index, extent):
    message = json.dumps(
        ["index {} is out of bounds for size {}", ["int", "int"], "IndexError", True]
    )
    test = f"%inside{next(_NUMBERS)}"
    return f"{test}: bool = within {index}, {extent}\ncheck {message} {test}, {index}, {extent}"


def compiled(function, *arguments, target=AVX2, **options):
    """For a test that a kernel, as the frontend writes it, has the form that a pass looks for."""
    return lw.kernel(function, **options).compile(*arguments, target=target)


def explained(function, *arguments, **options):
    return compiled(function, *arguments, **options).explain()


def lowered(function, *arguments, target=CUDA, **options):
    return stage(function, *arguments, target=target, **options)


def layout(function, *arguments, target=CUDA, **options):
    return compiled(function, *arguments, target=target, **options)._compilation.artefact.layout
