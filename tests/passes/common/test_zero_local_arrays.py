from tests.passes.support import find, kernel, leaves_alone, outermost, run, text

PASS = "zero_local_arrays"


def reading(size):
    return f"%a: private = local [{size}]\n%v: f32 = load %a\nstore %x, %v"


def test_a_small_array_is_cleared_by_a_store_for_each_element():
    assert text(run(PASS, reading(8))) == text("""
    %a: private = local [8]
    store %a, u32(0)
    %second: private = address %a, i64(4), i64(1)
    store %second, u32(0)
    %v: f32 = load %a
    store %x, %v
    """)


def test_a_large_one_is_cleared_by_a_loop_before_its_first_use():
    after = run(PASS, reading(4000))
    assert outermost(after, "local", "loop", "load") == ["local", "loop", "load"]
    assert "i64(1000)" in "".join(text(after)) and len(find(find(after, "loop"), "store")) == 1


def test_a_shared_array_is_not_cleared():
    body = "%a: shared = shared i64(8)\n%v: f32 = load %a\nstore %x, %v"
    assert leaves_alone(PASS, kernel(body, group=[8]))


def test_an_array_of_records_is_cleared_field_by_field():
    body = """
    %a: private = local [24]
    %record: private = address %a, %n, i64(12)
    %flag: private = address %record, i64(8), i64(1)
    %v: f64 = load %record
    %w: u8 = load %flag
    """
    stored = [op.operands[1].type.name for op in find(run(PASS, body), "store")]
    assert stored == ["u64", "u8", "u64", "u8"]
