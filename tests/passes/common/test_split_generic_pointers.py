import pytest

import lanewise as lw
from tests.passes.support import counted, find, kernel, leaves_alone, run, text

PASS = "split_generic_pointers"

MERGED = """
%c: bool = load %y
%p: generic, %step: i64 = if ^m %c {
  %row: global = address %x, %n, %x_stride0
  %0: generic = to_generic %row
  exit ^m %0, %y_stride0
} else {
  %new: private = allocate [4] %n
  %1: generic = to_generic %new
  exit ^m %1, i64(4)
}
"""
UPDATE = """
%at: generic = address %p, {}, %step
%old: f32 = load %at
%sum: f32 = add %old, f32(1)
store %at, %sum
"""


def spaces(code, name):
    return [op.operands[0].type.name for op in find(code, name)]


def test_an_update_is_copied_whole_and_each_copy_has_its_own_address_and_stride():
    assert text(run(PASS, MERGED + UPDATE.format("%n"))) == text("""
    %c: bool = load %y
    %is_global: bool, %own: private = if ^m %c {
      exit ^m bool(1), private(0)
    } else {
      %new: private = allocate [4] %n
      exit ^m bool(0), %new
    }
    if ^t %is_global {
      %0: global = address %x, %n, %x_stride0, %n, %y_stride0
      %1: f32 = load %0
      %2: f32 = add %1, f32(1.0)
      store %0, %2
      exit ^t
    } else {
      %3: private = address %own, %n, i64(4)
      %4: f32 = load %3
      %5: f32 = add %4, f32(1.0)
      store %3, %5
      exit ^t
    }
    """)


def test_a_loop_is_copied_for_each_space():
    after = run(PASS, MERGED + counted("i64(0)", "%n", UPDATE.format("%k")))
    assert [spaces(loop, "store") for loop in find(after, "loop")] == [["global"], ["private"]]


def test_a_barrier_is_never_copied():
    body = MERGED + counted("i64(0)", "%n", UPDATE.format("%k") + "barrier\nstore %at, %old")
    after = run(PASS, kernel(body, group=[8]))
    assert len(find(after, "barrier")) == 1 and spaces(after, "store") == ["global", "private"] * 2


def test_only_pointers_into_the_same_space_may_overlap():
    body = """
    %other: generic = to_generic %y
    %meet: bool = overlap %p, i64(0), i64(4), %other, i64(0), i64(4)
    store %y, %meet
    """
    assert spaces(run(PASS, MERGED + body), "overlap") == ["global"]


def test_a_kernel_without_generic_pointers_is_left_alone():
    assert leaves_alone(PASS, "%a: private = allocate [4] %n\nstore %a, f32(1)")


def test_an_operator_may_not_read_through_a_generic_pointer():
    operator = "function @g(%a: f32, %b: f32, %at: generic) {\n%v: f32 = load %at\nreturn %v\n}"
    body = MERGED + "%total: f32 = reduce_group_with @g f32(1), %p"
    with pytest.raises(lw.CompileError, match="two kinds of memory"):
        run(PASS, kernel(body, group=[8], callees=operator))
