"""Debuggers and tracers see the user's own code, and do not change which lanes are together."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import grouped

PROGRAM = """\
import numpy as np
import lanewise as lw

def look(a, i):
    {inside}
    return a[i]

@lw.kernel(device="python", group=2)
def stagger(a, seen):
    i = lw.index()
    a[i] = 10 + i
    look(a, i)
    for k in range(3):
        if k == i + 1:
            seen[i] = lw.warp.active()

seen = np.zeros(2, int)
{outside}
stagger[2](np.zeros(2, int), seen)
print("seen", seen)
"""


def debug(tmp_path, commands, inside="pass", outside="pass"):
    script = tmp_path / "script.py"
    script.write_text(PROGRAM.format(inside=inside, outside=outside))
    done = subprocess.run(
        [sys.executable, script], input=commands, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("steps", ["", "next\n" * 4])
def test_breakpoint_in_a_kernel(tmp_path, steps):
    commands = f"p 'other', int(a[0])\n{steps}continue\n"
    output = debug(tmp_path, commands, inside="if i == 1: breakpoint()")
    assert "('other', 10)" in output
    assert "seen [1 2]" in output


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="pdb keeps to the thread that started it")
def test_a_breakpoint_set_before_the_launch(tmp_path):
    commands = "break 15, i == 1\ncontinue\np 'round', k\nclear 1\ncontinue\n"
    output = debug(tmp_path, commands, outside="breakpoint()")
    assert "('round', 2)" in output
    assert "seen [1 2]" in output


@pytest.mark.parametrize("group", [None, 2])
def test_a_tracer_sees_every_line(group):
    table = np.arange(2)

    def branch(out):
        for k in range(2):
            if k == lw.index():
                out[k] = table[k]

    lines = set()

    def trace(frame, event, argument):
        if event == "line" and frame.f_code is branch.__code__:
            lines.add(frame.f_lineno - frame.f_code.co_firstlineno)
        return trace

    before = sys.gettrace(), threading.gettrace()
    sys.settrace(trace)
    threading.settrace(trace)
    try:
        grouped(group)(branch)[2](np.zeros(2))
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])
    assert lines == {1, 2, 3}


def test_print(capsys):
    grouped(2)(lambda: print(f"thread {lw.index()}"))[4]()
    assert capsys.readouterr().out.splitlines() == [f"thread {i}" for i in range(4)]
