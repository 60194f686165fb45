import pytest

from tests.passes.support import (
    check_bounds,
    find,
    leaves_alone,
    run,
    text,
)

PASS = "fold_ranges"


def masked(bound):
    return f"%low: i64 = and %n, i64(7)\n{check_bounds('%low', f'i64({bound})')}"


def test_a_check_that_cannot_fail_goes():
    assert not find(run(PASS, masked(8)), "check")


def test_a_check_that_one_value_fails_stays():
    assert leaves_alone(PASS, masked(7))


@pytest.mark.parametrize("work", ["min %low, i64(7)", "abs %low", "mod %low, i64(9)"])
def test_an_operation_that_changes_no_value_in_range_is_its_operand(work):
    after = run(PASS, f"%low: i64 = and %n, i64(7)\n%r: i64 = {work}\nstore %x, %r")
    assert text(after) == text("%low: i64 = and %n, i64(7)\nstore %x, %low")


def test_a_division_is_unsigned_only_if_nothing_is_negative():
    natural = "%q: i64 = floordiv %x_extent0, i64(3)\nstore %x, %q"
    assert [op.type.name for op in find(run(PASS, natural), "floordiv")] == ["u64"]
    assert leaves_alone(PASS, natural.replace("%x_extent0", "%n"))
