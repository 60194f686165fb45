import pytest

from tests.passes.support import (
    leaves_alone,
    run,
    text,
    when,
)

PASS = "eliminate_dead_code"


def test_unused_work_goes_with_the_results_that_carry_it():
    before = """
    %c: bool = lt %n, i64(0)
    %unread: f32 = load %y
    %r: i64, %unused: i64 = if ^0 %c {
      %square: i64 = mul %n, %n
      exit ^0 i64(1), %square
    } else {
      exit ^0 %n, %n
    }
    store %x, %r
    """
    assert text(run(PASS, before)) == text("""
    %c: bool = lt %n, i64(0)
    %r: i64 = if ^0 %c {
      exit ^0 i64(1)
    } else {
      exit ^0 %n
    }
    store %x, %r
    """)


def test_a_branch_with_no_effect_goes_whole():
    assert text(run(PASS, "%c: bool = lt %n, i64(0)\n" + when("%c", "%v: f32 = load %x"))) == []


@pytest.mark.parametrize(
    "body", ["loop ^0 {\ncontinue ^0\n}", '%old: f32 = atomic ["add"] %x, f32(1)']
)
def test_a_loop_that_may_not_end_and_an_atomic_stay_though_nothing_uses_them(body):
    assert leaves_alone(PASS, body)
