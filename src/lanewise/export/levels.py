"""The kinds of processor that a library has code for."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise.abi import cpu_target as cpu
from lanewise.abi.targets import GPU_ARCHITECTURES, GpuTarget
from lanewise.declaration.targets import named_target

_ANY_LATER = 10_000


class Level(NamedTuple):
    name: str
    target: cpu.Target | GpuTarget
    least: int = 0  # the compute capabilities that can run it
    most: int = 0
    tuning: str = ""  # the processor that instructions are scheduled for, if not the target's


class TargetChoice(NamedTuple):
    kind: str
    levels: frozenset[str]  # empty for the usual ones

    @property
    def architecture(self) -> str | None:
        """The architecture that the chosen CPU levels belong to."""
        return next(
            (name for name, known in cpu.CPU_LEVELS.items() if self.levels & {*known}), None
        )


def read_targets(names: Sequence[str]) -> TargetChoice:
    for name in names:
        if name != "cpu":  # which would read LANEWISE_CPU
            named_target(name)
    kinds = sorted({name.partition(":")[0] for name in names})
    if kinds not in (["cpu"], ["cuda"]):
        advice = "; export each with a --name of its own" * (kinds == ["cpu", "cuda"])
        raise ValueError(f"a library is for either cpu or cuda, not {' and '.join(kinds)}{advice}")
    levels = frozenset(name.partition(":")[2] for name in names)
    if "" in levels and len(levels) > 1:
        raise ValueError(f"give either the target {kinds[0]} or some of its levels, not both")
    if "neon" in levels and len(levels) > 1:
        raise ValueError("a library is for one architecture, so cpu:neon must be its only target")
    return TargetChoice(kinds[0], levels - {""})


def host_target(architecture: str, level: str | None = None) -> cpu.Target:
    """Return a level's target; by default the lowest, which the host code is compiled for."""
    chosen = cpu.level(level or cpu.CPU_LEVELS[architecture][-1])
    return chosen._replace(triple=f"{architecture}-unknown-linux-gnu")


def levels_of(choice: TargetChoice, architecture: str) -> list[Level]:
    """List the levels to compile for, the best first."""
    if choice.kind == "cpu":
        names = [n for n in cpu.CPU_LEVELS[architecture] if n in choice.levels or not choice.levels]
        return [level for name in names for level in _tunings(name, architecture)]
    cubins = sorted(
        map(_cubin, sorted(choice.levels) or GPU_ARCHITECTURES["cuda"]),
        key=lambda c: (-c.least, c.most),
    )
    # For any other GPU, the driver finishes the PTX of the oldest.
    oldest = cubins[-1].least
    ptx = f"compute_{oldest}"
    return [*cubins, Level(ptx, named_target(f"cuda:{ptx}"), oldest, _ANY_LATER)]


def _tunings(name: str, architecture: str) -> list[Level]:
    """List a level's tunings. AVX2 scheduled for Intel costs Zen 3 up to a tenth on structs."""
    plain = Level(name, host_target(architecture, name))
    return [plain._replace(name="avx2_amd", tuning="znver3"), plain] if name == "avx2" else [plain]


def _cubin(name: str) -> Level:
    if not name.startswith("sm_"):
        raise ValueError(f"name a GPU as in cuda:sm_90, not {name}; the library has PTX as well")
    number = int(name.removeprefix("sm_").rstrip("af"))
    most = number if name.endswith("a") else number // 10 * 10 + 9
    return Level(name, named_target(f"cuda:{name}"), number, most)
