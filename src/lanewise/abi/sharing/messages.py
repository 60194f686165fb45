"""What users read when threads conflict."""

from collections.abc import Sequence
from typing import Any

from lanewise.abi.sharing.hazards import Hazard, Kind
from lanewise.errors import RaceError
from lanewise.support.diagnostics import report, trace

COPYING = ("copies", "stores back")  # the verbs of an update that goes through a temporary

_PROMISE = "If threads never meet there, or do so harmlessly, say so with independent=True."
_BARRIER = "Put lw.group.barrier() between the two."
_IN_PLACE = "Change it in place, as `g[c] += row` and `np.maximum(g[c], row, out=g[c])` do."
_REMEDIES = {
    Kind.SERIAL_UPDATE: "No atomic covers this element. Update each part from itself alone, in an "
    "aligned array that overlaps no other.",
    Kind.GLOBAL_BARRIER: _BARRIER,
    Kind.CONFLICT: "Write to an array that the launch does not read, or split the launch in two.",
    Kind.GUARDED_STORES: "Find the best value in one launch and who has it in a second, or keep "
    "both in one integer.",
    Kind.SHARED_BARRIER: _BARRIER,
}


def _describe(complaint: str, hazard: Hazard, remedy: str = "") -> str:
    first = f"one thread {hazard.first_verb} an element"
    second = f"that another {hazard.second_verb}"
    if hazard.kind == Kind.GUARDED_STORES:
        first = "a thread tests an element that others store to"
        second = "and then also stores here"
    lines = [complaint, f"  {first}:", trace(hazard.first), f"  {second}:", trace(hazard.second)]
    advice = _IN_PLACE if hazard.first_verb == COPYING[0] else _REMEDIES[Kind(hazard.kind)]
    lines += [f"  {advice}{remedy}", f"  {_PROMISE}"]
    return "\n".join(filter(None, lines))


def in_order(kernel: str, hazard: Hazard) -> str:
    return _describe(f"threads of {kernel} conflict, so they run in order on one core", hazard)


def refusal(kernel: str, hazard: Hazard, device: str | None) -> RaceError:
    """The error for a conflict that cannot run in order. `device` is the GPU that was asked for."""
    if hazard.kind in (Kind.GLOBAL_BARRIER, Kind.SHARED_BARRIER):
        return RaceError(_describe(f"a barrier is missing in {kernel}", hazard))
    runner = device or "a kernel with warp operations"
    complaint = f"threads of {kernel} conflict, and {runner} cannot run them in order"
    return RaceError(_describe(complaint, hazard, " The cpu device can." if device else ""))


def cannot_be_atomic(
    kernel: str, reason: str, remedy: str, location: Sequence[Any] | None
) -> RaceError:
    complaint = f"threads of {kernel} may update one element, which cannot be atomic: {reason}"
    return RaceError(report(complaint, location, f"{remedy}\n  {_PROMISE}"))
