"""Makes a plan test each launch for threads that share elements."""

import array
import functools
import time
from collections.abc import Callable, Sequence

from lanewise.abi.host_layout import HazardTest, WordUse
from lanewise.abi.sharing.hazards import PARAMETERS, Hazards
from lanewise.abi.sharing.inspector import WORDS, first_hazard_in_python
from lanewise.compiler import jit
from lanewise.launch.plans import PlanWriter
from lanewise.launch.resolution import ResolvedLaunch
from lanewise.launch.tiering import TierUp
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import with_whole_imports

_MAX_REMEMBERED = 4096
# The inspector is interpreted until that has taken about as long as compiling it would.
_tier_up = TierUp(threshold=0.5)


@functools.cache
@with_whole_imports
def _compiled_inspector() -> Callable[[Sequence[int], Sequence[int]], int]:
    with LOCK:
        from lanewise.launch.inspection import first_hazard_natively

    return first_hazard_natively


def _first_hazard(program: Sequence[int], words: Sequence[int]) -> int:
    if _tier_up.is_due and jit.is_on():
        return _compiled_inspector()(program, words)
    start = time.perf_counter()
    found = first_hazard_in_python(program, words)
    _tier_up.spent += time.perf_counter() - start
    return found


class _HazardKinds(dict[bytes, int]):
    """The kind of hazard that holds, or 0, by the words that the launcher has packed."""

    def __init__(self, hazards: Hazards) -> None:
        self.program = array.array("q", hazards.program)
        self.kinds = [hazard.kind for hazard in hazards.found]

    def __missing__(self, key: bytes) -> int:
        position = _first_hazard(self.program, array.array("q", key))
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        self[key] = kind = self.kinds[position] if position >= 0 else 0
        return kind


_hazard_kinds = functools.lru_cache(maxsize=256)(_HazardKinds)


def write_test(
    writer: PlanWriter, launch: ResolvedLaunch, first_slot: int, spaces: dict[int, int]
) -> int:
    """Write a plan's `HazardTest`, and give its address or 0. `spaces` is for arrays on a GPU."""
    hazards = launch.artefact.hazards
    if not hazards.program:
        return 0
    kind, count = launch.hazard.kind if launch.hazard else 0, hazards.program[WORDS]
    uses = [0] * count
    for flag, words in (
        (WordUse.PLAIN, hazards.plain_words or ()),
        (WordUse.OVERLAPPING, hazards.words),
    ):
        for word in words:
            uses[word] |= flag
    for word in hazards.pointers:
        uses[word] |= WordUse.POINTER
    head = {
        HazardTest.INSPECTOR: writer.keep(_hazard_kinds(hazards).__getitem__),
        HazardTest.EXPECTED: kind,
        HazardTest.SLOT: first_slot - PARAMETERS,
        HazardTest.WORD_COUNT: count,
        HazardTest.ARRAY_COUNT: len(hazards.arrays),
        HazardTest.ALWAYS: hazards.plain_words is not None,
    }
    listed = [field for item in hazards.arrays for field in (*item, spaces.get(item[0], -1))]
    table = array.array("q", [*(head[k] for k in range(HazardTest.ARRAYS)), *listed, *uses])
    writer.keep(table)
    return table.buffer_info()[0]
