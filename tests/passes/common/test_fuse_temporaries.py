from tests.passes.support import counted, find, leaves_alone, run, when, with_arrays

PASS = "fuse_temporaries"
FILL = """%from: global = address %x, %k, i64(4)
    %v: f32 = load %from
    %square: f32 = mul %v, %v
    %to: private = address %d, %k, i64(4)
    store %to, %square"""
READ = "%at: private = address %d, %k, i64(4)\n%item: f32 = load %at\n"
SUM = (
    counted("i64(0)", "%n", READ + "%next: f32 = add %total, %item", "f32(0)") + "\nstore %y, %sum"
)


def kernel(rest, fill=FILL):
    producer = counted("i64(0)", "%n", fill).replace("%k", "%j").replace("%more", "%again")
    return with_arrays(
        f"%d: private = allocate [4] %n\n{producer.replace('^count', '^fill')}\n{rest}"
    )


def test_a_temporary_that_one_loop_reads_is_computed_there():
    after = run(PASS, kernel(SUM))
    (loop,) = find(after, "loop")
    assert find(loop, "mul") and not find(after, "allocate")


def test_a_store_to_another_argument_keeps_it_behind_a_test_of_overlap():
    after = run(PASS, kernel(counted("i64(0)", "%n", READ + "store %y, %item")))
    ((test,), (load,)) = find(after, "overlap"), find(find(after, "loop")[0], "load")
    assert (test.operands[0].name, test.operands[3].name) == ("y", "x")
    assert load.operands[0].operands[0] is test.operands[3]
    assert len([op for op in find(after, "if") if op.operands[0] is test]) == 2


def stored_back(index):
    step = f"%back: global = address %x, {index}, i64(4)\nstore %back, %item"
    return kernel(counted("i64(0)", "%n", f"{READ}%later: i64 = add %k, i64(1)\n{step}"))


def test_the_reader_may_store_only_to_the_element_that_was_loaded_for_it():
    (loop,) = find(run(PASS, stored_back("%k")), "loop")
    ((load,), (store,)) = find(loop, "load"), find(loop, "store")
    assert load.operands[0].operands == store.operands[0].operands
    assert leaves_alone(PASS, stored_back("%later"))


def test_it_stays_if_what_it_was_computed_from_may_change():
    for change in ("store %x, f32(1)", '%old: f32 = atomic ["add"] %y, f32(1)', "fence"):
        assert leaves_alone(PASS, kernel(f"{change}\n{SUM}"))


def test_it_stays_if_it_changes_or_is_read_more_than_once():
    first = counted("i64(0)", "%n", "%item: f32 = load %d\nstore %y, %item")
    twice = SUM + "\n" + SUM.replace("%", "%b").replace("%bn,", "%n,").replace("^", "^b")
    twice = twice.replace("%bd,", "%d,").replace("%by,", "%y,")
    for rest in (f"store %d, f32(1)\n{SUM}", first, twice):
        assert leaves_alone(PASS, kernel(rest))


def test_it_stays_if_its_loop_does_anything_else():
    some = "%c: bool = lt %k, i64(3)\n" + when("%c", FILL)
    assert leaves_alone(PASS, kernel(SUM, some))
    assert leaves_alone(PASS, kernel(SUM, FILL + "\nstore %y, %v"))
