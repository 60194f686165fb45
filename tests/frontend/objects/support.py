"""Kernels that evaluate a list of expressions over a module's objects."""

import textwrap

import numpy as np

from tests.language.support import HEADER, load

THREADS = 4
IMPORTS = "import abc, array, collections, ctypes, fractions, numbers, types\n"


def text_of(definitions, expressions):
    """In an expression, `n` is the thread and `x` is `n` as an i64."""
    lines = "".join(f"    out[{k}, n] = {text}\n" for k, text in enumerate(expressions))
    return (
        f"{HEADER}{IMPORTS}{textwrap.dedent(definitions)}\n"
        f"def evaluate(n, out):\n    x = lw.i64(n)\n{lines}\n"
        "@lw.kernel\ndef kernel(out: lw.Array2[lw.f64]):\n    evaluate(lw.index(), out)\n"
    )


class Expressions:
    def __init__(self, definitions, *expressions, module=None):
        self.expressions = expressions
        self.module = module or load(text_of(definitions, expressions))

    def in_python(self):
        out = np.zeros((len(self.expressions), THREADS))
        for n in range(THREADS):
            self.module.evaluate(n, out)
        return dict(zip(self.expressions, out.tolist(), strict=True))

    def in_kernel(self, device="cpu"):
        out = np.zeros((len(self.expressions), THREADS))
        self.module.kernel.options(device=device)[THREADS](out)
        return dict(zip(self.expressions, out.tolist(), strict=True))

    def check(self, device="cpu"):
        expected = self.in_python()
        assert self.in_kernel(device) == expected
        return expected

    def change(self, statement):
        """From a file, so that the functions that it defines have source."""
        text = f"# {statement!r}\n{statement}"
        path = load("").__file__
        with open(path, "w") as file:
            file.write(text)
        exec(compile(text, path, "exec"), vars(self.module))
