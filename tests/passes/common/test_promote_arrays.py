from tests.passes.support import counted, find, leaves_alone, run, text, when, with_arrays

PASS = "promote_arrays"
PAIR = "%a: private = allocate [4] i64(2)\n%b: private = address %a, i64(4), i64(1)\n"


def test_a_load_gives_what_was_stored_or_else_zero():
    body = PAIR + "%v: f32 = load %x\nstore %b, %v\n%p: f32 = load %a\n%q: f32 = load %b\n"
    after = run(PASS, with_arrays(body + "%r: f32 = sub %p, %q\nstore %y, %r"))
    assert text(after) == text("%v: f32 = load %x\n%r: f32 = sub f32(0.0), %v\nstore %y, %r")


def test_a_loop_carries_only_the_elements_that_it_stores():
    step = "%p: f32 = load %a\n%q: f32 = load %b\n%r: f32 = add %p, %q\n"
    step += "%c: bool = lt %r, f32(9.0)\n" + when("%c", "store %b, %r")
    end = "\n%t: f32 = load %b\nstore %y, %t"
    after = run(
        PASS, with_arrays(PAIR + "store %a, f32(2.0)\n" + counted("i64(0)", "%n", step) + end)
    )
    (loop,) = find(after, "loop")
    assert len(loop.params) == 1 and not find(after, "allocate") and not find(after, "load")
    assert find(after, "store")[0].operands[1] is loop.results[0]


def test_an_index_from_data_chooses_among_a_few_elements():
    def stored_at_n(count):
        body = f"%a: private = allocate [4] i64({count})\n%p: private = address %a, %n, i64(4)\n"
        return with_arrays(body + "store %p, f32(1.0)\n%v: f32 = load %a\nstore %y, %v")

    chosen = "%c: bool = eq %n, i64(0)\n%v: f32 = select %c, f32(1.0), f32(0.0)\nstore %y, %v"
    assert text(run("eliminate_dead_code", run(PASS, stored_at_n(8)))) == text(chosen)
    assert leaves_alone(PASS, stored_at_n(9))


def test_a_view_as_another_type_of_the_same_size_is_a_bitcast():
    body = PAIR + "%v: f32 = load %x\nstore %a, %v\n%w: u32 = load %a\nstore %y, %w"
    after = run(PASS, with_arrays(body))
    assert text(after) == text("%v: f32 = load %x\n%w: u32 = bitcast %v\nstore %y, %w")


def test_what_must_stay_in_memory():
    by_counter = counted("i64(0)", "%n", "%p: private = address %a, %k, i64(4)\nstore %p, f32(1.0)")
    merged = "%c: bool = lt %n, i64(1)\n%p: private = select %c, %a, %b\nstore %p, f32(1.0)"
    wider = "store %b, f32(1.0)\n%v: f64 = load %a\nstore %y, %v"
    atomic = '%v: f32 = atomic ["add"] %a, f32(1.0)'
    for use in (by_counter, merged, wider, atomic):
        assert leaves_alone(PASS, with_arrays(PAIR + use))
    assert leaves_alone(PASS, PAIR + "store %a, f32(1.0)")  # in a kernel with no array operations
