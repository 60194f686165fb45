from tests.passes.support import (
    find,
    in_lanes,
    leaves_alone,
    run,
    when,
)

PASS = "split_guards"


def searching(limit, lanes=8):
    body = f"""
    %i: i64 = index [0]
    loop ^0 i64(0) as (%count: i64) {{
      %varying: bool = lt %count, %i
      %other: bool = lt %count, {limit}
      %both: bool = and %varying, %other
      {when("%both", "", "exit ^0")}
      %next: i64 = add %count, i64(2)
      continue ^0 %next
    }}
    """
    return in_lanes(lanes, body)


def test_the_uniform_half_of_a_loops_test_is_a_branch_of_its_own_and_comes_first():
    after = run(PASS, searching("%n"))
    limits = [branch.operands[0].operands[1] for branch in find(after, "if")]
    assert limits == [after.kernel.params[-1], *find(after, "index")]


def test_two_varying_halves_and_one_lane_keep_one_test():
    assert leaves_alone(PASS, searching("%i"))
    assert leaves_alone(PASS, searching("%n", lanes=1))
