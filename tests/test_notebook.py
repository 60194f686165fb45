"""Cells in a real IPython kernel, which the tests share."""

import os
import re
import sys
import textwrap
from typing import NamedTuple

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

PATIENCE = 120


class Output(NamedTuple):
    text: str  # both streams
    error: str  # the traceback, without its colours


class Notebook:
    def __init__(self, manager):
        self.manager, self.client = manager, manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)

    def run(self, cell, interrupt_at=None):
        """Only what is addressed to this cell counts as its output."""
        request = self.client.execute(textwrap.dedent(cell), stop_on_error=False)
        text = error = ""
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            if kind == "stream":
                text += content["text"]
                if interrupt_at and interrupt_at in content["text"]:
                    self.manager.interrupt_kernel()
            elif kind == "error":
                error = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
            elif kind == "status" and content["execution_state"] == "idle":
                return Output(text, error)

    def prints(self, cell):
        text, error = self.run(cell)
        assert not error, error
        return text.strip()


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    manager = KernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # so that it runs this Python
        connection_file=str(folder / "connection.json"),
        **({} if sys.platform == "win32" else {"transport": "ipc", "ip": str(folder / "k")}),
    )
    manager.start_kernel(env=os.environ | {"IPYTHONDIR": str(folder), "LANEWISE_THREADS": "3"})
    try:
        opened = Notebook(manager)
        opened.prints("""
            import numpy as np
            import lanewise as lw

            def show(kernel, *arguments):
                kernel[3](out := np.zeros(3, int), *arguments)
                print(*out)
        """)
        yield opened
        opened.client.stop_channels()
    finally:
        manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("name", ["cpu", "python"])
def test_a_launch_sees_the_latest_of_everything_that_cells_redefine(notebook, name):
    kernel = f"""
        @lw.kernel(device="{name}")
        def fill(out):
            out[lw.index()] = helper(Step(lw.index())) + OFFSET
    """
    step = """
        @lw.struct
        class Step:
            at: lw.i64

            def next(self):
                return self.at + 1
    """
    for cell in (step, "OFFSET = 0", "def helper(step): return step.next()"):
        notebook.prints(cell)
    for cell, expected in [
        (kernel, "1 2 3"),
        ("OFFSET = 10", "11 12 13"),
        ("def helper(step): return 2 * step.next()", "12 14 16"),
        (step.replace("+ 1", "+ 2"), "14 16 18"),
        (kernel.replace("+ OFFSET", "- OFFSET"), "-6 -4 -2"),
        (kernel, "14 16 18"),
    ]:
        notebook.prints(cell)
        assert notebook.prints("show(fill)") == expected, cell


def test_values_from_before_a_struct_s_cell_was_run_again(notebook):
    cell = """
        @lw.struct
        class Point:
            x: lw.i32

        @lw.kernel
        def read(out, points: lw.Array1[Point], origin: Point):
            out[lw.index()] = points[lw.index()].x - origin.x
    """
    notebook.prints(cell)
    notebook.prints("points, origin = np.array([4, 5, 6], lw.dtype(Point)), Point(1)")
    assert notebook.prints("show(read, points, origin)") == "3 4 5"
    notebook.prints(cell)
    assert notebook.prints("show(read, points, Point(2))") == "2 3 4"
    assert "make it again if that was" in notebook.run("show(read, points, origin)").error


@pytest.mark.parametrize(
    "cell",
    [
        "%time pass\n{kernel}\nshow(k)",
        "import asyncio\nawait asyncio.sleep(0)\n{kernel}\nshow(k)",
        "%%time\n{kernel}\nshow(k)",
        "%%time\n\n%time pass\n{kernel}\nshow(k)",
        "%%timeit -n 1 -r 1\n{kernel}\nshow(k)",
        "{applying}\n%time show(k, lambda i: i + 7)",
        "{applying}\nresult = %timeit -o -n 1 -r 1 show(k, lambda i: 7 + i)",
    ],
)
def test_kernels_beside_and_under_magics(notebook, cell):
    kernel = "@lw.kernel\ndef k(out):\n    out[lw.index()] = lw.index() + 7"
    applying = "@lw.kernel\ndef k(out, f):\n    out[lw.index()] = f(lw.index())"
    assert "7 8 9" in notebook.prints(cell.format(kernel=kernel, applying=applying))


def test_what_any_thread_prints_goes_to_the_cell_that_launched(notebook):
    notebook.prints("""
        @lw.kernel
        def chatter(cell):
            i, x = lw.index(), 1
            for k in range(200):
                x = (x * 5 + k + i) % 1_000_003
            if i % 1000 == 0 and x >= 0:
                print(f"cell {cell}, thread {i}")
    """)
    for cell in range(2):  # the pool's threads start in the first
        lines = notebook.prints(f"chatter[200_000]({cell})").splitlines()
        assert sorted(lines) == sorted(f"cell {cell}, thread {i}" for i in range(0, 200_000, 1000))


@pytest.mark.parametrize(("name", "size"), [("cpu", 1), ("cpu", 100_000), ("python", 1)])
def test_the_stop_button_ends_an_endless_kernel(notebook, name, size):
    cell = f"""
        @lw.kernel(device="{name}")
        def endless(out, x):
            if lw.index() == 0:
                print("running")
            while x > 0:
                x = x * 5 % 1_000_003
            out[0] = x + 1

        endless[{size}](np.zeros(1, int), 1)
    """
    assert "KeyboardInterrupt" in notebook.run(cell, interrupt_at="running").error
    assert notebook.prints("show(endless, 0)") == "running\n1 0 0"


def test_errors_and_warnings_quote_the_cell(notebook):
    def complaint(line):
        return "".join(notebook.run(f"@lw.kernel\ndef k(out):\n    {line}\nshow(k)"))

    assert re.search(r"(?s)IndexError.*\n    out\[3\] = 1\n    \^{6}\n", complaint("out[3] = 1"))
    conflict = complaint("out[lw.index()] += out[0]")
    assert re.search(r"(?s)KernelWarning: .*\n    out\[lw.index\(\)\] \+= out\[0\]\n", conflict)
    refusal = complaint("out[0] = {1: 2}")
    assert re.search(r"(?s)CompileError.*out\[0\] = \{1: 2\}\n +\^{6}", refusal)
    assert "frontend" not in refusal and "facade" not in refusal


def test_autoreload_changes_the_kernels_of_a_module(notebook, tmp_path):
    def save(factor, offset, time):
        path = tmp_path / "reloaded.py"
        path.write_text(
            f"import lanewise as lw\ndef f(i):\n    return {factor} * i\n"
            f"@lw.kernel\ndef fill(out):\n    out[lw.index()] = f(lw.index()) + {offset}\n"
        )
        os.utime(path, (time, time))

    save(1, 0, 1000)
    notebook.prints(f"import sys; sys.path.insert(0, {str(tmp_path)!r})")
    notebook.prints("%load_ext autoreload\n%autoreload 1\n%aimport reloaded")
    launches = "show(fill); show(reloaded.fill)"
    assert notebook.prints(f"from reloaded import fill; {launches}") == "0 1 2\n0 1 2"
    save(2, 0, 2000)
    assert notebook.prints(launches) == "0 2 4\n0 2 4"
    save(2, 5, 3000)
    assert notebook.prints("show(reloaded.fill)") == "5 7 9"
    notebook.prints("%autoreload 0")
