from tests.passes.support import in_lanes, leaves_alone, run

PASS = "tile_rows"


def store_at(first, second):
    body = f"""
    %row: i64 = index [0]
    %column: i64 = index [1]
    %at: global = address %x, {first}, %x_stride0, {second}, i64(4)
    store %at, f32(0)
    """
    return in_lanes(8, body, "x: f32[2]", rank=2)


def test_a_launch_that_runs_down_columns_is_tiled():
    assert run(PASS, store_at("%column", "%row")).schedule.tile_rows > 1


def test_a_launch_that_runs_along_rows_is_not():
    assert leaves_alone(PASS, store_at("%row", "%column"))
