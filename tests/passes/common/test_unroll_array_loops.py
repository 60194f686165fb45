from lanewise.passes.common import unroll_array_loops
from tests.passes.support import counted, find, leaves_alone, run, when, with_arrays

PASS = "unroll_array_loops"
END = "\n%last: f32 = load %a\nstore %y, %last"


def adding(index):
    return f"""%p: private = address %a, {index}, i64(4)
        %old: f32 = load %p
        %v: f32 = load %x
        %new: f32 = mul %old, %v
        store %p, %new
        store %y, %new"""


def kernel(loops, count=4):
    return with_arrays(f"%a: private = allocate [4] i64({count})\n{loops}{END}")


def inner(start, stop, body):
    """A counted loop of `%j`, for use inside another."""
    loop = counted("START", stop, "BODY").replace("%k", "%j").replace("%more", "%again")
    return loop.replace("^count", "^inner").replace("START", start).replace("BODY", body)


def test_a_triangular_nest_is_unrolled_from_the_outside():
    nest = counted("i64(0)", "i64(4)", inner("%k", "i64(4)", adding("%j")))
    after = run(PASS, kernel(nest))
    assert not find(after, "loop") and not find(after, "allocate")
    assert len(find(after, "mul")) == 4 + 3 + 2 + 1


def test_a_loop_that_no_index_depends_on_stays_and_carries_the_array():
    sweeps = counted("i64(0)", "i64(5)", inner("i64(0)", "i64(4)", adding("%j")))
    (loop,) = find(run(PASS, kernel(sweeps)), "loop")
    assert len(loop.params) == len(find(loop, "mul")) == 4


def test_a_loop_that_may_break_is_unrolled():
    leave = "\n%c: bool = lt %new, f32(0.0)\n" + when("%c", "exit ^count")
    after = run(PASS, kernel(counted("i64(0)", "i64(4)", adding("%k") + leave)))
    assert not find(after, "loop") and len(find(after, "mul")) == 4


def test_nothing_is_unrolled_for_an_array_that_would_stay_in_memory():
    short = counted("i64(0)", "i64(4)", adding("%k"))
    assert leaves_alone(PASS, kernel(short, count=65))
    assert leaves_alone(PASS, kernel(counted("i64(0)", "i64(4)", inner("%k", "%n", adding("%j")))))


def test_the_budget_limits_the_code(monkeypatch):
    nest = counted("i64(0)", "i64(60)", inner("%k", "i64(60)", adding("%j")))
    assert leaves_alone(PASS, kernel(nest, count=60))
    monkeypatch.setattr(unroll_array_loops, "BUDGET", 10**6)
    monkeypatch.setattr(unroll_array_loops, "_ROUNDS_IN_ALL", 100)  # as if the estimate were wrong
    assert len(find(run(PASS, kernel(nest, count=60)), "mul")) < 200
