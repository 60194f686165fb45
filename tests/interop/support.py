"""Runs what imports a heavy library in a process of its own, and only once."""

import importlib.util
import os
import subprocess
import sys

from tests.harness import devices
from tests.harness.readme import ROOT


def need(*packages):
    """Without importing them."""
    for name in packages:
        if importlib.util.find_spec(name) is None:
            devices.require(name, f"pip install {name}")


def python(*arguments, cwd=ROOT, **settings):
    command, environment = [sys.executable, *arguments], os.environ | settings
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
