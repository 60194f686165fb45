import pytest

from tests.passes.support import find, kernel, run, when, with_arrays

PASS = "settle_reshapes"
INPUTS = "x: f32[3], y: f32[1], n: i64"
PLANE = "%x_extent1, %x_extent2, %x_stride1, %x_stride2"


def body(layout, target):
    return f"""%packed: bool = eq %x_stride2, i64(4)
      %view: bool = views_packed %packed, {layout}
      {when("%view", f"store %{target}, f32(1)", "store %y, f32(2)")}"""


@pytest.mark.parametrize(("make", "target"), [(kernel, "y"), (with_arrays, "x")])
def test_part_of_an_argument_must_be_contiguous_where_a_copy_would_cost(make, target):
    after = run(PASS, make(body(PLANE.replace("%x_extent1", "%n"), target), INPUTS))
    assert len(find(after, "check")) == len(find(after, "store")) == 1


@pytest.mark.parametrize(
    ("make", "layout"),
    [
        (with_arrays, PLANE),
        (kernel, "%x_extent2, %x_extent1, %x_stride2, %x_stride1"),
        (kernel, PLANE.replace("%x_extent2", "%n")),
    ],
)
def test_any_other_view_keeps_its_fallback(make, layout):
    after = run(PASS, make(body(layout, "y"), INPUTS))
    assert not find(after, "check") and not find(after, "views_packed")
    assert len(find(after, "store")) == 2
