"""The `lanewise` command.

Each command is a module of this package with `declare(parser)` and `run(options) -> int`. Only the
module of the chosen command is imported.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from lanewise.errors import CompileError, DeviceError, RaceError
from lanewise.version import __version__

COMMANDS = {
    "build": "compile a project's kernels into a bundle inside its package",
    "demo": "render a Julia set with a kernel, and compare it with NumPy",
    "devices": "list the devices that work here, and what the others need",
    "explain": "say what each line of a kernel becomes, for its annotations or its signatures",
    "compile": "compile one kernel, or IR text, for any target",
    "serve": "compile for machines that lack a toolchain",
    "cache": "show or empty the disk cache",
    "export": "make a C library of a file's kernels, with a header and a CMake package",
}
_INTERRUPTED = 130  # what a shell reports for a program that Ctrl-C ended


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lanewise", description="Parallel kernels in plain Python."
    )
    parser.add_argument("--version", action="version", version=f"lanewise {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            module.declare(command)
            command.set_defaults(command=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    try:
        options = _parser(chosen).parse_args(arguments)
        status: int = options.command(options)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, ValueError, CompileError, RaceError, DeviceError) as error:
        print(f"lanewise: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status
