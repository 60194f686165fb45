import numpy as np
import pytest

import lanewise as lw
from tests.compiler.support import interior, stage
from tests.passes.support import (
    F1,
    find,
    leaves_alone,
    run,
    text,
    when,
)

PASS = "merge_stores"


def arms(second):
    return "%c: bool = lt %n, i64(0)\n" + when("%c", "store %x, f32(1)", second)


def test_stores_to_one_element_become_one_after_the_branch():
    assert text(run(PASS, arms("store %x, f32(2)"))) == text("""
    %c: bool = lt %n, i64(0)
    %v: f32 = if ^0 %c {
      exit ^0 f32(1.0)
    } else {
      exit ^0 f32(2.0)
    }
    store %x, %v
    """)


@pytest.mark.parametrize(
    "second",
    ["", "store %y, f32(2)", "store %x, u8(2)", "store %x, f32(2)\nfence"],
    ids=["one arm", "another element", "another type", "not last"],
)
def test_other_pairs_stay_apart(second):
    assert leaves_alone(PASS, arms(second))


def fields(between=""):
    """Stores to two neighbours, whose address each arm computes for itself."""

    def arm(name):
        return f"""%{name}1: i64 = add %n, i64(1)
        %{name}: global = address %x, %n, i64(4)
        %{name}_next: global = address %x, %{name}1, i64(4)
        store %{name}, f32(1)
        {between}
        store %{name}_next, f32(2)"""

    return "%c: bool = lt %n, i64(0)\n" + when("%c", arm("a"), arm("b"))


def test_the_fields_of_a_record_are_merged_all_or_none():
    after = run(PASS, fields())
    assert [op in after.kernel.body for op in find(after, "store")] == [True, True]
    assert leaves_alone(PASS, fields("fence"))


def test_stores_in_both_arms_become_one():
    def choose(x: F1, y: F1):
        i = lw.index()
        if x[i] > 0:
            y[i] = np.sqrt(x[i])
        else:
            y[i] = 0

    body = interior(stage(choose))
    assert [op in body for op in find(body, "store")] == [True]
