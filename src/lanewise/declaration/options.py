"""The options of a kernel."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from lanewise.abi.schedules import LANE_COUNTS
from lanewise.declaration.shapes import group_shape
from lanewise.devices.base import Device
from lanewise.devices.registry import check_name, device
from lanewise.devices.streams import Stream, check_stream

_MATH = ("exact", "fused", "fast")


class OptionValues(TypedDict, total=False):
    device: str | Device | None
    group: int | tuple[int, ...] | None
    math: Literal["exact", "fused", "fast"]
    checks: bool
    independent: bool
    lanes: int | None
    stream: Stream | None
    signatures: Sequence[tuple[Any, ...]] | None


class Options(NamedTuple):
    device: str | Device | None = None
    group: tuple[int, ...] | None = None
    math: str = "exact"
    checks: bool = True
    stream: Stream | None = None
    signatures: Any = None
    independent: bool = False
    math_given: bool = False  # not an option itself: whether `math` was named, or is the default
    lanes: int | None = None

    def changed(self, given: Mapping[str, Any]) -> "Options":
        names = [*OptionValues.__annotations__]
        for name in given.keys() - names:
            from lanewise.support.diagnostics import did_you_mean

            advice = did_you_mean(name, names) or f"They are {', '.join(names)}"
            raise TypeError(f"a kernel has no option {name!r}. {advice}")
        new = self._replace(**given, math_given=self.math_given or "math" in given)
        if new.math not in _MATH:
            raise ValueError(f'math must be "exact", "fused" or "fast", not {new.math!r}')
        for name in ("checks", "independent"):
            if (value := getattr(new, name)) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {value!r}")
        if new.lanes is not None and (type(new.lanes) is not int or new.lanes not in LANE_COUNTS):
            counts = ", ".join(map(str, LANE_COUNTS))
            raise ValueError(f"lanes must be one of {counts} or None, not {new.lanes!r}")
        if new.device is not None:
            check_name(new.device)
        if new.stream is not None:
            check_stream(new.stream, None if new.device is None else device(new.device))
        if new.signatures is not None and not (
            isinstance(new.signatures, Sequence)
            and all(isinstance(signature, tuple) for signature in new.signatures)
        ):
            raise TypeError(
                "signatures must be a list of tuples, each with a type for every parameter"
            )
        return new._replace(group=None if new.group is None else group_shape(new.group))
