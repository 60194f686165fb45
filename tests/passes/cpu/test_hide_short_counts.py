from tests.passes.support import counted, find, kernel, leaves_alone, run

PASS = "hide_short_counts"


def filling(count, lanes=1, *, uses_arrays=True):
    body = counted(
        "i64(0)", f"i64({count})", "%p: global = address %x, %k, i64(4)\nstore %p, f32(1)"
    )
    lines = {"origin": {"name": "f", "uses_arrays": uses_arrays}, "schedule": {"lanes": lanes}}
    return kernel(body, lines=lines)


def test_a_short_count_becomes_a_maximum_with_a_negative_number():
    stop = find(run(PASS, filling(12)), "range")[0].operands[1]
    negative, count = stop.operands
    assert (stop.code.name, negative.code.name, count.value) == ("max", "neg", 12)
    assert negative.operands[0].code.name == "grid_size"


def test_other_loops_keep_their_counts():
    for module in (filling(17), filling(12, lanes=8), filling(12, uses_arrays=False)):
        assert leaves_alone(PASS, module)
