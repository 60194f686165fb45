"""Warns of promotion to a float type that no argument has, once for each cause."""

from collections.abc import Hashable, Iterable

from lanewise.frontend import kinds
from lanewise.frontend.context import Frame, PendingWarning
from lanewise.frontend.kinds import Kind
from lanewise.frontend.values import Number

# The cause of a promotion whose type an operand had already.
_INHERITED = "inherited"


def note_promotion(frame: Frame, kind: Kind, *operands: Number) -> None:
    typed = [v.kind for v in operands if not v.kind.weak and v.kind is not kinds.BOOL]
    if kind.is_float and not kind.weak and any(other is not kind for other in typed):
        met = " with ".join(value.kind.name for value in operands)
        frame.warn(
            f"{met} gives {kind} here, a type that no argument has. Cast the operands with "
            f"lw.f32(x), use the math module on constants, or write lw.{kind}(x) if you mean it",
            None,
            kind,
            _cause(kind, operands),
        )


def _cause(kind: Kind, operands: Iterable[Number]) -> Hashable:
    """Identify a promotion's cause: None if it is here. A constant is one cause anywhere."""
    having = [value for value in operands if value.kind is kind]
    return (having[0].constant or _INHERITED) if having else None


def one_for_each_cause(warnings: Iterable[PendingWarning]) -> list[PendingWarning]:
    """Drop the warnings that follow from an earlier one."""
    ordered = sorted(warnings, key=lambda warning: warning.step)
    explained = {warning.kind for warning in ordered if warning.cause != _INHERITED}
    kept: dict[Hashable, PendingWarning] = {}
    for warning in ordered:
        if warning.cause != _INHERITED or warning.kind not in explained:
            key = warning if warning.cause is None else (warning.kind, warning.cause)
            kept.setdefault(key, warning)
    return [*kept.values()]
