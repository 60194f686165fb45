import lanewise as lw
from lanewise.abi.launches import Header
from tests.passes.support import (
    CUDA,
    I1,
    check,
    find,
    leaves_alone,
    lowered,
    run,
    when,
)

PASS = "poll_waiting_loops"


def waiting(read="atomic_load", may_fail=True):
    body = f"""
    %c: bool = lt %n, i64(9)
    {check("%c") if may_fail else ""}
    loop ^0 {{
      %flag: i32 = {read} %x
      %is_set: bool = ne %flag, i32(0)
      {when("%is_set", "exit ^0")}
      continue ^0
    }}
    """
    return run("add_header", body, CUDA)


def test_a_loop_that_waits_on_an_atomic_ends_once_any_thread_has_failed():
    after = run(PASS, waiting(), CUDA)
    (loop,) = find(after, "loop")
    _, status = find(loop, "atomic_load")
    assert status.operands[0] is after.kernel.params[Header.STATUS] and find(loop, "unreachable")


def test_a_kernel_that_cannot_fail_and_a_loop_without_atomics_do_not_poll():
    assert leaves_alone(PASS, waiting(may_fail=False), CUDA)
    assert leaves_alone(PASS, waiting(read="load"), CUDA)


def test_a_loop_that_waits_on_memory_watches_for_failures():
    def wait(flags: I1):
        while lw.atomic.load(flags, lw.index()) == 0:
            pass

    def loads_in_each_loop(**options):
        loops = find(lowered(wait, **options), "loop")
        return {len(find(loop.regions[0], "atomic_load")) for loop in loops}

    assert (loads_in_each_loop(), loads_in_each_loop(checks=False)) == ({2}, {1})
