"""The IR of a kernel of each family at each stage, and what some kernels become for each GPU.

`make snapshots` rewrites the files.
"""

import inspect
import operator
import re
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.declaration.targets import named_target
from tests.families import CASES

FOLDER = Path(__file__).parent / "snapshots"
STAGES = ("frontend", "optimised", "lowered")
FAMILIES = sorted({case.family for case in CASES})


def compare(path, text, request):
    if request.config.getoption("--update-snapshots"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8"), "if intended, run `make snapshots`"


def snapshot(family):
    """The shortest kernel says the most for its length. Those of `bfloat16` need ml_dtypes."""
    cases = (case for case in CASES if case.family == family and "bfloat16" not in case.name)
    case = min(cases, key=lambda case: (len(inspect.getsource(case.function)), case.name))
    compiled = lw.kernel(**case.options)(case.function).compile(
        *case.arguments(), target="cpu:avx2"
    )
    return "\n".join(f"# {case.name}, {stage}\n{compiled.ir(stage)}" for stage in STAGES)


@pytest.mark.filterwarnings("ignore::lanewise.KernelWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_ir_is_as_stored(family, request):
    compare(FOLDER / f"{family}.ir", snapshot(family), request)


def test_every_stored_file_has_a_family():
    assert sorted(path.stem for path in FOLDER.glob("*.ir")) == FAMILIES


Floats, Ints = lw.Array1[lw.f32], lw.Array1[lw.i32]


@lw.kernel(math="fused")
def checks(a: float, x: Floats, y: Floats):
    i = lw.index()
    y[i] = a * x[i + 1] + y[i]


@lw.kernel(group=64)
def barrier_after_a_check(x: Floats):
    tile, own = lw.group.shared(64, lw.f32), lw.group.thread()
    tile[own] = x[lw.index()]
    lw.group.barrier()
    x[lw.index()] = tile[63 - own]


@lw.kernel(group=64, checks=False)
def warp_sum(x: Ints):
    x[lw.index()] = lw.warp.reduce(x[lw.index()], operator.add)


@lw.kernel(group=32, checks=False)
def divergent_ballot(x: Ints):
    i = lw.index()
    if x[i] > 0:
        x[i] = lw.i32(lw.warp.ballot(x[i] > 9))


@lw.kernel(checks=False)
def narrow_atomic(counts: lw.Array1[lw.u8]):
    counts[lw.index() // 4] += 1


@lw.kernel(checks=False)
def float_atomic(x: Floats, total: Floats):
    lw.atomic.add(total, 0, x[lw.index()])


@lw.kernel(group=16, checks=False)
def shared_sized_at_launch(n: int, x: Floats):
    tile = lw.group.shared(n, lw.f32)
    tile[lw.group.thread()] = x[lw.index()]
    lw.group.barrier()
    x[lw.index()] = tile[n - 1]


@lw.kernel(checks=False)
def python_floats(scale: float, x: Ints):
    x[lw.index()] = int(x[lw.index()] * scale + 0.1)


# Each kernel has one target for each way in which it can be lowered.
GPU = {
    f"{kernel.__name__}.{target.replace(':', '-')}": (kernel, target)
    for kernel, *targets in (
        (checks, "cuda:sm_90", "spirv"),
        (barrier_after_a_check, "cuda:sm_90", "metal"),  # with a native vote, and without
        (warp_sum, "cuda:sm_90", "rocm:gfx942", "opencl"),  # native, shuffles, and neither
        (divergent_ballot, "cuda:sm_90", "opencl"),
        (narrow_atomic, "rocm:gfx942"),
        (float_atomic, "cuda:sm_90", "opencl"),  # a native add that flushes, and none
        (shared_sized_at_launch, "cuda:sm_90", "spirv"),
        (python_floats, "opencl", "metal"),  # with doubles, and without
    )
    for target in targets
}


@pytest.mark.parametrize("name", GPU)
def test_gpu_lowering_is_as_stored(name, request, monkeypatch):
    # Otherwise "opencl" would mean whichever device this machine has.
    monkeypatch.setattr("lanewise.launch.compiled.find_target", named_target)
    kernel, target = GPU[name]
    compiled = kernel.compile(target=target)
    # The directives, and the digest of the text in the entry's name, depend on this file's path.
    source = re.sub(r"(?m)^#line .*\n|(?<=[a-z])_[0-9a-f]{16}\b", "", compiled.source)
    text = f"# lowered\n{compiled.ir('lowered')}\n# source\n{source}"
    assert FOLDER.parent.as_posix() not in text
    compare(FOLDER / "gpu" / f"{name}.txt", text, request)


def test_every_stored_gpu_file_has_a_kernel():
    assert sorted(path.stem for path in (FOLDER / "gpu").iterdir()) == sorted(GPU)
