import lanewise as lw
from lanewise.ir.nodes import TRUE
from tests.compiler.support import stage
from tests.passes.support import (
    F1,
    I1,
    check,
    find,
    kernel,
    leaves_alone,
    run,
)

PASS = "strip_checks"
CHECKS = f"""
%c: bool = lt %n, i64(9)
{check("%c")}
{check("%c", "AssertionError")}
{check("%c", "ValueError", optional=False)}
"""


def test_without_checks_only_a_raise_can_still_fail():
    after = run(PASS, kernel(CHECKS, lines={"origin": {"name": "f", "checks": False}}))
    failing = [op.attr.error for op in find(after, "check") if op.operands[0] is not TRUE]
    assert failing == ["ValueError"]


def test_with_checks_all_stay():
    assert leaves_alone(PASS, CHECKS)


def test_checks_off_drops_checks_and_assertions_but_not_raise():
    def guarded(x, where):
        i = lw.index()
        assert where[i] != 3
        if x[where[i]] < 0:
            raise ValueError("negative")

    def errors(checks):
        return {op.attr.error for op in find(stage(guarded, F1, I1, checks=checks), "check")}

    assert errors(True) == {"IndexError", "AssertionError", "ValueError"}
    assert errors(False) == {"ValueError"}
