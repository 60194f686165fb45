from lanewise.abi.sharing.hazards import Sharing
from tests.passes.support import CUDA, find, run, when

PASS = "lower_overlaps"


def overlap(first, second, before=""):
    test = f"%both: bool = overlap {first}, i64(0), i64(8), {second}, i64(-4), i64(4)"
    return f"{before}\n{test}\n{when('%both', 'store %x, f32(1)')}"


def test_two_arguments_are_apart_unless_the_launch_has_found_otherwise():
    assert not find(run(PASS, overlap("%x", "%y"), sharing=Sharing.UNPROVEN), "store")
    on_cpu = run(PASS, overlap("%x", "%y"), sharing=Sharing.ALL)
    assert find(on_cpu, "distance") and find(on_cpu, "if")
    on_gpu = run(PASS, overlap("%x", "%y"), CUDA, sharing=Sharing.ALL)
    assert find(on_gpu, "store") and not find(on_gpu, "if")


def test_two_views_of_one_array_are_compared_by_their_offsets():
    def overlaps(gap):
        view = f"%p: global = address %x, i64({gap}), i64(1)"
        return bool(find(run(PASS, overlap("%x", "%p", view)), "store"))

    assert [gap for gap in range(-20, 20) if overlaps(gap)] == [*range(-3, 12)]
