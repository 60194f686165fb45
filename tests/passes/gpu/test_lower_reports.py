from tests.passes.support import (
    CUDA,
    check,
    check_bounds,
    find,
    leaves_alone,
    outermost,
    run,
)

PASS = "lower_reports"


def reporting(body):
    return run(PASS, run("add_header", body, CUDA), CUDA)


def test_a_thread_that_fails_a_check_records_it_and_ends():
    after = reporting(check_bounds("%n", "%x_extent0"))
    failing, passing = find(after, "if")[0].regions
    assert [op.code.name for op in failing[-2:]] == ["call", "unreachable"]
    assert len(passing) == 1 and not find(after, "check")


def test_a_thread_that_prints_goes_on():
    after = reporting('print ["{}", ["int"], "", false] %n')
    assert outermost(after, "print", "call", "unreachable", "return") == ["call", "return"]


def test_each_report_carries_the_number_of_its_site():
    after = reporting(f"%c: bool = lt %n, i64(9)\n{check('%c')}\n{check('%c', 'ValueError')}")
    sites = [after.launch.sites[call.operands[2].value] for call in find(after, "call")]
    assert [message.error for message, _ in sites] == ["IndexError", "ValueError"]


def test_a_kernel_with_nothing_to_report_is_left_alone():
    assert leaves_alone(PASS, run("add_header", "store %x, %n", CUDA), CUDA)
