"""Exports files, and builds programs on what comes out."""

import os
import subprocess
import textwrap
from pathlib import Path

from lanewise.cli import main
from tests.backends.support import program, run

PROJECTS = Path(__file__).with_name("projects")
STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")
LIBRARIES = ("-lpthread", "-ldl", "-lm")
# All that checks.c prints when nothing is wrong.
CHECKS_OUTPUT = """\
IndexError: index 10 is out of bounds for axis 0 with size 10
  File "sample.py", line {line}, in saxpy
    y[i] = a * x[i] + y[i]
               ^^^^
  in thread 10 of the kernel saxpy
thread 5 -2 -1
thread 5 3 -1
""".format(line=(PROJECTS / "sample.py").read_text("utf-8").partition("y[i] =")[0].count("\n") + 1)


def export(file, folder, *options):
    program("cc", "cc", "a C compiler")
    assert main(["export", str(file), "-o", str(folder), *options]) == 0
    return folder


def write(path, text):
    prelude = "import enum\nimport numpy as np\nimport lanewise as lw\n"
    path.write_text(prelude + textwrap.dedent(text), encoding="utf-8")
    return path


def build(source, library, output, *options, cc="cc"):
    """A program, or whatever the options ask for, from a source of `projects` and a library."""
    flags = ("-std=c99", *STRICT, f"-I{library.parent}", *options)
    run(cc, *flags, PROJECTS / source, library, *LIBRARIES, "-o", output)
    return output


def output_of(*command, **variables):
    """It must succeed, and sees no LANEWISE_ variable but those given."""
    settings = {k: v for k, v in os.environ.items() if not k.startswith("LANEWISE_")} | variables
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout
