"""What a library needs to test its calls for hazards: tables and the inspector."""

from lanewise.abi.sharing import messages
from lanewise.abi.sharing.hazards import Hazard, Kind
from lanewise.abi.sharing.inspector import WORDS
from lanewise.capture.inspection import is_refused
from lanewise.compiler import facade
from lanewise.export import literals
from lanewise.export.functions import Function
from lanewise.export.literals import fields
from lanewise.export.messages import Define

# The arrays of a call are all in one memory.
_ONE_SPACE = -1


def write_hazards(function: Function, warned: str, array: Define, *, for_gpu: bool) -> str:
    """Define a `struct lwi_hazards`, and return its address."""
    hazards, name = facade.shared_by(function.portable).hazards, function.request.function.__name__

    def outcome(hazard: Hazard) -> str:
        if is_refused(hazards, hazard, on_gpu=for_gpu):
            error = messages.refusal(name, hazard, "cuda" if for_gpu else None)
            return fields(is_refused=True, text=literals.string(str(error)))
        text = hazard.kind > Kind.SERIAL_UPDATE and literals.string(messages.in_order(name, hazard))
        return fields(is_refused="false", sharing=int(Kind(hazard.kind).sharing), text=text)

    if not hazards.program:
        return ""
    found = fields(
        program=array("int64_t", map(literals.integer, hazards.program)),
        length=len(hazards.program),
        words=hazards.program[WORDS],
        arrays=array("int64_t", (int(x) for item in hazards.arrays for x in (*item, _ONE_SPACE))),
        array_count=len(hazards.arrays),
        always=hazards.plain_words is not None,
        found=array("struct lwi_hazard", map(outcome, hazards.found)),
        warned=warned,
    )
    return array("struct lwi_hazards", [found])
