"""`lanewise build`."""

import argparse
import math
from pathlib import Path

from lanewise.bundles.builder import writing
from lanewise.bundles.builder.build import Summary, build
from lanewise.bundles.builder.project import read_project
from lanewise.bundles.builder.targets import choose_targets
from lanewise.cli.inputs import between
from lanewise.devices import threads


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "project",
        nargs="?",
        type=Path,
        metavar="PROJECT",
        help="the folder that has pyproject.toml (default: this one, or the nearest above it)",
    )
    add(
        "--target",
        action="append",
        default=[],
        metavar="T",
        help="such as cpu, cpu:neon, cuda:sm_90 or opencl; it may be repeated, and it overrides "
        "LANEWISE_TARGETS and the project's targets",
    )
    count = between(int, 1, math.inf, "a whole number from 1")
    add("-j", "--jobs", type=count, metavar="N", help="processes to use (default: one a core)")
    cleaning = parser.add_mutually_exclusive_group().add_argument
    cleaning("--clean", action="store_true", help="reuse nothing from the previous bundle")
    cleaning("--clean-only", action="store_true", help="remove the bundle, and build nothing")


def _describe(summary: Summary, targets: str) -> str:
    path, count, compiled, size, captured = summary
    head = (
        f"{path}: {count} signature{'s' * (count != 1)} ({compiled} compiled, "
        f"{count - compiled} up to date) for {targets}; {-(-size // 1024):,} KiB"
    )
    listed = ["  It stores these captured values:", *captured] if captured else []
    return "\n".join(filter(None, [head, "\n    ".join(listed)]))


def run(options: argparse.Namespace) -> int:
    project = read_project(options.project)
    if options.clean_only:
        removed = [item.bundle for item in project.packages if writing.remove(item.bundle)]
        print("\n".join(f"removed {path}" for path in removed) or "there is no bundle to remove")
        return 0
    targets, processes = choose_targets(project, options.target), options.jobs or threads.count()
    summaries = build(project, targets, processes=processes, afresh=options.clean)
    names = ", ".join(dict.fromkeys(item.name for item in targets))
    places = ", ".join(str(item.path) for item in project.packages)
    lines = [_describe(summary, names) for summary in summaries if summary.signatures]
    print("\n".join(lines) or f"there is no kernel to build in {places}")
    return 0
