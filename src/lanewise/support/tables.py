"""Lays out tables of text."""

from collections.abc import Sequence


def format_table(rows: Sequence[Sequence[object]], labels: int = 1) -> str:
    """Align the first `labels` columns to the left, and the rest, the figures, to the right."""
    cells = [[*map(str, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    line = "  ".join(f"{{:{'<' if k < labels else '>'}{width}}}" for k, width in enumerate(widths))
    return "\n".join(line.format(*row).rstrip() for row in cells)
