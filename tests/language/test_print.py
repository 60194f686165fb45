"""`print` writes what Python writes, in whole lines, through `sys.stdout`."""

import contextlib
import io

import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle
from tests.harness.data import Data
from tests.language.support import THREADS, Snippet, row_id

pytestmark = pytest.mark.may_use_64_bits

STATEMENTS = [
    "print()",
    'print("thread", i, "of", n)',
    "print(x[i], d[i], k[i], u[i], x[i] > 0, i / 7, 0.1, None)",
    'print(f"{i}: {x[i]} {d[i]} {u[i]} {i % 2 == 0}")',
    'print(f"{x[i]:8.3f}|{k[i]:+06d}|{u[i]:#x}|{d[i]:.2e}|{i:<4}|")',
    'print(f"{i=} {x[i]!r} {x[i]!s} {{braces}} 100% %d \\\\ größe")',
    'print(i, k[i], sep=", ", end=";\\n")',
    "print((i, x[i]), Point(i, 0.5), Colour.RED if i % 2 else Colour.BLUE)",
    'if k[i] % 3 == 0:\n    for j in range(i % 4):\n        print("round", j, "of", i)',
    'if i == 5:\n    print("uniform", n)',
    'if i < 0:\n    print("never")',
]
DEFINITIONS = """
class Point(typing.NamedTuple):
    x: int
    y: float

class Colour(enum.Enum):
    RED = 1
    BLUE = 2
"""


def printed(run):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(IndexError):
        run()
    return text.getvalue().splitlines(keepends=True)


@pytest.mark.parametrize("statement", STATEMENTS, ids=row_id)
def test_the_lines_are_pythons(statement, device):
    data = Data()
    arrays = dict(x=data.any(lw.f32), d=data.any(lw.f64), k=data.any(lw.i32), u=data.any(lw.u64))
    snippet = Snippet(statement, dict(n=THREADS, **arrays), DEFINITIONS)
    expected = printed(lambda: oracle.run(snippet.function, THREADS, *snippet.arguments.values()))
    assert sorted(printed(lambda: snippet.launch(device))) == sorted(expected)


def test_every_line_of_a_large_launch_arrives_in_its_threads_order(compiled_device):
    threads = 30_011
    snippet = Snippet('print(i, "first")\nprint(i, "second")', {})
    lines = printed(lambda: snippet.launch(compiled_device, threads))
    lines.sort(key=lambda line: int(line.split()[0]))
    assert lines == [f"{i} {word}\n" for i in range(threads) for word in ("first", "second")]


def test_what_a_thread_printed_before_it_failed_is_shown(device):
    snippet = Snippet('print("reading", i + 3)\nx[i] = x[i + 3]\nprint("done")', dict(x=np.ones(2)))
    assert printed(lambda: snippet.launch(device, 1)) == ["reading 3\n"]
