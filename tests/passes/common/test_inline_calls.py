from tests.passes.support import (
    kernel,
    leaves_alone,
    run,
    text,
)

PASS = "inline_calls"
SCALE = """function @scale(%v: i64) {
  %by: i64 = argument [6]
  %r: i64 = mul %v, %by
  return %r
}"""


def test_each_call_becomes_a_copy_that_reads_the_kernels_parameters():
    body = """
    %i: i64 = index [0]
    %a: i64 = call @scale %i
    %b: i64 = call @scale %a
    store %x, %b
    """
    assert text(run(PASS, kernel(body, callees=SCALE))) == text("""
    %i: i64 = index [0]
    %a: i64 = mul %i, %n
    %b: i64 = mul %a, %n
    store %x, %b
    """)


def test_nothing_follows_a_callee_that_cannot_return():
    callee = "function @fail() {\nunreachable\n}"
    assert text(run(PASS, kernel("call @fail\nstore %x, %n", callees=callee))) == ["unreachable"]


def test_the_operator_of_a_collective_stays_a_function():
    callee = "function @op(%a: i64, %b: i64) {\n%r: i64 = sub %a, %b\nreturn %r\n}"
    body = "%r: i64 = reduce_warp_with @op %n\nstore %x, %r"
    assert leaves_alone(PASS, kernel(body, callees=callee, group=[32]))
