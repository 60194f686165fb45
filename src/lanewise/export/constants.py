"""Writes a header of the constants that C shares with Python, the pool and kernels."""

from lanewise.abi import scratch
from lanewise.abi.facts import EXTENT_LIMIT, MAX_RANK, SMALL, SMALL_LIMIT
from lanewise.abi.host_layout import MAX_THREADS, Job, Pool
from lanewise.abi.launches import Header, Report, Status
from lanewise.abi.sharing import hazards
from lanewise.declaration import shapes
from lanewise.devices.gpu import cuda, grids
from lanewise.export import literals
from lanewise.export.messages import MAX_PRECISION
from lanewise.export.names import internal
from lanewise.launch.inspection import SCRATCH_WORDS
from lanewise.launcher.overlaps import SPAN_WORDS


def write_constants(prefix: str, *, for_gpu: bool) -> str:
    hints = (literals.braces([code, literals.string(text)]) for code, text in cuda.HINTS.items())
    constants: dict[str, object] = {
        f"{layout.__name__.upper()}_{name}": field
        for layout in (Job, Pool, Header, Report, Status, scratch.Scratch)
        for name, field in layout.members().items()
    }
    constants |= {
        "CUDA": int(for_gpu),
        "MAX_RANK": MAX_RANK,
        "SMALL": SMALL,
        "SMALL_LIMIT": SMALL_LIMIT,
        "EXTENT_LIMIT": EXTENT_LIMIT,
        "MAX_LAUNCH": shapes.MAX_THREADS,
        "MAX_THREADS": MAX_THREADS,
        "MAX_PRECISION": MAX_PRECISION,
        "MAX_PIECE": grids.MAX_PIECE,
        "WORD_SEVERAL": hazards.SEVERAL,
        "WORD_OVERLAPS": hazards.OVERLAPS,
        "WORD_SHAPE": hazards.SHAPE,
        "SPAN_WORDS": SPAN_WORDS,
        "INSPECTOR_SCRATCH": SCRATCH_WORDS,
        "GRAIN": scratch.GRAIN,
        "BUDGET": scratch.BUDGET,
        "BUDGET_STEP": scratch.BUDGET_STEP,
        "LEAST_BUDGET": scratch.LEAST_BUDGET,
        "HEAP_SHARE": scratch.HEAP_SHARE,
        "THREADS_A_UNIT": scratch.THREADS_A_UNIT,
        "GPU_GROUP": grids.GPU_GROUP,
        "GPU_ROW": grids.GPU_ROW,
        "SHARED_WITHOUT_OPT_IN": cuda.SHARED_WITHOUT_OPT_IN,
        "CUDA_HINTS": ", ".join(hints),
    }
    lines = [f"#define LWI_{name} {value}\n" for name, value in constants.items()]
    return f"#define LWI(name) {internal(prefix, '##name##')}\n{''.join(lines)}"
