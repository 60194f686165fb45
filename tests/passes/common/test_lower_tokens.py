from lanewise.analysis.array_layouts import Layout, array_layouts
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo, written_inputs
from tests.passes.support import counted, find, leaves_alone, outermost, run

PASS = "lower_tokens"
COLUMN = "%column: private = allocate [8] %n\n"
NEW = "%new: private = allocate [4] %n\n"
KEEP = """
%token: i64 = to_token {}
store %column, %token
%kept: i64 = load %column
%item: generic = from_token %kept
store %item, f32(1)
"""


def test_a_kernel_with_no_token_is_left_alone():
    assert leaves_alone(PASS, NEW + "store %new, f32(1)")


def test_a_view_of_an_argument_needs_no_arena_and_reaches_no_other_argument():
    after = run(PASS, COLUMN + KEEP.format("%y"))
    assert len(find(after, "allocate")) == 1
    assert written_inputs(after) == (False, True, False)


def test_an_arena_lasts_only_as_long_as_its_list():
    def sites_outside(before, inside):
        loop = counted("i64(0)", "%n", inside + NEW + KEEP.format("%new"))
        return len(outermost(run(PASS, before + loop), "allocate"))

    assert sites_outside("", COLUMN) == 0
    assert sites_outside(COLUMN, "") == 2


def test_accesses_to_an_arena_are_known_to_be_aligned():
    after = run("split_generic_pointers", run(PASS, COLUMN + NEW + KEEP.format("%new")))
    layouts = array_layouts(after, PointsTo(Flow(after.kernel.body)))
    assert {*layouts.values()} == {Layout.of_units(8), Layout.of_units(4)}
