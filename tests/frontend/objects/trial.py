"""Runs a random program in a kernel and in plain Python, through its changes and its edits."""

import random
import re
import sys
import types
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import lanewise as lw
from tests.frontend.objects import model

THREADS, EXPRESSIONS, CHANGES, EDITIONS = 4, 24, 4, 2
LOCALS = "x = xs[n]; y = n * 0.5; s = lw.f32(y)"


class Disagreement(AssertionError):
    pass


def _execute(path, text, namespace):
    path.write_text(text)
    exec(compile(text, str(path), "exec", dont_inherit=True), namespace)


def _load(path, text):
    module = sys.modules[path.stem] = types.ModuleType(path.stem)
    _execute(path, text, vars(module))
    return vars(module)


def _in_python(expression, program, namespace):
    """Its value in each thread, or None unless all are numbers."""
    code, values = compile(expression, "<expression>", "eval"), []
    passed = {f"passed_{name}": namespace[name] for name in program.arguments}
    for n in range(THREADS):
        variables = {"n": n, "xs": np.arange(THREADS), **passed}
        exec(LOCALS, namespace, variables)
        try:
            value = eval(code, namespace, variables)
        except Exception:
            return None
        if type(value) not in (bool, int, float) and not isinstance(value, np.number | np.bool_):
            return None
        values.append(float(value))
    return values


def _text(program, expressions):
    """`ON` drops the expressions that raise or are refused."""
    parameters = "".join(f", passed_{name}" for name in program.arguments)
    lines = [
        f"def kernel(xs, out, ON: lw.Const[int]{parameters}):",
        f"    n = lw.index(); {LOCALS}",
    ]
    lines += [f"    if ON >> {k} & 1: out[{k}, n] = {e}" for k, e in enumerate(expressions)]
    return program.text + "".join(map(model.matcher, program.families)) + "\n".join(lines) + "\n"


def _choose(program, path):
    pick, found = random.Random(program.seed), {}
    namespace = _load(path, _text(program, []))
    for _ in range(40 * EXPRESSIONS):
        expression = model.expression(pick, program)
        if len(found) < EXPRESSIONS and _in_python(expression, program, namespace):
            found[expression] = None
    return [*found]


def _compare(kernel, program, namespace, expressions, dropped, tally):
    """An expression that is dropped stays so, so that a launch meets the code of the one before."""
    expected = [_in_python(expression, program, namespace) for expression in expressions]
    dropped.update(k for k, values in enumerate(expected) if values is None)
    out, first = np.zeros((len(expressions), THREADS)), namespace["kernel"].__code__.co_firstlineno
    while True:
        on = sum(1 << k for k in range(len(expressions)) if k not in dropped)
        try:
            kernel[THREADS](np.arange(THREADS), out, on, *map(namespace.get, program.arguments))
            break
        except (lw.CompileError, ValueError, IndexError) as error:
            line = re.search(r"line (\d+), in kernel", str(error))
            if line is None or "bug in Lanewise" in str(error):
                raise
            dropped.add(k := int(line[1]) - first - 2)
            tally["refused"] += 1
            tally[f"{type(error).__name__}: {str(error).splitlines()[0]}"] += 1
            if not on >> k & 1:
                raise
    for k, expression in enumerate(expressions):
        if k not in dropped:
            if out[k].tolist() != expected[k]:
                raise Disagreement(f"{expression} is {expected[k]}, not {out[k].tolist()}")
            tally["agreed"] += 1


def trial(seed, device, folder):
    """Counts of what agreed and what was refused, and why. Raises at the first wrong value."""
    tally, path = Counter(), Path(folder) / f"objects_{seed}.py"
    done, dropped, expressions = [], set(), None
    with warnings.catch_warnings(action="ignore"):
        try:
            for edition in range(EDITIONS):
                program, done = model.generate(seed, 3 * edition), [f"# edition {edition}"]
                try:
                    expressions = expressions or _choose(program, path)
                    namespace = _load(path, _text(program, expressions))
                except (TypeError, ValueError, KeyError):  # Python rejects these options together
                    continue
                kernel = lw.kernel(namespace["kernel"], device=device)
                changes = random.Random(seed).sample(program.changes, CHANGES * (edition == 0))
                for number, change in enumerate(["", *changes]):
                    done.append(change)
                    _execute(path.with_stem(f"{path.stem}_{number}"), change, namespace)
                    _compare(kernel, program, namespace, expressions, dropped, tally)
        except Exception as error:
            error.add_note("\n".join([f"Seed {seed}, after:", *done]))
            raise
        finally:
            sys.modules.pop(path.stem, None)
    return tally
