"""Seeded programs that alias, carry and drop arrays, against plain Python.

`python -m tests.arrays.lifetimes FIRST LAST [DEVICE]` runs a range of seeds.
"""

import importlib.util
import itertools
import pathlib
import random
import sys
import tempfile
import warnings

import numpy as np

import lanewise as lw

THREADS, GROUP = 48, 24
NAMES = "abcd"
_HEAD = """
import numpy as np

def fresh(n, seed):
    made = np.empty(n, np.int64)
    for k in range(n):
        made[k] = (seed + 3 * k) % 101
    return made

def same_or_new(x, keep):
    if keep:
        return x
    return x[::-1] + 1

def grown(x):
    larger = np.zeros(min(2 * len(x), 300), np.int64)
    larger[: len(x)] = x[: len(larger)]
    return larger

def weight(x):
    total = len(x)
    for k in range(len(x)):
        total += x[k] * (k + 1)
    return total % 1009

def work(row, t, n):
    s = t
"""


class _Writer:
    """A `small` program has arrays of one size and constant indices, as registers can hold."""

    def __init__(self, seed):
        self.random, self.counters = random.Random(seed), itertools.count()
        self.small, self.grouped = seed % 3 == 0, seed % 4 == 1
        self.merges_argument = self.random.random() < 0.5

    def size(self):
        sizes = ["3", "5", "200", "n", "1 + t % 7", "1 + s % 40", "1 + (s & 3)", "n + t"]
        return "3" if self.small else self.random.choice(sizes)

    def condition(self):
        return self.random.choice(["s % 2", "s % 5 < 2", "t % 3 == 0", "n > 3", "t > 40", "n < 3"])

    def simple(self):
        x, y, z = self.random.sample(NAMES, 3)
        at = self.random.randrange(3) if self.small else f"s % len({x})"
        choices = [
            f"{x} = fresh({self.size()}, s)",
            f"{x} = ({x}[::-1] * 3 + s) % 101",
            f"{x} = ({y} + {x}[0]) % 101",
            f"{x} = {y}",
            f"{x}, {y} = {y}, {x}",
            f"{x}, {y} = {y}, fresh({self.size()}, s)",
            f"{x} = {y} if {self.condition()} else {z}",
            f"{x} = same_or_new({y}, {self.condition()})",
            f"{x}[{at}] = s % 89",
            f"{x}[1:] = {x}[:-1]",
            f"s = (s + weight({x})) % 1009",
        ]
        if not self.small:
            choices += [f"{x} = grown({x})", f"{x} = {y}[::-1]", f"{x} = {y}[len({y}) // 2 :]"]
        if self.merges_argument:
            choices += [f"{x} = row"]
        return self.random.choice(choices)

    def block(self, depth, in_loop=False, together=True):
        lines = []
        for _ in range(self.random.randint(2, 6 - 2 * min(depth, 2) + 1)):
            kind = self.random.random() if depth < 3 else 1
            if kind < 0.2:
                rounds = self.random.choice(["n", "t % 5", "s % 4", "2"])
                lines += [f"for k{next(self.counters)} in range({rounds}):"]
                in_step = together and self.grouped and rounds in ("n", "2")
                lines += self.block(depth + 1, not in_step, in_step)
            elif kind < 0.32:
                lines += [f"if {self.condition()}:", *self.block(depth + 1, in_loop, False)]
            elif kind < 0.4 and in_loop:
                lines += [f"if {self.condition()}: {self.random.choice(['break', 'continue'])}"]
            else:
                lines += [self.simple()]
            lines += ["sync()"] * (together and self.grouped and self.random.random() < 0.4)
        return ["    " + line for line in lines]

    def source(self):
        start = [f"    {name} = fresh({self.size()}, s + {k})" for k, name in enumerate(NAMES)]
        kept = self.random.sample(NAMES, self.random.randint(1, 3))
        weights = " + ".join(f"{k} * weight({name})" for k, name in enumerate(kept, 2))
        return _HEAD + "\n".join([*start, *self.block(0), f"    return s + {weights}\n"])


@lw.kernel
def _each_thread(work, rows, n, out):
    t = lw.index()
    out[t] = work(rows[t], t, n)


def check(seed, device, folder):
    writer, path = _Writer(seed), pathlib.Path(folder, f"lifetimes_{seed}.py")
    path.write_text(source := writer.source())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    kernel = _each_thread.options(device=device, group=GROUP if writer.grouped else None)
    for threads, n in ((THREADS, 4), (GROUP if writer.grouped else 3, 2)):
        theirs = np.arange(3 * threads).reshape(threads, 3) % 17
        ours, out, module.sync = theirs.copy(), np.zeros(threads, np.int64), lambda: None
        expected = [module.work(theirs[t], t, n) for t in range(threads)]
        module.sync = lw.group.barrier
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lw.KernelWarning)
            kernel[threads](module.work, ours, n, out)
        assert (out.tolist(), ours.tolist()) == (expected, theirs.tolist()), source


if __name__ == "__main__":
    first, last, device = *map(int, sys.argv[1:3]), (*sys.argv[3:], "cpu")[0]
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, last):
            try:
                check(seed, device, folder)
            except Exception as error:
                print(f"seed {seed}: {error!r:.300}")
