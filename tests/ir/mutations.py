"""Damages IR text at random. `python -m tests.ir.mutations SECONDS [SEED]` is the long run.

Each text must be refused with `InvalidIR`, or else print and parse again unchanged. One that is
still valid then goes on to a back end, which must write source for it or refuse it in good order.
"""

import itertools
import os
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

import lanewise as lw
from lanewise.compiler import facade
from lanewise.declaration.targets import named_target
from lanewise.ir import ops, types
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import print_module
from lanewise.ir.verifier import InvalidIR

TESTS = Path(__file__).parent.parent
TARGETS = ["cpu:avx2", "cuda:sm_90", "rocm:gfx1100", "opencl", "metal", "spirv"]
TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|[%@^]?[-+\w.]+|\S')
ODD = [
    *'{}()[],:=%@^#"\\\0\r\n\ufeff\ud800\u0663',
    *("else", "at", "as", "place", "function", "null", "true", "NaN", "-1", "0", "1.5", "1e999"),
    *("nan", "[]", "{}", '""', '"{0.x}"', "[[1]]", '"\\ud800"'),
    *("9" * 30, "9" * 5000, "[" * 3000, str(2**31), str(2**63)),
]


def corpus():
    texts = [path.read_text(encoding="utf-8") for path in sorted(TESTS.glob("fixtures/ir-*.txt"))]
    stored = (path.read_text(encoding="utf-8") for path in sorted(TESTS.glob("snapshots/*.ir")))
    stages = [re.split(r"(?m)^# .*\n", text)[1:] for text in stored]
    return [*texts * 12, *(text for first, *_, last in stages for text in (first, first, last))]


def _alike(rng, token, text):
    """Another token of its kind, so that the damage often gets past the syntax."""
    for names in (ops.BY_NAME, types.BY_NAME):
        if token in names:
            return rng.choice([*names])
    if token.lstrip("-").isdecimal():
        return str(rng.choice([0, 1, 2, 3, 7, 64, -1, 2**31, 2**62]))
    return rng.choice([other for other in TOKEN.findall(text) if other[0] == token[0]])


def mutate(rng, text):
    lines, tokens = text.splitlines(keepends=True), [*TOKEN.finditer(text)]
    if not tokens:
        return rng.choice(ODD)
    token, at, line = rng.choice(tokens), rng.randrange(len(text)), rng.randrange(len(lines))
    match rng.randrange(10):
        case 0:
            return text[:at] + rng.choice(ODD) + text[at + rng.choice([0, 1, 30, len(text)]) :]
        case 1:
            return "".join(lines[:line] + lines[line + 1 :])
        case 2:
            lines.insert(
                rng.randrange(len(lines)), rng.choice([lines.pop, lines.__getitem__])(line)
            )
            return "".join(lines)
        case 3 | 4:
            return text[: token.start()] + rng.choice(["", *ODD]) + text[token.end() :]
    return text[: token.start()] + _alike(rng, token[0], text) + text[token.end() :]


def trial(seed, texts):
    """What became of one damaged text. Any exception is a fault."""
    rng = random.Random(seed)
    text = rng.choice(texts)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        text = mutate(rng, text)
    try:
        module = parse_module(text)
    except InvalidIR as error:
        assert len(str(error)) < 600
        return "refused by the parser"
    printed = print_module(module, locations=True)
    assert print_module(parse_module(printed), locations=True) == printed
    target = named_target(rng.choice(TARGETS))
    try:
        portable = facade.read_portable(module)
        facade.lower(portable, portable.usual_facts(target), target)
    except (InvalidIR, lw.CompileError, lw.RaceError):  # the last, if a barrier was deleted
        return "refused by the compiler"
    except ValueError as error:
        if not str(error).startswith(module.kernel.name):
            raise
        return "refused by the compiler"
    return "compiled"


def main(seconds, first=0):
    os.environ["LANEWISE_VERIFY"] = "1"
    texts, outcomes, end = corpus(), Counter(), time.monotonic() + seconds
    for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(first)):
        try:
            outcomes[trial(seed, texts)] += 1
        except Exception as error:
            outcomes["faults"] += 1
            print(f"seed {seed}: {error!r:.200} {getattr(error, '__notes__', '')}")
    print(dict(outcomes))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
