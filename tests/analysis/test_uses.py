"""The use analysis, and the closure of a relation."""

from lanewise.analysis.uses import Uses, closure
from tests.compiler.support import find, module, named

BODY = """
%square: i64 = mul %x, %x
if ^0 %c {
  %sum: i64 = add %square, %x
  exit ^0
} else {
  exit ^0
}
"""


def test_each_operand_is_one_use_however_deep_it_is():
    made = module("%x: i64, %c: bool, %idle: i64", BODY)
    body, x = made.kernel.body, named(made, "x")
    (square,), (total,), uses = find(body, "mul"), find(body, "add"), Uses(body)
    assert uses.users(x) == [square, square, total]
    assert [*map(uses.count, (x, square, total))] == [3, 1, 0]
    assert named(made, "idle") not in uses
    assert [*uses.values] == [x, named(made, "c"), square]


def test_a_closure_steps_from_each_item_once_though_there_is_a_cycle():
    seen = []

    def step(number):
        seen.append(number)
        return [2 * number % 10]

    assert closure([1, 5], step) == {1, 2, 4, 8, 6, 5, 0}
    assert sorted(seen) == [0, 1, 2, 4, 5, 6, 8]
