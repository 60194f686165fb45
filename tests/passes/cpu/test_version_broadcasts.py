from lanewise.ir.nodes import i64
from tests.passes.support import counted, find, leaves_alone, run, with_arrays

PASS = "version_broadcasts"
ROUND = """%p: global = address %x, %k, %step
    %v: f32 = load %p
    %next: f32 = add %total, %v"""


def step_if(value):
    return f"%one: bool = eq {value}, i64(1)\n%step: i64 = select %one, i64(0), i64(4)\n"


def summing(before, round_):
    return before + counted("i64(0)", "%n", round_, "f32(0)") + "\nstore %y, %sum"


def test_the_usual_copy_has_the_constant_stride_and_the_other_is_rare():
    for body in (summing(step_if("%n"), ROUND), summing("", step_if("%n") + ROUND)):
        after = run(PASS, with_arrays(body))
        rare, usual = find(after, "if")[0].regions
        assert find(rare, "rare") and find(rare, "address")[0].operands[2].code.name == "select"
        assert not find(usual, "rare") and find(usual, "address")[0].operands[2] is i64(4)
        assert find(after, "store")[0].operands[1] is find(after, "if")[0].results[0]


def test_a_stride_that_changes_in_the_loop_is_left():
    assert leaves_alone(PASS, with_arrays(summing("", step_if("%k") + ROUND)))


def test_a_kernel_without_array_operations_is_left():
    assert leaves_alone(PASS, summing(step_if("%n"), ROUND))
