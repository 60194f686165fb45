"""IR text: every version stays readable, and bad text is refused."""

import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler import facade
from lanewise.compiler.trace import Trace
from lanewise.declaration.targets import named_target
from lanewise.ir import limits, ops, parser
from lanewise.ir.nodes import walk
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import FORMAT_VERSION, print_module
from lanewise.ir.verifier import InvalidIR
from tests.compiler.support import launch_from_text
from tests.ir import mutations


def fixture(version):
    path = Path(__file__).parent.parent / "fixtures" / f"ir-version-{version}.txt"
    return path.read_text(encoding="utf-8")


def kernel(body, header="{}", before=""):
    return f"lanewise-ir 1\nmodule {header}\n{before}function @f() {{\n{body}\nreturn\n}}"


def operations(text):
    """The lines of the functions, less their locations and what only older text marks."""
    lines = text.partition("\nfunction ")[2].splitlines()
    kept = (line for line in lines if not line.lstrip().startswith("update "))
    return [re.sub(r" at (\d+|\[.*\])", "", line) for line in kept]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_text_of_each_version_is_read_whole_and_written_as_the_newest(version):
    text = fixture(version)
    assert text.startswith(f"lanewise-ir {version}\n")
    newest = print_module(parse_module(text), locations=True)
    assert newest.startswith(f"lanewise-ir {FORMAT_VERSION}\n")
    assert operations(newest) == operations(text)
    assert newest == text or version < FORMAT_VERSION
    for saved in (
        newest,
        "\ufeff" + text.replace("\n", " \r\n"),
        text.replace("\n", " # a note\n\n"),
    ):
        assert print_module(parse_module(saved), locations=True) == newest


@pytest.mark.parametrize("version", [1, 2, 3, "4-portable", "5-frontend"])
def test_portable_text_of_each_version_can_be_finished(version):
    assert facade.read_portable(fixture(version)).written[1]


def test_text_of_version_5_makes_and_carries_arrays(monkeypatch):
    @lw.kernel(device="cpu")
    def same_arguments(x, y, n):
        pass

    launch_from_text(monkeypatch, fixture("5-frontend"))
    x, y = np.arange(100.0).reshape(20, 5), np.zeros((20, 5))
    same_arguments[20](x, y, 3)
    assert (y == x + np.arange(20)[:, None] % 3).all()


def test_a_loop_of_older_text_becomes_a_counted_one():
    portable, target, trace = facade.read_portable(fixture(2)), named_target("cpu:avx2"), Trace()
    facade.lower(portable, portable.usual_facts(target), target, trace)
    assert " = range " not in fixture(2)
    assert " = range i64(0), %n, i64(1)" in trace.stages["optimised"]


def test_the_first_fixture_has_every_kind_of_attribute():
    used = {op.code for op in parse_module(fixture(1)).operations()}
    assert {code.attribute for code in used} == {code.attribute for code in ops.BY_NAME.values()}


def test_text_of_version_2_runs_and_reports_its_own_lines(monkeypatch):
    @lw.kernel(group=64, device="cpu")
    def same_arguments(x, y, n):
        pass

    launch_from_text(monkeypatch, fixture(2))
    x, y = np.random.default_rng(0).random((2, 128), np.float32)
    same_arguments[128](x, y, 20)
    weights = (0.5, 0.25, 2.0, -1.0, 0.1, 3.0)
    total = sum(math.exp(x[k]) * weights[k % 6] for k in range(20) if k % 7 not in (1, 4))
    expected = [total + x[i // 64 * 64 :][:64].max() + i % 32 + i.bit_count() for i in range(128)]
    np.testing.assert_allclose(y, expected, rtol=1e-5)
    with pytest.raises(
        IndexError, match=r"(?s)index 128 .*line 21, in _example.*line 12, in größe"
    ):
        same_arguments[128](x, y, 200)


def test_text_of_version_3_checks_its_ints_and_keeps_its_promise(monkeypatch):
    @lw.kernel(device="cpu")
    def same_arguments(x, y, n):
        pass

    launch_from_text(monkeypatch, fixture(3))
    x, y = np.arange(9), np.zeros(9, int)
    same_arguments[9](x, y, 5)
    assert y.tolist() == [((k + 5) * 5 - k << 2) // 3 % 1000 for k in range(9)]
    assert not facade.read_portable(fixture(3)).shared.updates
    with pytest.raises(OverflowError):
        same_arguments[9](x, y, 2**40)


def test_text_of_version_4_runs_its_counted_loop(monkeypatch):
    @lw.kernel(device="cpu")
    def same_arguments(x, y, step):
        pass

    launch_from_text(monkeypatch, fixture("4-portable"))
    x, y = np.arange(12, dtype=np.complex64), np.zeros(3, np.float32)
    x[7] -= 1j
    same_arguments[3](x, y, 3)
    assert y.tolist() == [-(0 + 3 + 6 + 9), 1 + 4, -(2 + 5 + 8 + 11)]


def test_the_manuals_examples_are_valid():
    page = (Path(__file__).parents[2] / "docs" / "ir.md").read_text(encoding="utf-8")
    whole, _, loop = re.findall(r"(?s)```text\n(.*?)```", page)
    assert facade.read_portable(whole).written == (True,)
    head = whole[: whole.index("  %i: i64")]
    assert facade.read_portable(f"{head}{loop}return\n}}").written == (False,)


DOUBLING = "function @g0() {\nreturn\n}\n" + "".join(
    f"function @g{k + 1}() {{\ncall @g{k}\ncall @g{k}\nreturn\n}}\n" for k in range(60)
)
CHAIN = "function @g0() {\nreturn\n}\n" + "".join(
    f"function @g{k + 1}() {{\ncall @g{k}\nreturn\n}}\n" for k in range(limits.MAX_DEPTH)
)
PLACES = 'lanewise-ir 2\nmodule {}\norigin {"name": "f"}\n' + "".join(
    f'place {k} ["f.py", "f", 1, 0, 1, "", {k - 1 if k else "null"}]\n' for k in range(600)
)
MALFORMED = {
    "line 1: expected 'lanewise-ir', but the text ends": "",
    "line 1: expected 'lanewise-ir', but found 'def f": "def f():\n    pass",
    "up to version 5, not 6": "lanewise-ir 6",
    "line 2: rank must be a whole number from 1 to 4": kernel("", '{"rank": 5}'),
    "group must be a list of 1": kernel("", '{"group": [8, 8]}'),
    "math must be one of": kernel("", '{"math": "fast\\n#include <x>"}'),
    "no keys but": kernel("", '{"kernel": 1}'),
    "line 4: a line's number": kernel('fence at ["f", "f", "1\\n#include <x>", 0, 1, "", null]'),
    "line 4: 256 is out of the range of u8": kernel("%a: u8 = neg u8(256)"),
    "'x' is not a number": kernel("%a: u8 = neg u8(x)"),
    "a table must have a scalar type": kernel('%a: constant = table ["global", ["1"]]'),
    "neg gives one value": kernel("neg u8(1)"),
    "a name of its own": kernel("", before="function @f() {\nreturn\n}\n"),
    "@f is not defined": kernel("call @f"),
    "the number of an earlier place": PLACES.replace("null", "0"),
    "more than 500 callers": PLACES,
    "JSON value nests too deeply": kernel("", "[" * 1_000_000),
    "line 2004: constructs and calls nest more than 2000": kernel("block ^0 {\n" * 100_000),
    "calls nest more than 2000": kernel("", before=CHAIN),
    "over 400,000 operations": kernel("call @g60", before=DOUBLING),
}


@pytest.mark.parametrize("complaint", MALFORMED)
def test_malformed_text_is_refused(complaint):
    with pytest.raises(InvalidIR, match=complaint):
        parse_module(MALFORMED[complaint])


def test_oversized_text_is_refused(monkeypatch):
    with pytest.raises(InvalidIR, match="the most is 33,554,432"):
        parse_module(kernel(" " * limits.MAX_TEXT))
    monkeypatch.setattr(parser, "_MAX_ITEMS", 100)
    with pytest.raises(InvalidIR, match="more than 100 values"):
        parse_module(kernel("loop ^0 " + "i8(1), " * 101))


def test_text_at_the_depth_limit_is_read():
    depth = limits.MAX_DEPTH - 1
    body = "block ^0 {\n" * depth + "unreachable\n}\n" * depth
    assert len([*walk(parse_module(kernel(body)).kernel.body)]) == 2 * depth + 1


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('math ["exp"]', 'math ["system"]', "names 'system', which the library lacks"),
        ('"group": [64]', '"group": null', "needs a group"),
        ('"warp_size": 32', '"warp_size": 64', "is not for warps of 64"),
        ('"widest": [4, 4, 0]', '"widest": [4]', "one widest scalar for each input"),
        ("%n: i64)", "%n: i64 [0, 1])", "not those of the stage 'portable'"),
        ("index [0]", 'hardware ["x; y"]', "not those of the stage 'portable'"),
        ("%x_stride0: i64, %y:", "%x_stride0: i64, %z: i64, %y:", "do not match its inputs"),
        ('["x", 1, 4]', '["a", null, 0], ["b", null, 0], ["c", null, 0]', "one widest"),
        ('"widest": [4, 4, 0]', '"widest": [4, 0, 0]', "alignment must be one of"),
        ("  barrier at", "  %r: i8 = barrier at", "gives no value"),
        ("  barrier at", "  %r: i8 = argument [9] at", "not those of the stage"),
    ],
)
def test_text_that_no_frontend_would_write_is_not_finished(old, new, complaint):
    assert old in fixture(2)
    with pytest.raises(InvalidIR, match=complaint):
        facade.read_portable(fixture(2).replace(old, new))


def test_damaged_text_is_refused_or_valid_and_never_crashes_the_compiler():
    texts = mutations.corpus()
    outcomes = Counter(mutations.trial(seed, texts) for seed in range(400))
    assert outcomes["refused by the parser"] > 200
    assert outcomes["compiled"] > 40
