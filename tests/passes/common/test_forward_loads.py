import pytest

import lanewise as lw
from tests.compiler.support import stage
from tests.passes.support import (
    F1,
    counted,
    find,
    leaves_alone,
    run,
    text,
    when,
)

PASS = "forward_loads"


def reload(between):
    return f"store %x, f32(2)\n{between}\n%v: f32 = load %x\nstore %y, %v"


def test_a_load_becomes_the_value_last_stored():
    assert text(run(PASS, reload(""))) == text("store %x, f32(2.0)\nstore %y, f32(2.0)")


def test_a_store_to_the_next_element_does_not_come_between():
    beside = "%next: global = address %x, i64(4), i64(1)\nstore %next, f32(3)"
    assert not find(run(PASS, reload(beside)), "load")


@pytest.mark.parametrize(
    "between",
    [
        "store %y, f32(3)",
        "%half: global = address %x, i64(2), i64(1)\nstore %half, u8(3)",
        "fence",
        "%c: bool = lt %n, i64(0)\n" + when("%c", "store %x, f32(3)"),
    ],
    ids=["another argument", "part of the element", "a fence", "one arm"],
)
def test_what_may_write_the_element_keeps_the_load(between):
    assert leaves_alone(PASS, reload(between))


def test_a_store_in_a_loop_reaches_the_next_rounds_load():
    body = "%v: f32 = load %x\n%w: f32 = neg %v\nstore %x, %w"
    assert leaves_alone(PASS, "store %x, f32(2)\n" + counted("i64(0)", "%n", body))


def test_a_load_is_forwarded_unless_a_store_may_alias():
    def forwarded(a, b):
        i = lw.index()
        a[i] = 2
        b[i] = a[i] + a[i]

    def aliased(a, b):
        i = lw.index()
        a[i] = 2
        b[i] = 3
        b[i] = a[i]

    assert not find(stage(forwarded, F1, F1, name="optimised"), "load")
    assert len(find(stage(aliased, F1, F1, name="optimised"), "load")) == 1
