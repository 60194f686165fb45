import itertools
import math

import pytest

import lanewise as lw
from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.analysis.flow import Flow
from lanewise.analysis.interior import find_split, split_chunk
from lanewise.compiler import facade
from lanewise.ir.nodes import TRUE
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import print_module
from lanewise.ir.verifier import InvalidIR
from tests.passes.support import (
    F1,
    F2,
    I1,
    explained,
    find,
    in_lanes,
    kernel,
    leaves_alone,
    run,
)

PASS = "privatise_atomics"


def updating(*updates, also="", **options):
    """Each update is the name of an atomic and an index into `y`."""
    lines = [
        f'%at{k}: global = address %y, {index}, i64(4)\n%old{k}: f32 = atomic ["{name}"] %at{k}, %v'
        for k, (name, index) in enumerate(updates)
    ]
    body = """
    %row: i64 = index [0]
    %column: i64 = index [1]
    %from: global = address %x, %column, i64(4)
    %v: f32 = load %from
    %key: i64 = convert %v
    """
    return in_lanes(8, "\n".join([body, *lines, also]), rank=2, **options)


def spaces(region):
    return [op.operands[0].type.name for op in find(region, "atomic")]


def test_one_element_is_summed_in_a_vector_and_merged_after_the_chunk():
    prologue, body, epilogue = split_chunk(run(PASS, updating(("add", "%n"))).kernel.body)
    assert find(prologue, "scratch")[0].attr == 8 * 4
    assert str(find(prologue, "store")[0].operands[1].value) == "-0.0"
    assert (spaces(body), spaces(epilogue)) == (["private", "global"], ["global"])
    assert not find(body, "unmasked") and not find(epilogue, "loop")


def test_the_shared_form_is_kept_for_a_launch_whose_arrays_overlap():
    after = run(PASS, updating(("add", "%n")))
    (branch,) = find(split_chunk(after.kernel.body).body, "if")
    assert [spaces(arm) for arm in branch.regions] == [["private"], ["global"]]
    assert find(after, "distance")[0] in Flow(after.kernel.body).slice(branch.operands[0])


def test_the_interior_does_not_test_for_overlap_and_is_empty_where_there_is_any():
    arm = '%old{0}: f32 = atomic ["add"] %y, %v\nexit ^0'
    body = f"""
    %v: f32 = load %x
    %inside: bool = interior i64(0), %n
    if ^0 %inside {{
    {arm.format(0)}
    }} else {{
    {arm.format(1)}
    }}
    """
    after = run(PASS, in_lanes(8, body)).kernel.body
    interior, general = (find(arm, "if")[0].operands[0] for arm in find_split(after).regions)
    (test,) = find(after, "interior")
    assert interior is TRUE and test.operands[1].operands[0] is general


def test_a_rows_element_is_merged_by_every_lane_when_it_moves():
    (merge,) = find(run(PASS, updating(("add", "%row"))), "unmasked")
    assert spaces(merge) == ["global"]


@pytest.mark.parametrize("index", ["%key", "%column"])
def test_scattered_updates_share_a_copy(index):
    after = run(PASS, updating(("max", index), ("max", "%key")))
    (privatise,) = find(split_chunk(after.kernel.body).prologue, "privatise")
    applies, _, _, array, _, _, identity = privatise.operands
    assert (privatise.attr, array.name) == ("max", "y") and math.isnan(identity.value)
    assert find(after, "distance")[0] in Flow(after.kernel.body).slice(applies)


def stays_shared(module):
    """Whether each update is still applied at once to the array itself."""
    after = run(PASS, module)
    copied = [op.attr for op in find(after, "privatise")]
    return copied == [""] and spaces(after) == spaces(module)


def test_updates_of_two_kinds_need_elements_of_their_own():
    after = run(PASS, updating(("min", "i64(1)"), ("max", "i64(2)")))
    assert spaces(split_chunk(after.kernel.body).body).count("private") == 2
    assert stays_shared(updating(("min", "i64(1)"), ("max", "i64(1)")))
    assert stays_shared(updating(("min", "i64(1)"), ("max", "%n")))
    assert stays_shared(updating(("min", "%key"), ("max", "%key")))


def test_the_next_rows_element_is_not_an_updates_own():
    also = """
    %beside: global = address %y, %row, i64(4), i64(4), i64(1)
    %old: f32 = atomic ["max"] %beside, %v
    """
    assert stays_shared(updating(("min", "%row"), also=also))


@pytest.mark.parametrize(
    "also",
    [
        "store %from, %old0",
        "%seen: f32 = load %y",
        "%seen: f32 = atomic_load %y",
        "store %y, %v",
        '%swapped: f32 = atomic ["exchange"] %y, %v',
        "fence",
        '%c: bool = lt %key, %n\n%p: global = select %c, %x, %y\n%o: f32 = atomic ["add"] %p, %v',
        "%slot: private = scratch [8]\nstore %slot, %y\n%p: global = load %slot\nstore %p, %v",
    ],
    ids=["old value", "load", "atomic load", "store", "exchange", "fence", "either", "unknown"],
)
def test_an_array_that_the_kernel_can_see_is_updated_at_once(also):
    assert stays_shared(updating(("add", "%n"), also=also))


def test_each_array_may_get_a_copy():
    names = "abcdef"
    updates = (
        f'%to_{a}: global = address %{a}, %i, i64(4)\n%v_{a}: f32 = atomic ["add"] %to_{a}, f32(1)'
        for a in names
    )
    inputs = ", ".join(f"{a}: f32[1]" for a in names)
    after = run(PASS, in_lanes(8, "\n".join(["%i: i64 = index [0]", *updates]), inputs))
    assert find(after, "privatise")[0].attr.split() == ["add"] * len(names)


def test_its_result_is_read_back_from_text_and_not_privatised_again():
    after = parse_module(print_module(run(PASS, updating(("add", "%row"), ("add", "%key")))))
    assert find(after, "chunk_loop") and leaves_alone(PASS, after)


@pytest.mark.parametrize(
    "body",
    [
        "chunk_loop ^0 {\nexit ^0\n}",
        "unmasked ^0 {\nexit ^0\n}",
        "%size: i64 = chunk_size",
        'privatise [""] bool(0), i64(0), i64(0)',
    ],
)
@pytest.mark.parametrize("stage", [None, "frontend", "portable", "optimised"])
def test_text_from_outside_cannot_bring_its_operations_into_a_compilation(body, stage):
    module = kernel(body, lines={"origin": {"name": "f", "stage": stage}} if stage else {})
    module.grid_limit = EXTENT_LIMIT
    for param in module.kernel.params:
        param.bounds = None
    with pytest.raises(
        (InvalidIR, lw.CompileError), match=r"not those of the stage|one target already"
    ):
        facade.read_portable(print_module(module, locations=True))


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("chunk_loop ^0 {\nexit ^0\n}\nchunk_loop ^1 {\nexit ^1\n}", "must be the only one"),
        ("block ^0 {\nchunk_loop ^1 {\nexit ^1\n}\nexit ^0\n}", "in the kernel's own region"),
        ("block ^0 {\nunmasked ^1 {\nexit ^0\n}\nexit ^0\n}", "passes an unmasked"),
    ],
)
def test_the_verifier_refuses_what_the_back_end_could_not_write(body, fault):
    with pytest.raises(InvalidIR, match=fault):
        kernel(body)


def test_explain_says_how_each_update_is_combined_and_nothing_of_the_bookkeeping():
    def tally(x: F2, total: F1, rows: F1, bins: F1, tickets: I1):
        i, j = lw.index2()
        value = x[i, j]
        lw.atomic.add(total, 0, value)
        lw.atomic.add(rows, i, value)
        lw.atomic.add(bins, j, value)
        x[i, j] = lw.atomic.add(tickets, 0, 1)

    lines = explained(tally, checks=False).splitlines()
    notes = [after.strip() for line, after in itertools.pairwise(lines) if "lw.atomic" in line]
    assert notes[:3] == [
        "^ combined in registers, and applied once a chunk",
        "^ combined in registers, and applied once a row or group",
        "^ plain update (of a private copy, if several cores run and that pays)",
    ]
    assert "combined" not in notes[3] and "plain" not in notes[3]
