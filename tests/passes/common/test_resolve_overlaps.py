from tests.passes.support import find, run, when

PASS = "resolve_overlaps"


def test_two_local_arrays_never_overlap():
    body = f"""%p: private = local [8]
      %q: private = local [8]
      %both: bool = overlap %p, i64(0), i64(8), %q, i64(0), i64(8)
      {when("%both", "store %x, f32(1)")}"""
    assert not find(run(PASS, body), "store")
    assert find(run(PASS, body.replace("%q, i64", "%p, i64")), "store")
