"""Draws run.py's JSON as an SVG: a peer's time over the fastest other's, on each workload."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from workloads import SETS

WIDTH, ROW, BAR = 720, 20, 13
LEFT, RIGHT = 140, 590  # the plot's edges: names are before it, and the rivals after
MARGIN = 40  # room within those edges for the number at a bar's end
# Mid-tones on no background: each has a contrast above 3.5 with both white and near-black.
INK, FASTER, SLOWER = "#777d85", "#2a7fd4", "#cf5f1c"
TITLES = {"core": "Core set", "wide": "Wide set", "field": "Field set"}
NAMES = {
    "lanewise": "Lanewise",
    "numba": "Numba",
    "numba_fast": "Numba",
    "taichi": "Taichi",
    "warp": "Warp",
    "pocl": "PoCL",
    "intel_ocl": "Intel OpenCL",
    "ispc": "ISPC",
    "numpy": "NumPy",
    "halide": "Halide",
    "drjit": "Dr.Jit",
}


class Chart:
    """Bars leave the ratio 1 on a logarithmic axis, so a win and a loss by one factor are equal."""

    def __init__(self, ratios: list[float]) -> None:
        self.low, self.high = math.log2(min(*ratios, 0.5)), math.log2(max(*ratios, 2))
        self.parts: list[str] = []
        self.y = 0.0

    def x(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return LEFT + MARGIN + share * (RIGHT - LEFT - 2 * MARGIN)

    def text(self, x: float, words: str, anchor: str = "start", style: str = "") -> None:
        place = f'x="{x:.1f}" y="{self.y:.1f}" text-anchor="{anchor}"'
        self.parts.append(f"<text {place}{style}>{escape(words)}</text>")

    def rule(self, ratio: float, top: float, bottom: float) -> None:
        path = f"M{self.x(ratio):.1f} {top:.1f}V{bottom:.1f}"
        opacity = 1 if ratio == 1 else 0.2
        self.parts.append(f'<path d="{path}" stroke="{INK}" stroke-opacity="{opacity}"/>')

    def row(self, name: str, ratio: float | None, rival: str, style: str = "") -> None:
        self.y += ROW
        self.text(LEFT - 8, name, "end", style)
        if ratio is None:
            self.text(self.x(1) + 5, "failed", style=f' fill="{SLOWER}"')
            return
        start, end = sorted((self.x(1), self.x(ratio)))
        box = f'x="{start:.1f}" y="{self.y - BAR + 2:.1f}" width="{end - start:.1f}" height="{BAR}"'
        self.parts.append(f'<rect {box} fill="{SLOWER if ratio > 1 else FASTER}"/>')
        x, anchor = (end + 5, "start") if ratio > 1 else (start - 5, "end")
        self.text(x, f"{ratio:.2f}", anchor, style)
        self.text(RIGHT + 12, rival)

    def section(self, title: str, rows: list[tuple[str, float | None, str]], mean: float) -> None:
        bold = ' font-weight="bold"'
        self.y += 1.8 * ROW
        self.text(LEFT - 8, title, "end", bold)
        self.text(RIGHT + 12, "fastest other", style=bold)
        for power in range(math.ceil(self.low), math.floor(self.high) + 1):
            self.text(self.x(2**power), f"{2**power}" if power >= 0 else f"1/{2**-power}", "middle")
            self.rule(2**power, self.y + 5, self.y + ROW * (len(rows) + 1) + 6)
        for row in rows:
            self.row(*row)
        self.row("geometric mean", mean, "", bold)

    def svg(self, title: str) -> str:
        height = round(self.y + ROW)
        size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        font = f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}"'
        head = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>'
        return "\n".join([head, f"<title>{escape(title)}</title>", *self.parts, "</svg>\n"])


def draw(scores: dict[str, Any], peer: str) -> str:
    ratios, rivals = scores["ratio_to_fastest_other"][peer], scores["fastest_other"][peer]
    tried = {r["workload"] for r in scores["results"] if r["peer"] == peer and "error" in r}
    chart = Chart([*ratios.values()])
    title = f"{NAMES.get(peer, peer)}'s time over that of the fastest other"
    chart.y += ROW
    chart.text(WIDTH / 2, title, "middle", ' font-size="15" font-weight="bold"')
    chart.y += ROW
    chart.text(chart.x(1) - 8, "← faster", "end", f' fill="{FASTER}"')
    chart.text(chart.x(1) + 8, "slower →", style=f' fill="{SLOWER}"')
    chart.y -= ROW / 2
    for name, members in SETS.items():
        if summary := scores["sets"][name].get(peer):
            rated = sorted((w for w in members if w in ratios), key=ratios.get)
            rows = [(w, ratios[w], NAMES.get(rivals[w], rivals[w])) for w in rated]
            rows += [(w, None, "") for w in members if w in tried and w not in ratios]
            chart.section(TITLES[name], rows, summary["geomean"])
    return chart.svg(title)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="what run.py --json wrote")
    parser.add_argument("svg", type=Path, help="the file to write")
    parser.add_argument("--peer", default="lanewise", help="whose times to draw")
    args = parser.parse_args()
    try:
        scores = json.loads(args.json.read_text())
        if args.peer not in scores.get("fastest_other", {}):
            sys.exit(f"{args.json} does not compare {args.peer} with another peer")
        args.svg.write_text(draw(scores, args.peer), encoding="utf-8")
    except (OSError, json.JSONDecodeError) as error:
        sys.exit(f"cannot draw {args.json}: {error}")


if __name__ == "__main__":
    main()
