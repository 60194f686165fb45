from tests.passes.support import counted, find, kernel, leaves_alone, run, when

PASS = "resolve_overlaps"


def test_two_local_arrays_never_overlap():
    body = f"""%p: private = local [8]
      %q: private = local [8]
      %both: bool = overlap %p, i64(0), i64(8), %q, i64(0), i64(8)
      {when("%both", "store %x, f32(1)")}"""
    assert not find(run(PASS, body), "store")
    assert find(run(PASS, body.replace("%q, i64", "%p, i64")), "store")


def copying(source, target):
    """An assignment of one row of `m` to another, with a store to `y` for its temporary."""
    round_ = f"""%after: i64 = add %k, i64(1)
      %from: global = address %m, %n, %m_stride0, {source}, %m_stride1
      %to: global = address %m, %i, %m_stride0, {target}, %m_stride1
      %v: f32 = load %from
      store %to, %v"""
    body = f"""%i: i64 = index [0]
      %both: bool = overlap %m, i64(0), %n, %m, i64(0), %n
      {when("%both", "store %y, f32(1)", counted("i64(0)", "%n", round_))}"""
    return kernel(body, "m: f32[2], y: f32[1], n: i64")


def test_views_of_one_array_need_a_temporary_only_if_a_load_follows_a_store():
    assert len(find(run(PASS, copying("%k", "%k")), "store")) == 1
    assert len(find(run(PASS, copying("%after", "%k")), "store")) == 1
    assert leaves_alone(PASS, copying("%k", "%after"))
