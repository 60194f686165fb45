import pytest

from tests.passes.support import find, kernel, run, with_arrays

PASS = "settle_reshapes"
INPUTS = "x: f32[3], y: f32[1], n: i64"
PLANE = "%x_extent1, %x_extent2, %x_stride1, %x_stride2"
STORE = "store %first, f32(1)"
# The argument is written, though not through the reshape.
LOAD = "%item: f32 = load %first\nstore %x, %item"


def body(layout, use):
    return f"""%packed: bool = eq %x_stride2, i64(4)
      %view: bool = views_packed %packed, {layout}
      %first: global = if ^reshape %view {{
        exit ^reshape %x
      }} else {{
        exit ^reshape %y
      }}
      {use}"""


@pytest.mark.parametrize(
    ("make", "use", "advice"), [(kernel, LOAD, "np.reshape"), (with_arrays, STORE, "a.flat")]
)
def test_part_of_an_argument_must_be_contiguous_where_a_copy_would_cost(make, use, advice):
    after = run(PASS, make(body(PLANE.replace("%x_extent1", "%n"), use), INPUTS))
    (check,) = find(after, "check")
    assert advice in check.attr[0] and not find(after, "if")


@pytest.mark.parametrize(
    ("make", "layout", "use"),
    [
        (with_arrays, PLANE, LOAD),
        (kernel, "%x_extent2, %x_extent1, %x_stride2, %x_stride1", STORE),
        (kernel, PLANE.replace("%x_extent2", "%n"), STORE),
    ],
)
def test_any_other_view_keeps_its_fallback(make, layout, use):
    after = run(PASS, make(body(layout, use), INPUTS))
    assert not find(after, "check") and not find(after, "views_packed")
    assert find(after, "if") or find(after, "select")
