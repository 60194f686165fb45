from tests.passes.support import find, in_lanes, leaves_alone, run, when

PASS = "assume_disjoint"


def copying_pairs(order, lanes=8):
    """An interior that copies each thread's two fields, with its accesses in this order."""
    lines = {
        "a": "%a: f32 = load %from_a",
        "b": "%b: f32 = load %from_b",
        "A": "store %to_a, %a",
        "B": "store %to_b, %b",
    }
    addresses = """
    %i: i64 = index [0]
    %from_a: global = address %x, %i, i64(8)
    %from_b: global = address %x, %i, i64(8), i64(1), i64(4)
    %to_a: global = address %y, %i, i64(8)
    %to_b: global = address %y, %i, i64(8), i64(1), i64(4)
    """
    usual = addresses + "\n".join(lines[name] for name in order)
    return in_lanes(lanes, f"%inside: bool = interior i64(0), %n\n{when('%inside', usual)}")


def test_the_interior_is_empty_unless_the_arrays_are_apart():
    after = run(PASS, copying_pairs("aAbB"))
    assert after.schedule.disjoint
    (test,) = find(after, "interior")
    _, apart, overlapping = test.operands[1].operands
    assert (apart.name, overlapping.value) == ("n", 0) and find(after, "distance")


def test_nothing_is_assumed_where_no_access_would_widen():
    assert leaves_alone(PASS, copying_pairs("abAB"))
    assert leaves_alone(PASS, copying_pairs("aAbB", lanes=1))
    assert leaves_alone(PASS, in_lanes(8, "store %x, f32(0)\nstore %y, f32(0)"))
