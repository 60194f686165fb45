"""Runs a function that reports numbers, in a kernel and in plain Python."""

import warnings

import numpy as np

import lanewise as lw

# Each thread has a row, and takes its first `n` items: none, a few, and more than a list's room.
ROWS = np.random.default_rng(0).integers(-9, 10, (6, 40))
LENGTHS = np.array([0, 1, 2, 5, 19, 40])
_ROOM = 4096


class Log:
    """Writes numbers to a row, after their count."""

    def __init__(self, row):
        self.row = row

    def __call__(self, *values):
        for value in values:
            self.row[0] += 1
            self.row[int(self.row[0])] = value

    def all(self, items):
        for item in items:
            self(item)
        self(-999)


@lw.kernel
def _run(function, rows, lengths, out):
    i = lw.index()
    function(rows[i, : lengths[i]], Log(out[i]))


def in_kernel(function, device="cpu"):
    out = np.zeros((len(ROWS), _ROOM))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lw.KernelWarning)
        _run.options(device=device)[len(ROWS)](function, ROWS.copy(), LENGTHS, out)
    return [row[1 : 1 + int(row[0])].tolist() for row in out]


def in_python(function):
    out = np.zeros((len(ROWS), _ROOM))
    for row, length, log in zip(ROWS.copy(), LENGTHS, out, strict=True):
        function(row[:length], Log(log))
    return [row[1 : 1 + int(row[0])].tolist() for row in out]


def agree(function, device="cpu"):
    """`function(a, log)` logs the same in a kernel as in Python, for rows `a` of each length."""
    expected = in_python(function)
    assert any(expected)
    assert in_kernel(function, device) == expected


def translate(function):
    """Only run the frontend, for the sake of its error."""
    out = np.zeros((len(ROWS), _ROOM))
    return _run.compile(function, ROWS, LENGTHS, out)


def cases(namespace, prefix):
    return [value for name, value in namespace.items() if name.startswith(prefix)]
