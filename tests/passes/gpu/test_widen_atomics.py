from tests.passes.support import (
    CUDA,
    find,
    leaves_alone,
    run,
)

PASS = "widen_atomics"


def test_a_narrow_update_retries_on_the_word_that_holds_it():
    after = run(PASS, '%old: u8 = atomic ["add"] %x, u8(1)\nstore %y, %old', CUDA)
    (exchange,) = find(find(after, "loop"), "compare_exchange")
    assert exchange.type.name == "u32" and not find(after, "atomic")
    assert find(after, "store")[0].operands[1].type.name == "u8"


def test_a_narrow_load_needs_no_loop():
    after = run(PASS, "%v: i16 = atomic_load %x\nstore %y, %v", CUDA)
    assert [op.type.name for op in find(after, "atomic_load")] == ["u32"] and not find(
        after, "loop"
    )


def test_a_whole_word_is_left_alone():
    assert leaves_alone(PASS, '%old: u32 = atomic ["add"] %x, u32(1)', CUDA)
