"""Warns of promotion to a float type that no argument has, once for each cause."""

from collections.abc import Hashable, Iterable

from lanewise.frontend import kinds
from lanewise.frontend.context import Caution, Frame
from lanewise.frontend.kinds import Kind
from lanewise.frontend.values import Number

# The cause of a promotion whose type an operand had already.
_INHERITED = "inherited"


def note_promotion(frame: Frame, kind: Kind, *operands: Number) -> None:
    typed = [
        value.kind for value in operands if not value.kind.weak and value.kind is not kinds.BOOL
    ]
    if kind.is_float and not kind.weak and any(other is not kind for other in typed):
        met = " with ".join(value.kind.name for value in operands)
        frame.warn(
            f"{met} gives {kind} here, a type that no argument has. Cast the operands with "
            f"lw.f32(x), use the math module on constants, or write lw.{kind}(x) if you mean it",
            kind=kind,
            cause=_cause(kind, operands),
        )


def _cause(kind: Kind, operands: Iterable[Number]) -> Hashable:
    """None if the type arises here. A constant such as `np.sqrt(2.0)` is one cause anywhere."""
    having = [value for value in operands if value.kind is kind]
    return (having[0].constant or _INHERITED) if having else None


def one_for_each_cause(cautions: Iterable[Caution]) -> list[Caution]:
    """Drop those that follow from an earlier one."""
    ordered = sorted(cautions, key=lambda caution: caution.step)
    explained = {caution.kind for caution in ordered if caution.cause != _INHERITED}
    kept: dict[Hashable, Caution] = {}
    for caution in ordered:
        if caution.cause != _INHERITED or caution.kind not in explained:
            key = caution if caution.cause is None else (caution.kind, caution.cause)
            kept.setdefault(key, caution)
    return [*kept.values()]
