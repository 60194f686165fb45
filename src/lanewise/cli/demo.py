"""`lanewise demo`."""

import argparse
from pathlib import Path

from lanewise.cli.inputs import between

MIN_SIZE, MAX_SIZE = 16, 8192


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("lanewise-demo.png"),
        metavar="FILE",
        help="the PNG file to write (default: %(default)s)",
    )
    parser.add_argument(
        "--size",
        type=between(int, MIN_SIZE, MAX_SIZE, f"a whole number from {MIN_SIZE} to {MAX_SIZE}"),
        default=1200,
        metavar="N",
        help="the picture's width in pixels (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    from lanewise.demo.run import run

    return run(options.output, options.size)
