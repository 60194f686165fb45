"""Prints a compilation's remarks: what each line became, and what would make it faster."""

from collections import defaultdict
from collections.abc import Sequence

from lanewise.ir.nodes import Module
from lanewise.ir.remarks import Kind, Remark

_OF_KERNEL = (
    Kind.LANES,
    Kind.PRICES,
    Kind.AXIS,
    Kind.FOLDED_ROWS,
    Kind.CONTRACTION,
    Kind.TILES,
    Kind.DISJOINT,
    Kind.INTERIOR,
)


def explain(module: Module, remarks: Sequence[Remark]) -> str:
    """A heading for the lowered module, then each line of source that has remarks."""
    count = module.schedule.lanes
    lines = [f"{module.kernel.name}: {count} lane{'s' * (count > 1)}, math={module.math!r}"]
    latest = {remark.kind: remark for remark in remarks}
    lines += [str(latest[kind]) for kind in _OF_KERNEL if kind in latest]
    if count == 1:
        alone = "Threads run one at a time, and LLVM vectorises the loops that it can."
        lines.insert(1 + (Kind.LANES in latest) + (Kind.PRICES in latest), alone)
    lines += [str(remark) for remark in remarks if remark.kind is Kind.COSTLY]
    notes: dict[tuple[str, int, str], dict[str, None]] = defaultdict(dict)
    for remark in _worth_showing(remarks):
        if where := remark.location:
            notes[where.file, where.line, where.text][str(remark)] = None
    shown = None
    for (file, line, text), found in sorted(notes.items()):
        if file != shown:
            lines.append(shown := file)
        lines += [
            f"{line:5}  {text}",
            f"{'':5}  {' ' * (len(text) - len(text.lstrip()))}^ {', '.join(found)}",
        ]
    return "\n".join(lines)


def _worth_showing(remarks: Sequence[Remark]) -> list[Remark]:
    """Where the copies of one operation have fared differently, speak of those that matter."""
    kept = {remark.location for remark in remarks if remark.kind is Kind.CHECK_KEPT}
    gone = {remark.location for remark in remarks if remark.kind is Kind.CHECK_REMOVED} - kept
    moved = {(r.location, r.details[-1]) for r in remarks if r.kind is Kind.CHECK_MOVED}
    in_blocks = {remark.location for remark in remarks if remark.kind is Kind.TRANSPOSED}

    def matters(remark: Remark) -> bool:
        if remark.kind is Kind.CHECK_KEPT:
            return (remark.location, remark.details[-1]) not in moved
        if remark.kind in (Kind.CHECK_MOVED, Kind.CHECK_REMOVED):
            return (remark.location in gone) == (remark.kind is Kind.CHECK_REMOVED)
        # Such accesses are only the few rounds that are left over from a row's blocks.
        return not (remark.kind in (Kind.SCATTERED, Kind.STRIDED) and remark.location in in_blocks)

    # What a line does comes before what it was spared.
    return sorted(filter(matters, remarks), key=lambda remark: remark.kind is Kind.CHECK_REMOVED)
