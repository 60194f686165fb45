from tests.passes.support import (
    check_fits,
    counted,
    find,
    leaves_alone,
    outermost,
    run,
)

PASS = "sink_sum_checks"


def total_of(element, also=""):
    body = f"""
    %at: global = address %x, %k, i64(8)
    %item: {element} = load %at
    %term: i64 = convert %item
    %fits: bool = add_fits %total, %term
    {check_fits("%fits")}
    %next: i64 = add %total, %term
    {also}
    """
    loop = counted("i64(0)", "%x_extent0", body, "i64(0)").replace("i64(0) as", "%n as")
    return f"{loop}\nstore %y, %sum"


def test_a_total_of_small_terms_is_checked_once_after_its_loop():
    after = run(PASS, total_of("i16"))
    assert outermost(after, "loop", "check") == ["loop", "check"]
    assert not find(find(after, "loop"), "check")


def test_terms_that_could_wrap_all_the_way_round_are_checked_one_by_one():
    assert find(find(run(PASS, total_of("u64")), "loop"), "check")
    assert leaves_alone(PASS, total_of("u64"))


def test_so_is_a_total_that_is_read_on_the_way():
    assert find(find(run(PASS, total_of("i16", "store %at, %next")), "loop"), "check")
