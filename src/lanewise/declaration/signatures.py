"""What a kernel is built for when there is no launch to go by: argument types, and facts."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from lanewise.abi.facts import ALIGNED, CHANNELS_SHIFT, MAX_CHANNELS, WIDE
from lanewise.abi.sharing.hazards import Hazards, Kind, Sharing
from lanewise.analysis.ranges import Ranges
from lanewise.capture import guard_sets
from lanewise.capture.inspection import is_refused
from lanewise.capture.requests import Request
from lanewise.compiler.facade import shared_by
from lanewise.compiler.portable import Portable
from lanewise.declaration.arguments import parts
from lanewise.declaration.examples import example_arguments
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.parameters import Parameters
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Value, walk
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import field_names
from lanewise.passes.context import Facts

# Unions in annotations multiply. Past this many signatures, the author has to choose.
MAX_COMBINATIONS = 32


class Unannotated(ValueError):
    """A kernel has no `signatures`, and its annotations do not say enough."""


def _annotated(parameters: Parameters) -> list[tuple[Any, ...]]:
    choices: list[Sequence[Any]] = []
    for name, parameter in parameters.signature.parameters.items():
        constant, allowed = parameters.hints[name].constant, parameters.types(name)
        default = parameter.default
        is_typed = default is None or scalar_name(type(default)) or field_names(type(default))
        if allowed and not constant and (default is parameter.empty or is_typed):
            choices.append([None if hint is type(None) else hint for hint in allowed])
        elif default is not parameter.empty:
            choices.append([default])
        else:
            raise TypeError(f"{name!r} has no {'value' if constant else 'type'}")
    if (count := math.prod(map(len, choices))) > MAX_COMBINATIONS:
        raise TypeError(f"its annotations allow {count} signatures")
    return [*itertools.product(*choices)]


def _request(kernel: Declaration, signature: tuple[Any, ...], weak: bool) -> Request:
    parameters = kernel.parameters
    in_order = len(signature) == len(parameters.hints) and not any(
        parameter.kind is parameter.VAR_POSITIONAL
        for parameter in parameters.signature.parameters.values()
    )
    return kernel.request(example_arguments(parameters, signature, bound=in_order, weak=weak))


def requests(kernel: Declaration, *, weak: bool = False) -> list[Request]:
    """A request for each signature, or else each combination that the annotations allow.

    A mistake in either is a ValueError.
    """
    name, given = kernel.name, kernel.options.signatures
    try:
        signatures = _annotated(kernel.parameters) if given is None else given
        return [_request(kernel, signature, weak) for signature in signatures]
    except (TypeError, OverflowError) as error:
        complaint = str(error).removeprefix(f"{name}.compile: ").removeprefix(f"{name}: ")
        if given is not None:
            raise ValueError(f"{name} has a bad signature: {complaint}") from None
        raise Unannotated(
            f"{name} cannot be built from its annotations: {complaint}. Annotate each parameter "
            "in full, as in x: lw.Array1[lw.f32], or give the option signatures=[(...)]"
        ) from None


def launch_requests(kernel: Declaration) -> list[Request]:
    """`requests`, and more for a launch from Python, where a bare `lw.vec3` may hold its floats."""
    typed = requests(kernel)
    pairs = zip(typed, requests(kernel, weak=True), strict=True)
    return typed + [weak for usual, weak in pairs if _classes(weak) != _classes(usual)]


def _classes(request: Request) -> list[type]:
    """The classes of the arguments and of all their parts."""
    values = [*request.roots.values()]
    for value in values:
        values += (part for _, part in parts(value))
    return [*map(type, values)]


def _likely_channels(module: Module) -> list[int]:
    """For each input, its last extent if the kernel's indices suggest a short one, or else 0."""
    ranges, reached = Ranges(module), dict[Value, int]()
    for op in (op for op in walk(module.kernel.body) if op.code is ops.ADDRESS):
        for (_, highest), stride in zip(ranges.operands(op)[1::2], op.operands[2::2], strict=True):
            reached[stride] = max(reached.get(stride, 0), highest + 1)
    counts = [0] * len(module.inputs)
    for array in module.arrays().values():
        if array.input.rank > 1 and 1 < reached.get(array.strides[-1], 0) <= MAX_CHANNELS:
            counts[array.number] = reached[array.strides[-1]]
    return counts


def fact_sets(portable: Portable, *, for_gpu: bool) -> list[Facts]:
    """The variants to build: for the arguments as given, the usual fast ones, and the general one.

    On a GPU, even the last assumes aligned elements where the given ones are. Code that does not
    moves single bytes, and has no atomics.
    """
    masks = portable.extent_masks
    given = guard_sets.facts(portable.guards, portable.objects, masks, alignment=for_gpu)
    usual = tuple(
        plain | (ALIGNED | WIDE if own & ALIGNED else 0)
        for plain, own in zip(portable.usual_facts().inputs, given, strict=True)
    )
    counts = [0] * len(usual) if for_gpu else _likely_channels(portable.module)
    packed = tuple(plain | n << CHANNELS_SHIFT for plain, n in zip(usual, counts, strict=True))
    level, general = _likely_level(portable), tuple(facts & ALIGNED for facts in given)
    special = [Facts(facts, True, sharing=level) for facts in dict.fromkeys([given, packed, usual])]
    levels = sorted({level, *_levels(shared_by(portable).hazards, for_gpu=for_gpu)})
    return [*special, *(Facts(general, False, sharing=n) for n in levels)]


def _likely_level(portable: Portable) -> int:
    """The usual level of sharing. A kernel that never asks for its index runs on one thread."""
    codes = (op.code for op in portable.module.operations())
    is_serial = all(
        code.varies == "operands" or code in (ops.LOCAL, ops.ALLOCATE) for code in codes
    )
    return int(Sharing.NONE if is_serial else shared_by(portable).usual)


def _levels(hazards: Hazards, *, for_gpu: bool) -> set[int]:
    """Enough levels of sharing for any launch. Each serves those below it, so few are needed."""
    served = (h for h in hazards.found if not is_refused(hazards, h, on_gpu=for_gpu))
    levels = {Kind(hazard.kind).sharing for hazard in served}
    if Sharing.SERIAL in levels:
        levels.discard(Sharing.ALL)
    return {*map(int, levels)}
