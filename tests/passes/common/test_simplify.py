import pytest

from tests.passes.support import (
    find,
    leaves_alone,
    run,
    text,
)

PASS = "simplify"


def choice(work):
    return f"""
    %c: bool = lt %n, i64(0)
    %r: i64 = if ^0 %c {{
      %made: i64 = {work}
      exit ^0 %made
    }} else {{
      exit ^0 %n
    }}
    store %x, %r
    """


def test_a_cheap_branch_becomes_a_select():
    assert text(run(PASS, choice("neg %n"))) == text("""
    %c: bool = lt %n, i64(0)
    %made: i64 = neg %n
    %r: i64 = select %c, %made, %n
    store %x, %r
    """)


@pytest.mark.parametrize("work", ["floordiv i64(7), %n", "load %y"])
def test_a_branch_stays_around_what_is_slow_or_not_pure(work):
    assert leaves_alone(PASS, choice(work))


def test_a_variable_that_never_changes_is_its_first_value():
    after = run(PASS, "loop ^0 %n as (%same: i64) {\nstore %x, %same\ncontinue ^0 %same\n}")
    assert find(after, "store")[0].operands[1] is after.kernel.params[-1]
