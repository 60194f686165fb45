"""Has each launch tested for threads that share elements, and tells the user of conflicts."""

import array
import functools
import time
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lanewise.abi.host_layout import HazardTest, WordUse
from lanewise.abi.sharing.hazards import PARAMETERS, Hazard, Hazards, Kind
from lanewise.abi.sharing.inspector import WORDS, first_hazard_in_python
from lanewise.capture import verdicts
from lanewise.compiler import jit
from lanewise.errors import KernelWarning

if TYPE_CHECKING:
    from lanewise.launch.plans import Call, PlanWriter

_MAX_REMEMBERED = 4096


class _Judge:
    """It runs in the interpreter until that has taken about as long as compiling it would."""

    patience = 0.5

    @classmethod
    def position(cls, program: Sequence[int], words: Sequence[int]) -> int:
        if cls.patience <= 0 and jit.is_on():
            from lanewise.launch.judging import judge_natively

            return judge_natively(program, words)
        start = time.perf_counter()
        found = first_hazard_in_python(program, words)
        cls.patience -= time.perf_counter() - start
        return found


class _Verdicts(dict[bytes, int]):
    """The kind of hazard that holds, or 0, by the words that the launcher has packed."""

    def __init__(self, hazards: Hazards) -> None:
        self.program, self.kinds = (
            array.array("q", hazards.program),
            [h.kind for h in hazards.found],
        )

    def __missing__(self, key: bytes) -> int:
        position = _Judge.position(self.program, array.array("q", key))
        if len(self) >= _MAX_REMEMBERED:
            self.clear()
        self[key] = kind = self.kinds[position] if position >= 0 else 0
        return kind


_verdicts = functools.lru_cache(maxsize=256)(_Verdicts)


def write_test(writer: "PlanWriter", call: "Call", first_slot: int, spaces: dict[int, int]) -> int:
    """The address of a plan's `HazardTest`, or 0. `spaces` has the SPACE of arrays on a device."""
    hazards = call.artefact.hazards
    if not hazards.program:
        return 0
    kind, count = call.hazard.kind if call.hazard else 0, hazards.program[WORDS]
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
        HazardTest.JUDGE: writer.keep(_verdicts(hazards).__getitem__),
        HazardTest.EXPECTED: kind,
        HazardTest.SLOT: first_slot - PARAMETERS,
        HazardTest.WORD_COUNT: count,
        HazardTest.ARRAY_COUNT: len(hazards.arrays),
        HazardTest.ALWAYS: hazards.plain_words is not None,
    }
    listed = [field for item in hazards.arrays for field in (*item, spaces.get(item[0], -1))]
    table = array.array(
        "q", [*(head[HazardTest(k)] for k in range(HazardTest.ARRAYS)), *listed, *uses]
    )
    writer.keep(table)
    return table.buffer_info()[0]


def announce(
    name: str, hazards: Hazards, hazard: Hazard, gpu: str | None, warned: set[object]
) -> None:
    """Refuse a launch that cannot be right, or warn once that it runs in order."""
    if hazard.kind < Kind.SERIAL_UPDATE:
        return
    from lanewise.abi.sharing import messages

    if verdicts.is_refused(hazards, hazard, on_gpu=gpu is not None):
        raise messages.refusal(name, hazard, gpu)
    if hazard.kind > Kind.SERIAL_UPDATE and Kind.CONFLICT not in warned:
        file, _, line, *_ = hazard.second or ("<kernel>", "", 0)
        warnings.warn_explicit(messages.in_order(name, hazard), KernelWarning, file, line)
        warned.add(Kind.CONFLICT)
