import pytest

from tests.passes.support import CUDA, counted, find, kernel, leaves_alone, run, text, when

PASS = "place_arrays"


def made(name, count="%n"):
    return f"%{name}: private = allocate [4] {count}\nstore %{name}, f32(1)\n"


def read(name):
    return f"%{name}_item: f32 = load %{name}\nstore %x, %{name}_item\n"


def carried(count, firsts, onward, rounds=""):
    """A loop that makes `%new`, and then reads its parameters `%p0`, `%p1` and so on."""
    params = ", ".join(f"%p{k}: private" for k in range(len(onward)))
    return f"""{made("first", count)}
    loop ^l {", ".join(firsts)} as ({params}) {{
      %done: bool = load %y
      {when("%done", "exit ^l")}
      {made("new", count)}
      {"".join(read(f"p{k}") for k in range(len(onward)))}
      {rounds}
      continue ^l {", ".join(onward)}
    }}"""


def sizes(module):
    return [op.attr for op in find(module, "local")]


def test_an_array_of_any_size_is_reserved_in_a_slot_once_its_size_is_checked():
    after = run(PASS, made("a") + read("a"))
    (check,) = find(after, "check")
    assert (check.attr.error, check.attr.optional) == ("MemoryError", False)
    assert [line for line in text(after) if not line.startswith("check")] == text("""
    %slot: private = slot
    %bytes: i64 = mul %n, i64(4)
    %fits: bool = within %n, i64(268435457)
    %a: private = reserve %slot, %bytes
    store %a, f32(1.0)
    %item: f32 = load %a
    store %x, %item
    """)


def test_a_small_array_is_local_and_is_never_read_unwritten():
    body = "%a: private = allocate [4] i64(2)\n" + read("a")
    on_cpu = run(PASS, body)
    assert on_cpu.schedule.clears_stack and len(find(on_cpu, "store")) == 1
    assert text(run(PASS, body, CUDA)) == text("""
    %a: private = local [8]
    store %a, u32(0)
    %second: private = address %a, i64(4), i64(1)
    store %second, u32(0)
    %item: f32 = load %a
    store %x, %item
    """)


def test_a_size_with_a_small_bound_is_local():
    after = run(PASS, "%m: i64 = min %n, i64(20)\n" + made("a", "%m"))
    assert sizes(after) == [80] and not find(after, "slot")


@pytest.mark.parametrize("site", ["allocate [4] i64(257)", "local [262148]"])
def test_a_large_constant_size_goes_to_scratch(site):
    after = run(PASS, f"%a: private = {site}\n" + read("a"))
    assert len(find(after, "reserve")) == 1 and not sizes(after)


def test_what_would_pass_the_threads_limit_goes_to_scratch():
    body = "%a: private = local [200000]\n%b: private = local [100000]\n" + read("a") + read("b")
    after = run(PASS, body)
    assert sizes(after) == [100000] and len(find(after, "slot")) == 1


def test_a_large_group_keeps_less_on_the_stack():
    assert not sizes(run(PASS, kernel(made("a", "i64(200)"), group=[1024])))
    assert sizes(run(PASS, kernel(made("a", "i64(200)"), group=[64]))) == [800]


def test_a_local_array_that_is_not_carried_stays_where_it_is():
    assert leaves_alone(PASS, counted("i64(0)", "%n", "%a: private = local [64]\n" + read("a")))


@pytest.mark.parametrize(("count", "cell"), [("%n", "slot"), ("i64(100)", "local")])
def test_arrays_share_a_cell_only_if_their_lifetimes_are_apart(count, cell):
    apart = made("a", count) + read("a") + made("b", count) + read("b")
    together = made("a", count) + made("b", count) + read("a") + read("b")
    assert [len(find(run(PASS, body), cell)) for body in (apart, together)] == [1, 2]


def test_a_view_keeps_its_array_alive():
    body = made("a") + "%view: private = address %a, %n, i64(4)\n" + made("b") + read("view")
    assert len(find(run(PASS, body), "slot")) == 2


def test_an_array_that_a_later_round_reads_is_alive_all_through_the_loop():
    body = made("a") + counted("i64(0)", "%n", read("a") + made("b") + read("b"))
    assert len(find(run(PASS, body), "slot")) == 2


def test_arrays_of_different_element_sizes_do_not_share():
    body = made("a") + read("a") + "%b: private = allocate [8] %n\nstore %b, f64(1)"
    assert len(find(run(PASS, body), "slot")) == 2


def test_a_site_has_one_more_cell_than_the_arrays_that_its_loop_carries():
    one = run(PASS, carried("%n", ["%first"], ["%new"]))
    two = run(PASS, carried("%n", ["%first", "%first"], ["%p1", "%new"]))
    assert [len(find(find(after, "loop"), "reserve")) for after in (one, two)] == [2, 3]
    assert [var.type.name for var in find(one, "loop")[0].params] == ["private", "i32"]


def test_many_sites_that_feed_one_variable_draw_on_a_pool():
    def chain(length):
        links = (
            f"{made(f'new{k}')}%c{k}: bool = load %y\n"
            f"%a{k + 1}: private = select %c{k}, %a{k}, %new{k}\n"
            for k in range(length)
        )
        return run(PASS, made("a0") + "".join(links) + read(f"a{length}"))

    assert [len(find(chain(length), "slot")) for length in (3, 30)] == [4, 2]


def test_arrays_that_one_variable_may_name_are_in_the_same_kind_of_memory():
    choice = "%c: bool = load %y\n%either: private = select %c, %a, %b\n"
    after = run(PASS, made("a") + made("b", "i64(2)") + choice + read("either"))
    assert len(find(after, "slot")) == 2 and not sizes(after)
