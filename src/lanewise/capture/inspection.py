"""Tests a launch's Python objects for hazards. The native launcher packs the same words."""

from collections.abc import Sequence
from typing import Any

from lanewise.abi.buffers import ORIGIN, DeviceArray, DeviceView, address_of
from lanewise.abi.sharing.hazards import (
    PARAMETERS,
    SHAPE,
    SPACE,
    Hazard,
    Hazards,
    Kind,
    Sharing,
    float_word,
)
from lanewise.abi.sharing.inspector import first_hazard_in_python
from lanewise.capture.guard_sets import inputs
from lanewise.capture.guards import Array, Guard
from lanewise.capture.paths import Path
from lanewise.language.scalars import scalar_family


def find_hazard(
    hazards: Hazards,
    guards: Sequence[Guard],
    objects: dict[Path, Any],
    shape: Sequence[int],
) -> Hazard | None:
    """The gravest hazard that holds."""
    if not hazards.program:
        return None
    words = [int(max(shape) > 1), 1, *shape, *[0] * (PARAMETERS - SHAPE - len(shape))]
    spaces: dict[object, int] = {None: 0}
    for path, expected in inputs(guards).items():
        value = objects[path]
        if isinstance(expected, Array):
            space = _space(objects[path[:-1]]) if isinstance(value, DeviceView) else None
            start = spaces.setdefault(space, len(spaces)) * SPACE + address_of(value) % SPACE
            words += [start, *value.shape, *value.strides]
        elif scalar_family(expected.name) == "f":
            words.append(float_word(float(value)))
        else:
            words.append((int(value) + 2**63) % 2**64 - 2**63)
    position = first_hazard_in_python(hazards.program, words)
    return hazards.found[position] if position >= 0 else None


def _space(array: Any) -> object:
    """The address space of an array on a GPU. Without addresses, each allocation is its own."""
    block = array._block if isinstance(array, DeviceArray) else None  # type: ignore[attr-defined]
    return block if block and block.address == ORIGIN else "device"


def is_refused(hazards: Hazards, hazard: Hazard, *, on_gpu: bool) -> bool:
    needs_order = hazard.kind >= Sharing.SERIAL
    is_mistake = hazard.kind in (Kind.GLOBAL_BARRIER, Kind.SHARED_BARRIER)
    return is_mistake or (needs_order and (on_gpu or not hazards.can_run_in_order))


def needed(
    hazards: Hazards,
    guards: Sequence[Guard],
    objects: dict[Path, Any],
    shape: Sequence[int],
    *,
    on_gpu: bool,
) -> int:
    """The launch's level of `Sharing`. Any code will do for one that is to be refused."""
    hazard = find_hazard(hazards, guards, objects, shape)
    if hazard is None or is_refused(hazards, hazard, on_gpu=on_gpu):
        return int(Sharing.NONE)
    return int(Kind(hazard.kind).sharing)
