"""`lanewise export`."""

import argparse
from pathlib import Path

from lanewise.export.library import export


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.py", help="the file is imported")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write in"
    )
    parser.add_argument(
        "--target",
        action="append",
        metavar="T",
        help="cpu, cuda, or levels of one, such as cpu:neon or cuda:sm_80,cuda:sm_90 "
        "(default: cpu, with every level of the C compiler's architecture)",
    )
    parser.add_argument("--name", help="of the library and its functions (default: the file's)")


def run(options: argparse.Namespace) -> int:
    targets = [name.strip() for given in options.target or ["cpu"] for name in given.split(",")]
    made = export(options.file, options.output, targets, options.name)
    print(f"Functions: {', '.join(made.functions)}")
    print(f"Code for: {', '.join(made.levels)}")
    print(f"In {options.output}: {', '.join(made.files)}")
    return 0
