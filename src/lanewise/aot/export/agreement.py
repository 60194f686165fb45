"""Hands C the constants that Python, the pool and kernels share, so that each exists only once."""

from lanewise.aot.export import literals
from lanewise.aot.export.messages import MAX_PRECISION
from lanewise.aot.export.names import internal
from lanewise.backends.cpu.host.layout import MAX_THREADS, Job, Pool
from lanewise.backends.cpu.host.overlaps import SPAN_WORDS
from lanewise.binding import arrays
from lanewise.binding.launches import Header, Record, Status
from lanewise.binding.sharing import hazards
from lanewise.runtime import shapes
from lanewise.runtime.devices.gpu import cuda, grids
from lanewise.runtime.judging import SCRATCH_WORDS


def write_agreement(prefix: str, *, for_gpu: bool) -> str:
    hints = (literals.braces([code, literals.string(text)]) for code, text in cuda.HINTS.items())
    constants: dict[str, object] = {
        f"{layout.__name__.upper()}_{name}": int(field)
        for layout in (Job, Pool, Header, Record, Status)
        for name, field in layout.__members__.items()
    }
    constants |= {
        "CUDA": int(for_gpu),
        "MAX_RANK": arrays.MAX_RANK,
        "SMALL": arrays.SMALL,
        "SMALL_LIMIT": arrays.SMALL_LIMIT,
        "EXTENT_LIMIT": arrays.EXTENT_LIMIT,
        "MAX_LAUNCH": shapes.MAX_THREADS,
        "MAX_THREADS": MAX_THREADS,
        "MAX_PRECISION": MAX_PRECISION,
        "MAX_PIECE": grids.MAX_PIECE,
        "WORD_SEVERAL": hazards.SEVERAL,
        "WORD_OVERLAPS": hazards.OVERLAPS,
        "WORD_SHAPE": hazards.SHAPE,
        "SPAN_WORDS": SPAN_WORDS,
        "JUDGE_SCRATCH": SCRATCH_WORDS,
        "GPU_GROUP": grids.GPU_GROUP,
        "GPU_ROW": grids.GPU_ROW,
        "SHARED_WITHOUT_OPT_IN": cuda.SHARED_WITHOUT_OPT_IN,
        "CUDA_HINTS": ", ".join(hints),
    }
    lines = [f"#define LWI_{name} {value}\n" for name, value in constants.items()]
    return f"#define LWI(name) {internal(prefix, '##name##')}\n{''.join(lines)}"
